"""Whether an edge list holds counts, among which an absent pair is zero, or measurements, where it is missing."""

import re

import numpy as np

from likewise.aliases import Array
from likewise.data.columns import simplified
from likewise.errors import LikewiseError, Option, joined
from likewise.reading.infer.edges import Roles, looks_like_edges
from likewise.reading.infer.names import recognize
from likewise.reading.options import ReadOptions
from likewise.reading.table import Table

_MEASURED = """measurement measure measured reading result response answer expression expr tpm fpkm rpkm logcpm logfc
    fold zscore concentration conc intensity signal absorbance temperature temp pressure humidity voltage level
    estimate"""
_COUNTED = """count counts n weight weights quantity qty units amount plays playcount listens clicks views purchases
    visits frequency freq hours playtime tf tfidf"""
_VARIABLES = """gene probe transcript protein metabolite analyte assay biomarker sample specimen sensor variable
    parameter indicator metric trait measure test question"""
MEASURED = frozenset(_MEASURED.split())
COUNTED = frozenset(_COUNTED.split())
VARIABLES = frozenset(_VARIABLES.split())  # what is measured, or what it is measured in
PLAIN_VALUE = frozenset({"value", "values", "val"})
MOST_COLUMNS = 30  # a wider table is not worth a look at its names
RETURNS = 0.25  # a log of sales has a smaller share of negative lines
ZEROS = 0.05  # and of lines for nothing


def is_long_table(table: Table) -> bool:
    """Return whether a table that would be taken as wide says by its names, and its repeats, that it is long."""
    names = table.names
    if not 2 <= len(names) <= MOST_COLUMNS or not all(isinstance(name, str) for name in names):
        return False
    side = recognize(names, "user")
    if side is None or recognize(names, "item") is None:
        *sides, last = map(_words, names)
        if len(sides) != 2 or not last & (MEASURED | PLAIN_VALUE) or not any(each & VARIABLES for each in sides):
            return False
        side = 0
    return not table.is_unique(side) and looks_like_edges(table)


def measured_column(table: Table, roles: Roles, options: ReadOptions) -> int | None:
    """Return the position of a column that is named as a measurement, if the lines would otherwise have no values."""
    is_declined = any(options.roles.get(role) is False for role in ("weight", "rating"))
    if is_declined or not table.has_header or roles.keys() & {"weight", "rating", "event", "basket"}:
        return None
    names = table.names
    if options.absent != "missing" and not any(_words(names[roles[side]]) & VARIABLES for side in ("user", "item")):
        return None
    named = [at for at, name in enumerate(names) if at not in roles.values() and _words(name) & MEASURED]
    numeric = [at for at in named if table.sample(at, text_share=0.5) is not None]
    if len(numeric) > 1:
        choices = joined((Option("weight_col", names[at]) for at in numeric), " or ")
        raise LikewiseError(t"Which column holds the values? Pass {choices} or {Option('weight_col', False)}.")
    return numeric[0] if numeric else None


def holds_measurements(table: Table, roles: Roles, options: ReadOptions) -> bool:
    """Return whether an edge list is a long table of measurements: as stated, else by its names and first values."""
    if options.are_ratings("rating" in roles):
        refuse_zero_ratings(options)
        return False
    is_plain = "weight" in roles and roles.keys().isdisjoint({"event", "basket"})
    if options.absent == "missing" and not is_plain:
        raise no_measurements()
    if options.absent:
        return options.absent == "missing"
    if not is_plain or options.values == "weights":
        return False
    values = table.sample(roles["weight"], text_share=1.0)
    if values is None or not len(values):
        return False
    verdict = _guess(table, roles, values)
    if verdict is None:
        shown = ", ".join(f"{value:g}" for value in list(dict.fromkeys(values))[:4])
        raise LikewiseError(
            t"Does {table.title(roles['weight'])} ({shown}) hold amounts or measurements? Pass "
            t"{Option('absent', 'zero')} if a pair that has no line counts as zero, as in a log, or "
            t"{Option('absent', 'missing')} if it was not measured."
        )
    return verdict


def refuse_zero_ratings(options: ReadOptions) -> None:
    """Raise if ratings were said to be zero where they are absent."""
    if options.absent == "zero":
        raise LikewiseError(
            t"An absent rating is missing. To read the values as amounts, under {Option('absent', 'zero')}, pass "
            t"{Option('values', 'weights')} too."
        )


def no_measurements() -> LikewiseError:
    """Return the error for measurements in a table that cannot hold them."""
    return LikewiseError(
        t"{Option('absent', 'missing')} needs a column of values, and no baskets or types of event. Name the column "
        t"with {Option('weight_col')}, or leave {Option('absent')} out."
    )


def _guess(table: Table, roles: Roles, values: Array) -> bool | None:
    """Return whether the values are measurements, or None if they may as well be as not."""
    has_fractions = bool((values != np.floor(values)).any())
    is_signed = has_fractions and (values < 0).mean() >= RETURNS
    if not table.has_header:
        return None if is_signed else False
    name = _words(table.names[roles["weight"]])
    sides = [table.names[roles[side]] for side in ("user", "item")]
    names_variable = any(_words(side) & VARIABLES for side in sides)
    usual_sides = sum(recognize(sides, role) is not None for role in ("user", "item"))
    has_zeros = bool((values == 0).mean() >= ZEROS)

    if "measurement" in name:  # as `to_edges` calls them
        return True
    if name & COUNTED:  # whoever writes the zeros of a count down does not mean zero by a line left out
        return names_variable and has_zeros and not usual_sides
    if usual_sides == 2:
        return None if is_signed or name & MEASURED else False
    if name & MEASURED or (names_variable and (name & PLAIN_VALUE or not usual_sides)):
        return True
    if usual_sides:
        return None if is_signed or names_variable or name & PLAIN_VALUE else False
    if is_signed or name & PLAIN_VALUE:
        return True
    return None if has_fractions or has_zeros else False


def _words(name: object) -> set[str]:
    """Return the words of a name such as "geneId" or "Temperature (C)", and the whole."""
    return {simplified(name), *(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name)))}
