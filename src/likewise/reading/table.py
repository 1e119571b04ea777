"""A table on its way in, and the conversion of its columns to ids and numbers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from likewise.aliases import Array, Id
from likewise.data.columns import locate
from likewise.data.labels import Labels
from likewise.errors import LikewiseError, Option, Text
from likewise.reading.columns import as_dictionary, as_series, is_nested
from likewise.reading.ids import encode_ids
from likewise.reading.numbers import parse_numbers

SAMPLE_ROWS = 1000
FAILED_FORMULAS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")


@dataclass
class Table:
    """Cells that have no meaning yet, and how they were written. Its methods take a column's position."""

    frame: pd.DataFrame
    has_header: bool = True
    is_written: bool = False  # every cell is text as it was written in a file
    decimal: str = "."  # a mark, or one of the ways in `numbers` to leave it open
    place: Callable[[int], str] = lambda row: f"row {row + 1}"  # where a person finds a row, for messages
    escapes_formulas: bool = True  # whether, in written text, an apostrophe may only keep a spreadsheet from running it
    header_lines: int = 0  # of a text file: how many lines were taken for its header
    date_order: str | None = None  # once times have been read, their form if day and month come before the year
    _columns: dict[int, pd.Series] = field(default_factory=dict, init=False, repr=False)  # pandas is slow to take one

    @cached_property
    def names(self) -> list[Id]:
        """The names of the columns; without a header, their positions."""
        return self.frame.columns.tolist()

    def with_constant(self, name: str, text: str) -> Self:
        """Return the table with a last column in which every cell is this text."""
        cells = pa.DictionaryArray.from_arrays(np.zeros(len(self.frame), np.int32), pa.array([text], pa.large_string()))
        return self.with_column(name, as_series(cells).array)

    def with_column(self, name: Id, cells: ExtensionArray) -> Self:
        """Return the table with one more column at its end."""
        frame = self.frame.copy(deep=False)
        frame.insert(frame.shape[1], name, cells, allow_duplicates=True)
        return replace(self, frame=frame)

    def release(self) -> None:
        """Let go of the cells: the longest logs need their room."""
        self.frame = None
        self._columns.clear()

    def locate(self, column: object, asker: Text | Option) -> int:
        """Return the position of a column that is given by name, whatever its case and spacing, or by position."""
        return locate(self.names, column, asker)

    def title(self, at: int) -> str:
        """Return what a message calls a column."""
        return f"column {self.names[at]!r}"

    def column(self, at: int) -> pd.Series:
        """Return a column as it is stored, which for long text is as a dictionary."""
        if at not in self._columns:
            self._columns[at] = self.frame.iloc[:, at]
        return self._columns[at]

    def texts(self, at: int) -> pd.Series:
        """Return a column, with a dictionary spelled out."""
        column = self.column(at)
        coded = as_dictionary(column)
        return column if coded is None else as_series(coded.dictionary_decode())

    def is_unique(self, at: int) -> bool:
        """Return whether no two cells of a column are equal."""
        column = self.column(at)
        coded = as_dictionary(column)
        return column.is_unique if coded is None else len(coded) == len(coded.dictionary)

    def ids(self, at: int) -> tuple[Array, Labels]:
        """Return each cell's position among sorted labels, or -1 for a blank, and those labels."""
        codes, labels = encode_ids(self.column(at), self.is_written, self.escapes_formulas)
        if self.is_written and labels.is_text:
            failed = pc.indices_nonzero(pc.is_in(labels.arrow, pa.array(FAILED_FORMULAS))).to_numpy()
            if len(failed):
                raise self.bad_cell(at, np.isin(codes, failed), "an id, but a formula's error. Correct or remove it.")
        return codes, labels

    def sample(self, at: int, text_share: float = 0.0) -> Array | None:
        """Return the first numbers of a column, less blanks; or None if more than a share of those cells is text."""
        if is_nested(self.column(at)):
            return None
        numbers, is_text = parse_numbers(self.column(at).iloc[:SAMPLE_ROWS], self.decimal)
        return None if is_text.sum() > text_share * len(is_text) else numbers[~np.isnan(numbers)]

    def holds_numbers(self, at: int) -> bool:
        """Return whether a column has finite numbers, and nothing else but blanks."""
        numbers, is_text = parse_numbers(self.column(at), self.decimal)
        return not (is_text.any() or np.isinf(numbers).any() or np.isnan(numbers).all())

    def numbers(self, at: int, required: Array | bool = False, remedy: Text = "Correct or remove it.") -> Array:
        """Return a column's finite numbers, with NaN for a blank wherever a number is not required."""
        numbers, is_text = parse_numbers(self.column(at), self.decimal, must_be_sure=True)
        is_bad = is_text | np.isinf(numbers) | (np.isnan(numbers) & required)
        if is_bad.any():
            raise self.bad_cell(at, is_bad, t"a finite number. {remedy}")
        return numbers

    def matrix(self, chosen: list[int], remedy: Text) -> Array:
        """Return several columns of numbers. If they can be, they are parsed as one: a wide table has many."""
        are_alike = self.is_written and len(set(self.frame.dtypes.iloc[chosen])) == 1
        if not are_alike or as_dictionary(self.column(chosen[0])):
            return np.column_stack([self.numbers(at, remedy=remedy) for at in chosen])
        cells = pd.concat([self.column(at) for at in chosen], ignore_index=True)
        numbers, is_text = parse_numbers(cells, self.decimal, must_be_sure=True)
        is_bad = is_text | np.isinf(numbers)
        if is_bad.any():
            self.numbers(chosen[is_bad.argmax() // len(self.frame)], remedy=remedy)  # which names the cell
        return numbers.reshape(len(chosen), -1).T

    def bad_cell(self, at: int, is_bad: Array, wanted: Text) -> LikewiseError:
        """Return the error for the first cell that a mask marks."""
        row = int(is_bad.argmax())
        value = self.column(at).iloc[row : row + 1].tolist()[0]
        return LikewiseError(t"On {self.place(row)}, {self.title(at)} holds {value!r}, which is not {wanted}")
