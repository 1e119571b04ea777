"""The way in for calls that take a `Relation` or anything that `read` takes."""

from typing import Any

from likewise.aliases import DataLike
from likewise.data.relation import Relation
lazy from likewise.reading.read import read


def as_relation(data: DataLike, **options: Any) -> Relation:
    """Return the data as a relation. The readers are slow to import, and a `Relation` needs none."""
    return data if isinstance(data, Relation) else read(data, **options)
