"""A table of what is known of each item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from likewise.aliases import Array, Frame
from likewise.data.columns import locate, simplified
from likewise.data.labels import Labels
from likewise.errors import LikewiseError

TITLE_NAMES = ("title", "name", "description", "label")


@dataclass(eq=False, repr=False)
class AttributeTable:
    """A line of attributes for each id. Make one with `likewise.read_items`.

    It is held in Arrow's IPC format, as a model file has it, and opened when it is first needed.
    """

    ids: Labels
    arrow_ipc: Array

    @classmethod
    def of(cls, ids: Labels, frame: Frame) -> AttributeTable:
        """Return the table of a DataFrame that has a line for each id."""
        try:
            table = pa.Table.from_pandas(frame).replace_schema_metadata()
        except pa.ArrowException as error:
            raise LikewiseError(f"A column of the items table mixes kinds of value: {error}") from None
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return cls(ids, np.frombuffer(sink.getvalue(), np.uint8))

    @cached_property
    def frame(self) -> Frame:
        """The attributes, in the order of the ids."""
        try:
            table = pa.ipc.open_stream(pa.py_buffer(self.arrow_ipc)).read_all()
            table.validate(full=True)
            return table.to_pandas().reindex(range(len(self.ids)))
        except (OSError, ValueError, pa.ArrowException) as error:
            raise LikewiseError(f"The model's items table is damaged: {error}") from None

    @cached_property
    def titles(self) -> Array:
        """Each line's title, or ""."""
        name = title_column(self.frame)
        return np.full(len(self.ids), "", object) if name is None else self.frame[name].fillna("").to_numpy(object)

    @cached_property
    def names_titles(self) -> bool:
        """Whether its titles' column is named as one, and is not merely the first of text."""
        return simplified(title_column(self.frame) or "").endswith(TITLE_NAMES)

    def column(self, name: object) -> pd.Series:
        """Return a column by its name, whatever its case and spacing."""
        return self.frame.iloc[:, locate(self.frame.columns.tolist(), name, "The items table")]

    def __repr__(self) -> str:
        return f"AttributeTable({len(self.ids):,} items x {self.frame.shape[1]:,} attributes)"


def title_column(frame: Frame) -> str | None:
    """Return the column of text with the likeliest name for titles, or else the first, or None."""
    texts = [name for name in frame if holds_text(frame[name])]
    named = [name for ending in TITLE_NAMES for name in texts if simplified(name).endswith(ending)]
    return next(iter(named or texts), None)


def holds_text(column: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(column) == "string")


def tags_of(column: pd.Series) -> pd.Series:
    """Return a column's single values, indexed by line. A list, or text such as "Comedy|Drama", holds several."""
    if holds_text(column):
        return column.str.split("|").explode().str.strip().replace("", None).dropna()
    return column.explode().dropna()
