"""Which character separates the fields of a text file."""

import re
from collections import Counter
from collections.abc import Sequence

from likewise.reading.formats.records import split_records

MARKS = ",|;\t"  # of two that fit equally well, the earlier wins


def guess_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter of a file that starts with these lines. If they show no other, it is a space."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?', lines[0])):  # Excel's convention
        return declared[1]
    if all(map(_has_double_colons, lines)):
        return "::"
    present = [mark for mark in MARKS if any(mark in line for line in lines)]
    if present and _are_words_and_numbers(lines):
        return " "
    if len(present) < 2:
        return present[0] if present else " "
    return max(present, key=lambda mark: _fit(lines, mark))


def _are_words_and_numbers(lines: Sequence[str]) -> bool:
    """Return whether spaces split every line alike, and other marks are so few that they must be words themselves."""
    marked = sum(1 for line in lines if any(mark in line for mark in MARKS))
    if 2 * marked >= len(lines):
        return False
    widths = {len(line.split()) for line in lines[1:]}  # the first may give the sizes
    return len(widths) == 1 and widths.pop() > 2


def _has_double_colons(line: str) -> bool:
    """Return whether a line is written as MovieLens writes them, rather than merely holding a "::"."""
    first_field = line.split(",")[0].split("\t")[0]
    return "::" in first_field and (line.count("::") > 1 or not re.search("[,\t;]", line))


def _fit(lines: Sequence[str], mark: str) -> tuple[int, int]:
    """Return a score for a mark, and to break a tie the usual number of fields that it gives.

    A record counts once if the mark splits it, as in ragged lists, and again if into that usual number, as in a table.
    """
    widths = Counter(len(record.fields) for record in split_records(lines, mark, is_quoted=True))
    del widths[1]
    usual_count, usual_width = max(((count, width) for width, count in widths.items()), default=(0, 1))
    return widths.total() + usual_count, usual_width
