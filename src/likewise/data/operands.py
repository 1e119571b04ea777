"""A matrix to compare or to factorize, with its labels."""

from collections.abc import Callable
from typing import NamedTuple

from likewise.aliases import Array
from likewise.arrays.blocks import AnyMatrix, map_blocks
from likewise.arrays.matrix import Matrix
from likewise.data.labels import Labels
from likewise.data.scale import Scale
lazy from likewise.data.relation import Relation

type Origin = Relation | None


class Operand(NamedTuple):
    """A pickled `Index` names this class and gives its fields by position, so new ones go last, with a default."""

    values: AnyMatrix
    rows: Labels | None = None
    columns: Labels | None = None
    is_relation: bool = False  # so a column that it lacks may be empty, rather than a mistake
    are_ratings: bool = False
    is_wide: bool = False  # a relation that is neither a log nor ratings
    are_measurements: bool = False  # so whatever it lacks is missing, under every measure
    counts_as_likings: bool = False  # a log, where it meets itself or another log
    scale: Scale | None = None  # which says what a liking is
    relation: Origin = None  # whose entries the values are, until it is settled what is to be compared
    is_text: bool = False  # the columns are the keys of terms
    texts: Array | None = None  # as they were given, to show beside the results

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def T(self) -> Operand:
        """The transpose. That of a dense matrix is a view."""
        return self._replace(values=self.values.T, rows=self.columns, columns=self.rows)

    def row_labels(self) -> Labels:
        """Return the rows' labels, or else their positions."""
        return Labels.counting(self.values.shape[0]) if self.rows is None else self.rows

    def mapped(self, function: Callable[..., Matrix], **constants: object) -> Operand:
        """Return the operand with what a function makes of each block of its rows."""
        return self._replace(values=map_blocks(self.values, function, **constants))
