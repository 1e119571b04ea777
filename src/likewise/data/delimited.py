"""Delimited text: charset-normalizer decodes it, DuckDB names its delimiter and Arrow parses it, all as text."""

import csv
import functools
import io
import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from likewise.data.names import count_known
from likewise.data.table import Table, simplified
from likewise.errors import LikewiseError
from likewise.kernels.jit import Array

SAMPLE_LINES = 200
UNIT = "\x1f"  # stands in for delimiters of several characters
csv.field_size_limit(max(csv.field_size_limit(), 2**30))


def decode(raw: bytes, name: str, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    try:
        if encoding:
            return raw.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise LikewiseError(f"Cannot read {name} as {encoding}: {error}.") from None
    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False).best()
    if match is None:
        raise LikewiseError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with encoding=.")
    return str(match)


def _is_number(text: str) -> bool:
    return re.fullmatch(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?\s*", text) is not None


def _sniff(lines: Sequence[str]) -> str | None:
    """DuckDB's choice among comma, semicolon, tab and pipe. It sees only a sample, and decides nothing else."""
    import duckdb

    present = [mark for mark in ",;\t|" if any(mark in line for line in lines)]
    if len(present) < 2:
        return present[0] if present else None
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join(lines), "utf-8")
        query = "select Delimiter from sniff_csv(?, quote='\"', comment='', all_varchar=true, ignore_errors=true)"
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error:
            raise LikewiseError("Cannot tell which character separates the columns. Name it with delimiter=.") from None


class Delimited:
    def __init__(self, text: str, name: str, delimiter: str | None = None) -> None:
        self.name = name
        if not text or text.isspace():
            raise LikewiseError(f"{name} is empty.")
        if "\0" in text[:4096]:
            raise LikewiseError(f"{name} is not a text file, nor in a format that its name would announce.")
        head = [
            line for line in re.split(r"\r\n?|\n", text[: 2**20], maxsplit=SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()
        ]
        if delimiter is None:
            delimiter = (
                "::"
                if all("::" in line.split(",")[0].split("\t")[0] for line in head)
                and all(line.count("::") > 1 or not re.search("[,\t;]", line) for line in head)
                else _sniff(head) or " "
            )
        self.delimiter = delimiter = "\t" if delimiter == "\\t" else delimiter
        if not delimiter or '"' in delimiter or "\n" in delimiter:
            raise LikewiseError(f"delimiter cannot be {delimiter!r}.")
        self._mark = delimiter if len(delimiter.encode()) == 1 else UNIT
        self._text = text.replace(delimiter, self._mark)
        if delimiter == " " and re.search(r"  | [\r\n]|[\r\n] |^ | $", self._text):
            self._text = re.sub(r"(?m)^ +| +(?=\r|$)|(?<= ) +", "", self._text)
        # Tab-separated files are seldom quoted, and a title such as "Weird Al" Yankovic must not open a field.
        self._quoting = (
            '"' in text
            and self._mark != UNIT
            and not re.search(r'(?:^|\t)"[^"\t\n]*"[^"\t\r\n]|\t"[^"\t\n]*\t', text if delimiter == "\t" else "")
        )

    def records(self, text: str | None = None) -> Iterator[tuple[int, list[str]]]:
        """The fields of each line that is not empty, with its number. Slow: for samples and for error messages."""
        source = io.StringIO(self._text if text is None else text, newline="")
        reader = csv.reader(
            source, delimiter=self._mark, quoting=csv.QUOTE_MINIMAL if self._quoting else csv.QUOTE_NONE
        )
        line = 1
        for fields in reader:
            if len(fields) > 1 or (fields and fields[0].strip()):
                yield line, fields
            line = reader.line_num + 1

    @functools.cached_property
    def head(self) -> list[tuple[int, list[str]]]:
        end = self._text.find("\n", 2**18)
        return list(itertools.islice(self.records(self._text[:end] if end > 0 else None), SAMPLE_LINES))

    @functools.cached_property
    def _first(self) -> int:
        """The record at which the table starts: what stands above a header is its title."""
        for at, (_, fields) in enumerate(self.head[:5]):
            if count_known(fields) > 1 and not any(
                len(above) > 1 and count_known(above) for _, above in self.head[:at]
            ):
                return at
            if any(map(_is_number, fields[1:])):
                break
        filled = [sum(bool(field.strip()) for field in fields) for _, fields in self.head]
        first = next((at for at, count in enumerate(filled) if count > 1), 0)
        is_title = (
            not any(filled[:first]) or count_known(self.head[first][1]) or (first < 5 and self._looks_like_names(first))
        )
        return first if is_title else 0

    def _looks_like_names(self, at: int) -> bool:
        """Whether a record is text, above at least one column of numbers."""
        names, below = (
            self.head[at][1],
            [fields for _, fields in self.head[at + 1 :] if len(fields) == len(self.head[at][1])],
        )
        columns = [[field for field in column if field.strip()] for column in zip(*below, strict=True)]
        has_numbers = any(column and 2 * sum(map(_is_number, column)) > len(column) for column in columns)
        return has_numbers and not any(map(_is_number, names))

    def has_header(self, named: Sequence[Any] = ()) -> bool:
        names = self.head[self._first][1]
        below = [fields for _, fields in self.head[self._first + 1 :]]
        recurs = any(fields[at : at + 1] == [name] for at, name in enumerate(names) for fields in below)
        wanted = {simplified(name) for name in named if isinstance(name, str) and not name.isdigit()}
        if wanted or count_known(names) > 1 or (self._looks_like_names(self._first) and not recurs):
            return True
        is_corner = not names[0].strip() and len(names) > 2 and all(fields[0].strip() for fields in below)
        return is_corner or (count_known(names[:1] if any(map(_is_number, names)) else names) > 0 and not recurs)

    def is_ragged(self) -> bool:
        """Whether lines are lists of any length, rather than a table with a few faulty lines."""
        _, counts = np.unique([len(fields) for _, fields in self.head[self._first :]], return_counts=True)
        return counts.sum() - counts.max() > max(1, counts.sum() // 10) and count_known(self.head[self._first][1]) < 2

    def _parse(self, width: int, first_line: int, delimiter: str, quoting: bool) -> Any:
        names = [str(at) for at in range(width)]
        return pa.csv.read_csv(
            pa.BufferReader((self._text + "\n" * (self._text[-1] != "\n")).encode()),
            pa.csv.ReadOptions(column_names=names, skip_rows=first_line - 1, block_size=2**23),
            pa.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if quoting else False,
                newlines_in_values=quoting,
                invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{delimiter}") else "skip",
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def table(self, header: bool) -> Table:
        first_line, names = self.head[self._first]
        self._check_quotes()
        try:
            frame = self._parse(len(names), first_line, self._mark, self._quoting).slice(header)
        except pa.ArrowInvalid as error:
            faults = (
                (line, fields) for line, fields in self.records() if line > first_line and len(fields) != len(names)
            )
            for line, fields in faults:
                if any(field.strip() for field in fields):
                    raise LikewiseError(
                        f"In {self.name}, line {line} has {len(fields)} fields and line {first_line} has {len(names)}. "
                        'Correct it, name the delimiter with delimiter=, or pass layout="lists" or "baskets".'
                    ) from None
            raise LikewiseError(f"Cannot read {self.name}: {error}") from None
        if pc.any(pc.equal(frame[0], "")).as_py():  # spreadsheets save an empty row as bare delimiters
            frame = frame.filter(functools.reduce(pc.or_, (pc.not_equal(column, "") for column in frame.columns)))
        frame = frame.to_pandas(types_mapper=pd.ArrowDtype)
        frame.columns = [name.strip() for name in names] if header else range(len(names))

        def place(row: int) -> str:
            lines = (
                line
                for line, fields in self.records()
                if line >= first_line and len(fields) == len(names) and any(fields)
            )
            return f"line {next(itertools.islice(lines, row + header, None))} of {self.name}"

        return Table(frame, header, is_written=True, has_decimal_commas=self.delimiter == ";", place=place)

    def _check_quotes(self) -> None:
        """A quote that opens a field and does not close it would swallow the lines that follow."""
        mark = re.escape(self._mark)
        fields = re.finditer(rf'"(?<![^{mark}\r\n]")(?:[^"]++|"")*+("?)', self._text) if self._quoting else ()
        for field in fields:
            is_stray = self._text[field.end() : field.end() + 1] not in f"{self._mark}\r\n" and "\n" in field[0]
            if is_stray or not field[1]:
                line = self._text.count("\n", 0, field.start()) + 1
                raise LikewiseError(f"In {self.name}, a quote opens on line {line} and does not close its field.")

    def lists_have_header(self) -> bool:
        """Only if the first line holds nothing but usual names, none of which comes again."""
        names, later = self.head[0][1], {field for _, fields in self.head[1:] for field in fields}
        return count_known([re.sub(r"s?[\W_\d]*$", "", name) for name in names]) == len(names) and not later & set(
            names
        )

    def lists(self, header: bool) -> tuple[Array, Any]:
        """The number of fields on each line, and all the fields."""
        if self._quoting:
            self._check_quotes()
            lines = pa.array([fields for _, fields in self.records()], pa.list_(pa.string()))
        else:
            whole = pc.split_pattern_regex(pa.array([self._text], pa.large_string()), r"[\r\n]+").flatten()
            lines = pc.split_pattern(whole.filter(pc.not_equal(pc.utf8_trim_whitespace(whole), "")), self._mark)
        lines = lines.slice(header)
        return pc.list_value_length(lines).to_numpy(), pd.Series(pd.arrays.ArrowExtensionArray(lines.flatten()))
