"""Lines of any length: a user and their items, or a basket."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of
from likewise.errors import LikewiseError
from likewise.reading.formats.delimited import Delimited
from likewise.reading.table import Table


class RaggedLines(NamedTuple):
    """The cells of all lines, end to end."""

    counts: Array  # of each line's cells
    cells: pd.Series
    is_written: bool  # as in `Table`

    def is_first(self) -> Array:
        """Return a mask of the cells that start a line."""
        is_first = np.zeros(len(self.cells) + 1, bool)
        is_first[indptr_of(self.counts)] = True
        return is_first[:-1]


def of_files(files: Sequence[Delimited], headers: Sequence[int]) -> RaggedLines:
    """Return the lines of text files, less as many of each as its header takes."""
    counts, cells = zip(*map(Delimited.lists, files, headers, strict=True), strict=True)
    return RaggedLines(np.concatenate(counts), pd.concat(cells, ignore_index=True), is_written=True)


def of_objects(source: Any, layout: str) -> RaggedLines:
    """Return the lines of a table or a list of lists. The keys of a dict, or the index of a Series, are the users."""
    if isinstance(source, Table):
        source = source.frame.itertuples(index=False)
    elif isinstance(source, dict | pd.Series):
        source = [(user, items) if layout == "lists" else (items,) for user, items in source.items()]
    try:
        lines = [_flattened(line) if is_list_like(line) else [line] for line in source]
    except TypeError:
        raise LikewiseError("Lists and baskets must be a file, a table or a list of lists.") from None
    counts = np.array([len(line) for line in lines], int)
    cells = pd.Series([cell for line in lines for cell in line], dtype=object)
    return RaggedLines(counts, cells, is_written=False)


def _flattened(line: Iterable[Any]) -> list[object]:
    """Return a line's cells, with those that hold lists spread out."""
    return [part for cell in line for part in (cell if is_list_like(cell) else [cell])]
