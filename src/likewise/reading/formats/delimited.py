"""Delimited text: DuckDB names its delimiter and Arrow parses it, all as text, a block at a time."""

import csv
import functools
import io
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from likewise.aliases import Array
from likewise.data.columns import simplified
from likewise.errors import LikewiseError
from likewise.reading.formats.compacting import gather
from likewise.reading.formats.text import File
from likewise.reading.infer.cells import looks_like_number
from likewise.reading.infer.names import count_known
from likewise.reading.table import COMMA_FIRST, EITHER, Table, factorized

SAMPLE_LINES, LONGEST_FIELD = 200, 2**26
UNIT = "\x1f"  # stands in for delimiters of several characters
csv.field_size_limit(max(csv.field_size_limit(), 2**30))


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
    def __init__(
        self, file: File, delimiter: str | None = None, decimal: str | None = None, escapes_formulas: bool = True
    ) -> None:
        self.file, self.name, self._escapes_formulas = file, file.name, escapes_formulas
        start = next((block for block in file.blocks() if not block.isspace()), b"")[: 2**20].decode(errors="ignore")
        if not start:
            raise LikewiseError(f"{self.name} is empty.")
        if "\0" in start[:4096]:
            raise LikewiseError(f"{self.name} is not a text file, nor in a format that its name would announce.")
        head = [line for line in re.split(r"\r\n?|\n", start, maxsplit=SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
        if delimiter is None and (declared := re.fullmatch(r'"?sep=(.)"?', head[0] if head else "")):
            delimiter = declared[1]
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
        self.decimal = decimal or (COMMA_FIRST if delimiter == ";" else EITHER)

    def _blocks(self) -> Iterator[bytes]:
        for block in self.file.blocks():
            if self._mark == UNIT:
                block = block.replace(self.delimiter.encode(), UNIT.encode())
            if self._mark == " " and (
                b"  " in block or re.search(rb" [\r\n]", block) or b"\n " in block or block[0] == 32
            ):
                block = re.sub(rb'(?m)("[^"\n]*")|^ +| +(?=\r|$)|(?<= ) +', rb"\1", block)
            yield block

    @functools.cached_property
    def _quoting(self) -> bool:
        """Tab-separated files are seldom quoted, and a title such as "Weird Al" Yankovic must not open a field."""
        if self._mark != "\t":
            return self._mark != UNIT
        unquoted = re.compile(rb'(?:^|\t)"[^"\t\n]*"[^"\t\r\n]|\t"[^"\t\n]*\t')
        return not any(b'"' in block and unquoted.search(block) for block in self.file.blocks())

    def _has_quotes(self, block: bytes) -> bool:
        return b'"' in block and self._quoting

    def _records_in(self, blocks: Iterable[bytes], quoting: bool) -> Iterator[tuple[int, list[str]]]:
        lines = (line for block in blocks for line in io.StringIO(block.decode(), newline=""))
        reader = csv.reader(lines, delimiter=self._mark, quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE)
        line = 1
        for fields in reader:
            if len(fields) > 1 or (fields and fields[0].strip()):
                yield line, fields
            line = reader.line_num + 1

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """The fields of each line that is not empty, with its number. Slow: for short files and error messages."""
        return self._records_in(self._blocks(), self._quoting)

    @functools.cached_property
    def head(self) -> list[tuple[int, list[str]]]:
        start = next(self._blocks())
        start = start[: start.find(b"\n", 2**18) + 1 or None]
        if head := list(itertools.islice(self._records_in([start], self._has_quotes(start)), SAMPLE_LINES)):
            return head
        raise LikewiseError(f"{self.name} is empty, or starts with nothing but blank lines.")

    def _whole_records(self) -> Iterator[bytes]:
        """Blocks that end outside quotes. A quote that never closes its field would swallow the lines that follow."""
        mark = re.escape(self._mark).encode()
        field = rb'"(?:[^"]++|"")*+"'
        sound = re.compile(rb'(?:[^"]++|(?<=[^%b\r\n])"|"(?:[^"\n]++|"")*+"|%b(?=[%b\r\n]))*+' % (mark, field, mark))
        pending, checked, passed = b"", 0, 0
        for block in self._blocks():
            pending = pending + block if pending else block
            checked = sound.match(pending, checked).end() if self._has_quotes(pending) else len(pending)  # type: ignore[union-attr]
            if checked == len(pending):
                yield pending
                pending, checked, passed = b"", 0, passed + 1
            elif re.compile(field).match(pending, checked) or len(pending) - checked > LONGEST_FIELD:
                break
        if pending:
            before = itertools.chain(itertools.islice(self._whole_records(), passed), [pending[:checked]])
            line = 1 + sum(block.count(b"\n") or block.count(b"\r") for block in before)
            raise LikewiseError(f"In {self.name}, a quote opens on line {line} and does not close its field.")

    @functools.cached_property
    def _first(self) -> int:
        """The record at which the table starts: what stands above a header is its title."""
        for at, (_, fields) in enumerate(self.head[:5]):
            if count_known(fields) > 1 and not any(
                len(above) > 1 and count_known(above) for _, above in self.head[:at]
            ):
                return at
            if any(map(looks_like_number, fields[1:])):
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
        has_numbers = any(column and 2 * sum(map(looks_like_number, column)) > len(column) for column in columns)
        return has_numbers and not any(map(looks_like_number, names))

    def has_header(self, named: Sequence[Any] = ()) -> bool:
        names = self.head[self._first][1]
        below = [fields for _, fields in self.head[self._first + 1 :]]
        recurs = any(fields[at : at + 1] == [name] for at, name in enumerate(names) if name for fields in below)
        wanted = {simplified(name) for name in named if isinstance(name, str) and not name.isdigit()}
        if wanted or count_known(names) > 1 or (self._looks_like_names(self._first) and not recurs):
            return True
        is_corner = not names[0].strip() and len(names) > 2 and all(fields[0].strip() for fields in below)
        if any(map(looks_like_number, names)):  # columns named by numbers may well equal the values below them
            return is_corner or (count_known(names[:1]) > 0 and all(fields[0] != names[0] for fields in below))
        return is_corner or (count_known(names) > 0 and not recurs)

    def is_ragged(self) -> bool:
        """Whether lines are lists of any length, rather than a table with a few faulty lines."""
        _, counts = np.unique([len(fields) for _, fields in self.head[self._first :]], return_counts=True)
        total = int(counts.sum())
        return total - int(counts.max()) > max(1, total // 10) and count_known(self.head[self._first][1]) < 2

    def _parse(self, block: bytes, width: int, skipped_lines: int, skipped_rows: int) -> Any:
        names = [str(at) for at in range(width)]
        table = pa.csv.read_csv(
            pa.BufferReader(block),
            pa.csv.ReadOptions(
                use_threads=False, column_names=names, skip_rows=skipped_lines, block_size=len(block) + 1
            ),
            pa.csv.ParseOptions(
                delimiter=self._mark,
                quote_char='"' if self._has_quotes(block) else False,
                invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{self._mark}") else "skip",
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        ).slice(skipped_rows)
        if pc.min(pc.binary_length(table[0])).as_py() == 0:  # spreadsheets save an empty row as bare delimiters
            return table.filter(functools.reduce(pc.or_, (pc.not_equal(column, "") for column in table.columns)))
        return table

    def table(self, header: bool) -> Table:
        first_line, names = self.head[self._first]
        skips = itertools.chain([(first_line - 1, header)], itertools.repeat((0, 0)))
        blocks = zip(self._whole_records(), skips, strict=False)
        try:
            frame = gather(blocks, lambda task: self._parse(task[0], len(names), *task[1]), is_written=True)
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
        frame.columns = [name.strip() for name in names] if header else range(len(names))
        while (
            frame.shape[1] > 2 and not names[frame.shape[1] - 1].strip() and not any(factorized(frame.iloc[:, -1])[1])
        ):
            frame = frame.iloc[:, :-1]  # every line ends with a delimiter

        def place(row: int) -> str:
            lines = (
                line
                for line, fields in self.records()
                if line >= first_line and len(fields) == len(names) and any(fields)
            )
            return f"line {next(itertools.islice(lines, row + header, None))} of {self.name}"

        return Table(frame, header, True, self.decimal, place, self._escapes_formulas)

    def lists_have_header(self) -> bool:
        """Only if the first line holds nothing but usual names, none of which comes again."""
        names, later = self.head[0][1], {field for _, fields in self.head[1:] for field in fields}
        return count_known([re.sub(r"s?[\W_\d]*$", "", name) for name in names]) == len(names) and not later & set(
            names
        )

    def lists(self, header: bool) -> tuple[Array, Any]:
        """The number of fields on each line, and all the fields."""
        text = b"".join(self._whole_records())
        if self._has_quotes(text):
            lines = pa.array([fields for _, fields in self.records()], pa.list_(pa.string()))
        else:
            whole = pc.split_pattern_regex(pa.array([text], pa.large_string()), r"[\r\n]+").flatten()
            lines = pc.split_pattern(whole.filter(pc.not_equal(pc.utf8_trim_whitespace(whole), "")), self._mark)
        lines = lines.slice(header)
        return pc.list_value_length(lines).to_numpy(), pd.Series(pd.arrays.ArrowExtensionArray(lines.flatten()))
