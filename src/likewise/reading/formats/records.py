"""Split delimited lines into fields with Python's parser. It is slow, and for samples, short files and messages."""

import importlib.util
import re
from collections.abc import Iterable, Iterator
from csv import QUOTE_MINIMAL, QUOTE_NONE
from types import ModuleType
from typing import NamedTuple


class Record(NamedTuple):
    """A line's fields. Quotes may carry it over several lines."""

    line: int  # the number of its first line, from 1
    fields: list[str]


def _own_parser() -> ModuleType:
    """Return a second instance of the module behind `csv`, whose limit on a field's length is ours alone to raise."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**30)
    return parser


_PARSER = _own_parser()


def with_doubled_quotes(block: bytes, delimiter: str) -> bytes:
    """Return the lines with each quote that a backslash escapes doubled, where a line can be read in no other way."""
    if b'\\"' not in block:
        return block
    mark = re.escape(delimiter).encode()

    def whole_line(inside_quotes: bytes) -> re.Pattern[bytes]:
        field = rb'(?:"(?:%b)*+"|[^"%b]*+)' % (inside_quotes, mark)
        return re.compile(rb"%b(?:%b%b)*+\r?" % (field, mark, field))

    doubled = whole_line(rb'[^"]++|""')
    escaped = whole_line(rb'[^"\\]++|\\.')
    lines = block.split(b"\n")
    for at, line in enumerate(lines):
        if b'\\"' in line and not doubled.fullmatch(line) and escaped.fullmatch(line):
            lines[at] = re.sub(rb'\\(["\\])', lambda match: match[1].replace(b'"', b'""'), line)
    return b"\n".join(lines)


def split_records(lines: Iterable[str], delimiter: str, is_quoted: bool) -> Iterator[Record]:
    """Yield the records that are not blank."""
    reader = _PARSER.reader(lines, delimiter=delimiter, quoting=QUOTE_MINIMAL if is_quoted else QUOTE_NONE)
    line = 1
    for fields in reader:
        if len(fields) > 1 or (fields and fields[0].strip()):
            yield Record(line, fields)
        line = reader.line_num + 1
