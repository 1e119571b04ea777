"""Delimited text. Arrow parses it, all as text, a block at a time."""

import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from likewise.aliases import Array
from likewise.errors import LikewiseError, Option, Text
from likewise.reading.columns import as_series, factorized
from likewise.reading.formats.compacting import gather
from likewise.reading.formats.records import Record, split_records, with_doubled_quotes
from likewise.reading.formats.text import File
from likewise.reading.numbers import COMMA_FIRST, EITHER
from likewise.reading.table import Table

SAMPLE_LINES = 200
LONGEST_FIELD = 2**26
UNIT = "\x1f"  # stands in for a delimiter of several bytes

_QUOTED_FIELD = rb'"(?:[^"]++|"")*+"'
_STRAY_QUOTE_AMONG_TABS = re.compile(rb'(?:^|\t)"[^"\t\n]*"[^"\t\r\n]|\t"[^"\t\n]*\t')
_LONE_QUOTE = re.compile(rb'(?m)^" ')  # a word, in a list of words and their vectors


def first_lines(file: File) -> list[str]:
    """Return the first lines, blank or not, or raise if the file holds no text."""
    first_block = next((block for block in file.blocks() if not block.isspace()), b"")
    start = first_block[: 2**20].decode(errors="ignore")
    if not start:
        raise LikewiseError(f"{file.name} is empty.")
    if "\0" in start[:4096]:
        raise LikewiseError(f"{file.name} is not a text file, nor in a format that its name would announce.")
    count = SAMPLE_LINES + len(start) - len(start.lstrip("\r\n"))
    return re.split(r"\r\n?|\n", start, maxsplit=count)[:count]


class Delimited:
    """A text file with a known delimiter. `head` is a sample to guess from; `table` and `lists` read all of it."""

    def __init__(self, file: File, delimiter: str, decimal: str | None = None, escapes_formulas: bool = True) -> None:
        if not delimiter or '"' in delimiter or "\n" in delimiter:
            raise LikewiseError(t"{Option('delimiter', bare=True)} cannot be {delimiter!r}.")
        self.file = file
        self.name = file.name
        self.delimiter = "\t" if delimiter == "\\t" else delimiter
        self.decimal = decimal or (COMMA_FIRST if delimiter == ";" else EITHER)
        self._escapes_formulas = escapes_formulas
        self._mark = self.delimiter if len(self.delimiter.encode()) == 1 else UNIT  # what the parsers see

    @functools.cached_property
    def head(self) -> list[Record]:
        """The first records."""
        start = next(self._blocks())
        start = start[: start.find(b"\n", 2**18) + 1 or None]
        if head := list(itertools.islice(self._records_in([start], self._has_quotes(start)), SAMPLE_LINES)):
            return head
        raise LikewiseError(f"{self.name} is empty, or starts with nothing but blank lines.")

    def records(self) -> Iterator[Record]:
        """Yield each record that is not blank. It is slow, and for short files and messages."""
        return self._records_in(self._blocks(), self._is_quoted)

    def table(self, start: int, header: int) -> Table:
        """Return the table whose first line is this record of `head`, and whose header takes this many lines."""
        top = start
        while top > 0 and _are_alike(self.head[top - 1], self.head[start]):
            top -= 1
        if header > 1:
            start = top
        first = self.head[start]
        if any(len(record.fields) != len(first.fields) for record in self.head[start : start + header]):
            raise self._uneven_line(first) or LikewiseError(f"The lines of the header of {self.name} differ in length.")

        def parse(numbered: tuple[int, bytes]) -> pa.Table:
            number, block = numbered
            if number > 0:
                return self._parse(block, len(first.fields))
            return self._parse(block, len(first.fields), skipped_lines=first.line - 1, header=int(header))

        try:
            frame = gather(enumerate(self._whole_records()), parse, is_written=True)
        except pa.ArrowInvalid as error:
            raise self._uneven_line(first) or LikewiseError(f"Cannot read {self.name}: {error}") from None
        frame.columns = _names(self.head[start : start + header]) if header else range(len(first.fields))
        return Table(
            _without_trailing_blanks(frame, first.fields),
            has_header=bool(header),
            is_written=True,
            decimal=self.decimal,
            place=lambda row: self._place(first, row + header),
            escapes_formulas=self._escapes_formulas,
            header_lines=start - top + header if header else 0,
        )

    def lists(self, header: int) -> tuple[Array, pd.Series]:
        """Return the number of fields on each line below the header, and all the fields."""
        text = b"".join(self._whole_records())
        if self._has_quotes(text):
            lines = pa.array([record.fields for record in self.records()], pa.list_(pa.string()))
        else:
            whole = pc.split_pattern_regex(pa.array([text], pa.large_string()), r"[\r\n]+").flatten()
            is_filled = pc.not_equal(pc.utf8_trim_whitespace(whole), "")
            lines = pc.split_pattern(whole.filter(is_filled), self._mark)
        lines = lines.slice(int(header))
        return pc.list_value_length(lines).to_numpy(), as_series(lines.flatten())

    def _blocks(self) -> Iterator[bytes]:
        """Yield whole lines, with one byte between any two fields."""
        for block in self.file.blocks():
            if self._mark == UNIT:
                block = block.replace(self.delimiter.encode(), UNIT.encode())
            elif self._mark == " ":
                block = _single_spaced(block)
            elif self._mark != "\t" and b"\\" in block:
                block = with_doubled_quotes(block, self._mark)
            yield block

    @functools.cached_property
    def _is_quoted(self) -> bool:
        """Whether quotes enclose fields. Among tabs they seldom do, and "Weird Al" Yankovic must not open one."""
        if self._mark == " ":
            return not any(b'"' in block and _LONE_QUOTE.search(block) for block in self.file.blocks())
        if self._mark != "\t":
            return self._mark != UNIT
        return not any(b'"' in block and _STRAY_QUOTE_AMONG_TABS.search(block) for block in self.file.blocks())

    def _has_quotes(self, block: bytes) -> bool:
        return b'"' in block and self._is_quoted

    def _records_in(self, blocks: Iterable[bytes], is_quoted: bool) -> Iterator[Record]:
        lines = (line for block in blocks for line in io.StringIO(block.decode(), newline=""))
        return split_records(lines, self._mark, is_quoted)

    def _whole_records(self) -> Iterator[bytes]:
        """Yield blocks that end outside quotes. A quote that never closes would swallow the lines that follow."""
        pending = b""
        checked = 0
        yielded = 0
        for block in self._blocks():
            pending = pending + block if pending else block
            checked = _end_of_sound_text(pending, checked, self._mark) if self._has_quotes(pending) else len(pending)
            if checked == len(pending):
                yield pending
                pending = b""
                checked = 0
                yielded += 1
            elif re.compile(_QUOTED_FIELD).match(pending, checked) or len(pending) - checked > LONGEST_FIELD:
                break  # the quote closes inside a field, or never
        if pending:
            before = itertools.chain(itertools.islice(self._whole_records(), yielded), [pending[:checked]])
            line = 1 + sum(block.count(b"\n") or block.count(b"\r") for block in before)
            raise LikewiseError(f"In {self.name}, a quote opens on line {line} and does not close its field.")

    def _parse(self, block: bytes, width: int, skipped_lines: int = 0, header: int = 0) -> pa.Table:
        names = [str(at) for at in range(width)]
        reading = arrow_csv.ReadOptions(
            use_threads=False, column_names=names, skip_rows=skipped_lines, block_size=len(block) + 1
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self._mark,
            quote_char='"' if self._has_quotes(block) else False,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{self._mark}") else "skip",
        )
        converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False)
        table = arrow_csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
        table = table.slice(header)
        if pc.min(pc.binary_length(table[0])).as_py() == 0:  # spreadsheets save an empty row as bare delimiters
            return table.filter(functools.reduce(pc.or_, (pc.not_equal(column, "") for column in table.columns)))
        return table

    def _uneven_line(self, first: Record) -> LikewiseError | None:
        """Return the error for the first line that has more or fewer fields than the table's first, if any has."""
        for line, fields in self.records():
            if line > first.line and len(fields) != len(first.fields) and any(field.strip() for field in fields):
                return LikewiseError(
                    t"In {self.name}, line {line} has {len(fields)} field{'s' * (len(fields) != 1)} "
                    t"and line {first.line} has "
                    t"{len(first.fields)}. Correct it, name the delimiter with {Option('delimiter')}, "
                    t"or pass {Option('layout', 'lists')} or {Option('layout', 'baskets')}.{self._way_past(fields)}"
                )
        return None

    def _way_past(self, fields: list[str]) -> Text:
        """Return how to pass over a line of another length than the first, or over the lines above the table."""
        if fields[0].startswith(("#", "!", "%")):
            return t" If it is a note, pass {Option('comment', fields[0][0])}."
        widths = [len(record.fields) for record in self.head]
        usual = max(set(widths), key=widths.count)
        line = self.head[widths.index(usual)].line
        return t" If the table starts on line {line}, pass {Option('skip', line - 1)}." if widths[0] != usual else ""

    def _place(self, first: Record, count: int) -> str:
        """Return where the row lies that comes this many after the table's first line."""
        width = len(first.fields)
        lines = (line for line, fields in self.records() if line >= first.line and len(fields) == width and any(fields))
        return f"line {next(itertools.islice(lines, count, None))} of {self.name}"


def _are_alike(record: Record, other: Record) -> bool:
    """Return whether two records could be lines of one header. A title fills one field."""
    return len(record.fields) == len(other.fields) and sum(1 for field in record.fields if field.strip()) > 1


def _names(header: list[Record]) -> list[str]:
    """Return the names on a header's first line. Where those tell no columns apart, the lines below are added."""
    columns = [[field.strip() for field in column] for column in zip(*(each.fields for each in header), strict=True)]
    if len(header) == 1:
        return [column[0] for column in columns]
    tops = [column[0] for column in columns]
    for at in range(1, len(tops)):  # a name above several columns is written once
        tops[at] = tops[at] or tops[at - 1]
    counts = Counter(tops)
    return [
        top if top and counts[top] == 1 else " ".join(filter(None, [top, *column[1:]]))
        for top, column in zip(tops, columns, strict=True)
    ]


def _single_spaced(block: bytes) -> bytes:
    """Return lines without their leading, trailing and repeated spaces, but for those in quotes."""
    if b"  " in block or re.search(rb" [\r\n]", block) or b"\n " in block or block.startswith(b" "):
        return re.sub(rb'(?m)("[^"\n]*")|^ +| +(?=\r|$)|(?<= ) +', rb"\1", block)
    return block


def _end_of_sound_text(text: bytes, start: int, delimiter: str) -> int:
    """Return the position of the first quote that opens a field and does not close it, or the text's length."""
    field_ends = re.escape(delimiter).encode() + rb"\r\n"
    sound_parts = (
        rb'[^"]++',
        rb'(?<=[^%b])"' % field_ends,  # inside a field, a quote is only a character
        rb'"(?:[^"\n]++|"")*+"',  # closed on its own line
        rb"%b(?=[%b])" % (_QUOTED_FIELD, field_ends),  # closed on a later one, where a field ends
    )
    match = re.compile(rb"(?:%b)*+" % b"|".join(sound_parts)).match(text, start)
    return match.end() if match else start


def _without_trailing_blanks(frame: pd.DataFrame, first_fields: list[str]) -> pd.DataFrame:
    """Return the frame without the empty columns that come of ending every line with a delimiter."""
    for at in range(frame.shape[1] - 1, 1, -1):
        if first_fields[at].strip() or any(factorized(frame.iloc[:, at])[1]):
            break
        frame = frame.iloc[:, :at]
    return frame
