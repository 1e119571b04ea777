"""A saved estimator and its state, as bytes."""

from collections.abc import Buffer
from typing import Any

from likewise import kinds
from likewise.errors import LikewiseError
from likewise.persist import codec, container, version_1


def dump(estimator: object, state: object) -> list[Buffer]:
    """Return the pieces of a file in today's format."""
    return container.pieces({"estimator": codec.encode(estimator), "state": codec.encode(state)})


def restore(buffer: Buffer, name: str) -> tuple[Any, object]:
    """Return the estimator, not yet fitted, and the state that a file of any version holds."""
    version, root = container.parse(buffer, name)
    if container.holds_index(buffer):
        raise LikewiseError(f"{name} holds an index of rows, not a model. It has neighbors, and recommends nothing.")
    with container.reporting_damage(name):
        if version == 1:
            root = version_1.upgraded(root)
        kind = str(root["estimator"]["kind"])
    kinds.model_class(kind)  # a user's own kind that has not been imported is no damage
    with container.reporting_damage(name):
        return codec.decode(root["estimator"]), codec.decode(root["state"])
