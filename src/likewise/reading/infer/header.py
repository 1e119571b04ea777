"""Where in a text file the table starts, and whether its first line names the columns."""

import re
from collections import Counter
from collections.abc import Sequence

from likewise.reading.formats.records import Record
from likewise.reading.infer.contents import looks_like_date
from likewise.reading.infer.names import count_known
from likewise.reading.numbers import looks_like_number

LONGEST_TITLE = 5  # records


def table_start(head: Sequence[Record]) -> int:
    """Return the position among a file's first records at which the table starts. What stands above is its title."""
    for at, (_, fields) in enumerate(head[:LONGEST_TITLE]):
        is_below_header = any(len(above) > 1 and count_known(above) for _, above in head[:at])
        if count_known(fields) > 1 and not is_below_header:
            return at
        if any(map(looks_like_number, fields[1:])):
            break
    filled = [sum(1 for field in fields if field.strip()) for _, fields in head]
    start = next((at for at, count in enumerate(filled) if count > 1), 0)
    if not any(filled[:start]) or count_known(head[start].fields):
        return start
    return start if start < LONGEST_TITLE and _is_text_above_numbers(head[start:]) else 0


def has_header(records: Sequence[Record], named: Sequence[object] = ()) -> bool:
    """Return whether the first of a table's records is a header. It must be, if a column was `named` by a word."""
    names = records[0].fields
    below = [record.fields for record in records[1:]]
    if any(isinstance(name, str) and not name.isdigit() for name in named) or count_known(names) > 1:
        return True
    has_blank_corner = not names[0].strip() and len(names) > 2 and all(fields[0].strip() for fields in below)
    if has_blank_corner:
        return True
    if any(map(looks_like_number, names)):  # columns named by numbers may well equal the values below them
        return count_known(names[:1]) > 0 and all(fields[0] != names[0] for fields in below)
    recurs = any(fields[at : at + 1] == [name] for at, name in enumerate(names) if name for fields in below)
    return not recurs and (count_known(names) > 0 or _is_text_above_numbers(records) or _stands_apart(records))


def lists_have_header(head: Sequence[Record]) -> bool:
    """Return whether the first of some ragged lines holds nothing but usual names, none of which comes again."""
    names = head[0].fields
    stems = [re.sub(r"s?[\W_\d]*$", "", name) for name in names]  # of "items" or "item 2"
    later = {field for record in head[1:] for field in record.fields}
    return count_known(stems) == len(names) and later.isdisjoint(names)


def _stands_apart(records: Sequence[Record]) -> bool:
    """Return whether a first record that never recurs is a word above dates, or stands above values that all recur."""
    names = records[0].fields
    below = [fields for _, fields in records[1:] if len(fields) == len(names)]
    columns = list(zip(*below, strict=True))
    if any(name.isalpha() and all(map(looks_like_date, column)) for name, column in zip(names, columns, strict=False)):
        return True
    lone_counts = [list(Counter(column).values()).count(1) for column in columns]
    return len(below) >= 10 and len(names) > 1 and max(lone_counts) <= len(below) / 10


def _is_text_above_numbers(records: Sequence[Record]) -> bool:
    """Return whether the first record is all text, above at least one column that is mostly numbers."""
    names = records[0].fields
    if any(map(looks_like_number, names)):
        return False
    below = [fields for _, fields in records[1:] if len(fields) == len(names)]
    columns = [[field for field in column if field.strip()] for column in zip(*below, strict=True)]
    return any(2 * sum(map(looks_like_number, column)) > len(column) for column in columns)
