"""The notes that programs write above a table, each on a line that starts with a mark."""

from collections.abc import Sequence

from likewise.reading.formats.records import split_records
from likewise.reading.infer.delimiter import guess_delimiter

MARKS = ("#", "!", "%")


def preamble_length(lines: Sequence[str]) -> int:
    """Return how many of a file's first lines are such notes. One that has the table's width may be its header."""
    mark = next((line[0] for line in lines if line.strip()), "")
    if mark not in MARKS:
        return 0
    end = next((at for at, line in enumerate(lines) if line.strip() and not line.startswith(mark)), 0)
    body = [line for line in lines[end:] if line.strip() and not line.startswith(mark)]
    if not body:
        return 0
    delimiter = guess_delimiter(body)
    widths = [_width(line, delimiter) for line in body]
    usual = max(set(widths), key=widths.count)
    is_table = delimiter != " " and widths.count(usual) >= len(widths) - 1
    for at in reversed(range(end)):
        line = lines[at]
        if line.strip() and _width(line, delimiter) != usual and (is_table or line.startswith(f"{mark} ")):
            return at + 1
    return 0


def _width(line: str, delimiter: str) -> int:
    if len(delimiter) > 1:
        return line.count(delimiter) + 1
    return len(next(split_records([line], delimiter, is_quoted=True)).fields)
