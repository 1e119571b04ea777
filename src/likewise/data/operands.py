"""The inputs of `similarity`, `neighbors` and `svd`, and how two of them are aligned."""

from collections.abc import Callable
from typing import Any, NamedTuple

from likewise.arrays.matrix import stored_values
from likewise.backends.dask.blocks import DaskRowBlocks
from likewise.data.labels import Labels
from likewise.reading.matrices import result_type


class Operand(NamedTuple):
    values: Any  # a Csr, an array, or the Shards of either
    rows: Labels | None = None
    columns: Labels | None = None
    is_relation: bool = False  # so a column that it lacks is empty, not a mistake
    are_ratings: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @property
    def dtype(self) -> Any:
        return result_type(stored_values(self.values).dtype)

    def row_labels(self) -> Labels:
        return self.rows or Labels.counting(self.shape[0])

    def mapped(self, change: Callable[..., Any], **constants: Any) -> Operand:
        values = self.values
        return self._replace(
            values=values.map(change, **constants) if isinstance(values, DaskRowBlocks) else change(values, **constants)
        )
