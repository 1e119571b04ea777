"""A table on its way in, and the conversion of its columns to ids, numbers and times."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.data.columns import locate, simplified
from likewise.data.labels import PLAIN_INTEGER, Labels, label_array, sort_order
from likewise.errors import LikewiseError
from likewise.reading.infer import cells
from likewise.reading.infer.cells import BLANKS
from likewise.writing.tables import FORMULA

EITHER, COMMA_FIRST = "either", "comma first"  # the decimal marks of files whose delimiter is not, or is, a semicolon


def _coded(column: Any) -> Any:
    """The Arrow dictionary of a column that was gathered as one."""
    is_coded = isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(column.dtype.pyarrow_dtype)
    return pa.array(column) if is_coded else None


def is_arrow_text(column: Any) -> bool:
    return isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "U"


def holds_lists(column: Any) -> bool:
    return column.dtype.kind == "O" and len(column) > 0 and isinstance(column.iloc[0], list | np.ndarray)


def factorized(column: Any) -> tuple[Array, Any]:
    """Each cell's position in a Series of values, or -1 for a null."""
    if (coded := _coded(column)) is not None and len(coded) >= len(coded.dictionary):
        codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return codes.to_numpy(), pd.Series(pd.arrays.ArrowExtensionArray(coded.dictionary))
    try:
        codes, distinct = pd.factorize(
            column if coded is None else pd.arrays.ArrowExtensionArray(coded.dictionary_decode())
        )
    except (TypeError, NotImplementedError) as error:
        raise LikewiseError(
            f"Each cell of {column.name!r} must be a single value, such as a number or text ({error})."
        ) from None
    return codes, pd.Series(distinct)


def _sorted_texts(texts: Any, is_written: bool, escapes_formulas: bool) -> tuple[Array, Labels]:
    if is_written:
        texts = pc.utf8_trim_whitespace(texts)
        if escapes_formulas and pc.any(pc.starts_with(texts, "'")).as_py():
            texts = pc.replace_substring_regex(texts, f"^'({FORMULA})", r"\1")
    order = pc.sort_indices(texts).to_numpy()
    texts = texts.take(order)
    is_new = pc.not_equal(texts, pa.concat_arrays([pa.array([""], texts.type), texts])[:-1]).to_numpy(False)
    places = np.empty(len(order), np.int32)
    places[order] = np.cumsum(is_new) - 1  # a blank comes first, and so gets -1
    texts = texts if is_new.all() else texts.filter(is_new)
    are_integers = (
        pc.all(pc.match_substring_regex(part, f"^(?:{PLAIN_INTEGER})$")).as_py() for part in (texts[:9], texts)
    )
    if is_written and all(are_integers):
        with contextlib.suppress(pa.ArrowInvalid):  # too long for 64 bits
            ranks, labels = _sorted_values(texts.cast(pa.int64()).to_numpy())
            return np.append(ranks, np.int32(-1))[places], labels
    return places, Labels.of_text(texts) if len(texts) else Labels([])


def _sorted_values(values: Any) -> tuple[Array, Labels]:
    labels = label_array(values)
    order = sort_order(labels)
    order = order[labels[order] != ""] if labels.dtype == object else order
    places = np.full(len(labels), -1, np.int32)
    places[order] = np.arange(len(order))
    return places, Labels(labels[order])


def encode_ids(column: Any, is_written: bool, escapes_formulas: bool = True) -> tuple[Array, Labels]:
    """Each value's position among sorted labels, or -1 for a blank, and those labels."""
    if column.dtype in (np.int32, np.int64) and len(column) and 0 <= column.min() <= column.max() < len(column):
        is_used = np.zeros(column.max() + 1, bool)
        is_used[numbers := column.to_numpy()] = True
        return (np.cumsum(is_used, dtype=np.int32) - 1)[numbers], Labels(np.flatnonzero(is_used))
    codes, values = factorized(column)
    if len(values) and pd.api.types.infer_dtype(values) == "string":
        texts = pa.chunked_array(pa.array(values, pa.large_string())).combine_chunks()
        places, labels = _sorted_texts(texts, is_written, escapes_formulas)
    else:
        places, labels = _sorted_values(values)
    return np.append(places, np.int32(-1))[codes], labels


@dataclass
class Table:
    frame: Any  # a pandas DataFrame
    has_header: bool = True
    is_written: bool = False  # every cell is text as it was written in a file
    decimal: str = "."
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    escapes_formulas: bool = True  # whether, in written text, an apostrophe may only keep a spreadsheet from running it

    @property
    def names(self) -> list[Any]:
        return self.frame.columns.tolist()

    def release(self) -> None:
        """Let go of the cells: the longest logs need their room."""
        self.frame = None

    def column(self, at: int) -> Any:
        return self.frame.iloc[:, at]

    def texts(self, at: int) -> Any:
        """A column as it is, but for a coded one, which is spelt out."""
        coded = _coded(column := self.column(at))
        return column if coded is None else pd.Series(pd.arrays.ArrowExtensionArray(coded.dictionary_decode()))

    def is_unique(self, at: int) -> bool:
        coded = _coded(column := self.column(at))
        return column.is_unique if coded is None else len(coded) == len(coded.dictionary)

    def title(self, at: int) -> str:
        return f"column {self.names[at]!r}"

    def locate(self, column: Any, option: str) -> int:
        """A column by name, whatever its case and spacing, or by position from 0."""
        return locate(self.names, column, option)

    def ids(self, at: int) -> tuple[Array, Labels]:
        return encode_ids(self.column(at), self.is_written, self.escapes_formulas)

    def _parse_numbers(self, column: Any, must_be_sure: bool = False) -> tuple[Array, Array]:
        """The numbers, with NaN for blanks, and a mask of the cells that are neither."""
        if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
            return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
        if holds_lists(column):
            return np.full(len(column), np.nan), np.ones(len(column), bool)
        is_plain = self.decimal in (".", EITHER) and is_arrow_text(column)
        if is_plain and (numbers := cells.plain_numbers(pa.array(column))) is not None:
            return numbers, np.zeros(len(column), bool)
        codes, distinct = factorized(column.astype(str) if column.dtype == object else column)
        text = distinct.astype(str).str.strip().str.lower()
        numbers = cells.as_numbers(text, "," if self.decimal == "," else ".")
        if self.decimal in (EITHER, COMMA_FIRST) and text.str.contains("," if self.decimal == EITHER else "[,.]").any():
            other = cells.as_numbers(text, ",")
            lead, differs = np.isnan(numbers).sum() - np.isnan(other).sum(), np.abs(numbers - np.nan_to_num(other)) > 0
            is_comma = lead > 0 or (lead == 0 and self.decimal == COMMA_FIRST and text.str.contains(",").any())
            if must_be_sure and lead == 0 and not is_comma and (differs := differs & np.isfinite(other)).any():
                raise LikewiseError(
                    f"{text.iloc[differs.argmax()]!r} could be {numbers[differs][0]:g} or {other[differs][0]:g}. "
                    'Name the decimal mark with decimal="." or decimal=",".'
                )
            numbers = other if is_comma else numbers
        is_text = np.append(np.isnan(numbers) & ~text.isin(BLANKS).to_numpy(), False)
        return np.append(numbers, np.nan)[codes], is_text[codes] if is_text.any() else np.zeros(len(codes), bool)

    def sample(self, at: int, text_share: float = 0.0) -> Array | None:
        """The first values of a column of numbers, less blanks; None if more than a share of them is text."""
        numbers, is_text = self._parse_numbers(self.column(at).iloc[:1000])
        return None if is_text.sum() > text_share * len(is_text) else numbers[~np.isnan(numbers)]

    def holds_numbers(self, at: int) -> bool:
        numbers, is_text = self._parse_numbers(self.column(at))
        return not (is_text.any() or np.isinf(numbers).any() or np.isnan(numbers).all())

    def numbers(self, at: int, required: Array | bool = False, remedy: str = "") -> Array:
        """Finite numbers, with NaN for a blank wherever one is not required."""
        numbers, is_text = self._parse_numbers(self.column(at), must_be_sure=True)
        if (is_bad := is_text | np.isinf(numbers) | (np.isnan(numbers) & required)).any():
            raise self.bad_cell(at, is_bad, f"a finite number. {remedy or 'Correct or remove it.'}")
        return numbers

    def matrix(self, chosen: list[int], remedy: str) -> Array:
        """Several columns of numbers. They are parsed as one, since a wide table has many short ones."""
        if not self.is_written or len(set(self.frame.dtypes.iloc[chosen])) > 1 or _coded(self.column(chosen[0])):
            return np.column_stack([self.numbers(at, remedy=remedy) for at in chosen])
        numbers, is_text = self._parse_numbers(pd.concat([self.column(at) for at in chosen], ignore_index=True), True)
        if (is_bad := is_text | np.isinf(numbers)).any():
            self.numbers(chosen[is_bad.argmax() // len(self.frame)], remedy=remedy)
        return numbers.reshape(len(chosen), -1).T

    def refuse_total(self) -> None:
        """A spreadsheet's last line may add up the others."""
        if len(self.frame) < 3 or not {"total", "totals", "grandtotal", "sum"} & set(
            map(simplified, self.frame.iloc[-1, :3])
        ):
            return
        for at in range(len(self.names)):
            numbers = self._parse_numbers(self.column(at))[0]
            if numbers[-1] and np.isclose(numbers[-1], np.nansum(numbers[:-1]), rtol=1e-3):
                raise LikewiseError(
                    f"The last line, {self.place(len(numbers) - 1)}, is a total of the others. Remove it."
                )

    def bad_cell(self, at: int, is_bad: Array, wanted: str) -> LikewiseError:
        row = int(is_bad.argmax())
        value = self.column(at).iloc[row : row + 1].tolist()[0]
        return LikewiseError(f"On {self.place(row)}, {self.title(at)} holds {value!r}, which is not {wanted}")
