"""What the commands have in common: getting a model, naming items, and dressing results."""

import contextlib
import os
import re
from dataclasses import asdict
from typing import Any

import likewise as lw
from likewise.cli.options import Choice, Filters, Items, Reading, Resources, assignments, stated
from likewise.cli.output import say
from likewise.data.labels import Labels
from likewise.data.ranking import Ranking
from likewise.errors import LikewiseError, notice
from likewise.models.naming import resolve
from likewise.models.storage import is_model_file


def catalogue_from(items: Items) -> Any:
    if items.items is None:
        return None
    from likewise.models.catalogue import Catalogue

    return Catalogue.read(items.items, items.item_id_col)


def open_model(source: str, *groups: Any) -> Any:
    """The saved model at a path, or None if data is there. The groups are flags that only data can use."""
    if not is_model_file(source):
        return None
    if flags := [f"--{name.replace('_', '-')}" for group in groups for name in stated(group)]:
        raise LikewiseError(
            f"{source} is a fitted model, so {', '.join(flags)} cannot apply. Pass the data file instead."
        )
    return lw.load(source)


def fitted(data: Any, catalogue: Any, choice: Choice, model: Any, resources: Resources) -> Any:
    if model is None:
        model = lw.fit(data, effort=choice.effort or "quick", items=catalogue, **asdict(resources))
        say(f"Chose {model!r}.")
        return model
    if choice.effort:
        raise LikewiseError("--effort is for the automatic choice of a model. Leave out --model.")
    return model.fit(data, **({"items": catalogue} if isinstance(model, lw.Model) else {}), **asdict(resources))


def recommender(model: Any, catalogue: Any = None) -> Any:
    if not isinstance(model, lw.Model):
        raise LikewiseError("A RatingPredictor predicts ratings and makes no lists. Fit another model for this.")
    return model if catalogue is None else model.with_items(catalogue)


def _listed(path: str, known: Labels, catalogue: Any) -> Any:
    """The items in a table, for all users or for each, or in a file with an id or a title on each line."""
    from likewise.models.rules import tidied
    from likewise.reading.formats.delimited import Delimited
    from likewise.reading.infer.names import count_known
    from likewise.reading.sources import as_table, open_source

    if os.path.isfile(path) and not os.path.getsize(path):
        return []
    opened = open_source(path)
    if not isinstance(opened, Delimited) or count_known(opened.head[0][1]):
        listed = tidied(as_table(opened, header=True))
        if not isinstance(listed, dict) and len(listed) and (known.find(listed) < 0).all():
            notice(f"No id in {path} is an item of the data.")
        return listed
    records, found = [fields for _, fields in opened.records()], []
    for fields in records:
        for texts in ([opened.delimiter.join(fields)], fields if len(records) == 1 else fields[:1]):
            with contextlib.suppress(LikewiseError):
                found.append(resolve(texts, known, catalogue, suggests=False))
                break
    if len(found) < len(records):
        notice(
            f"{len(records) - len(found):,} of the {len(records):,} lines of {path} name no single item of the data."
        )
    return [item for items in found for item in items]


def filter_arguments(filters: Filters, known: Labels, catalogue: Any) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    known = known if catalogue is None else known.extended(catalogue.ids)[0]
    for name, texts, path in (("allow", filters.allow, filters.allow_file), ("deny", filters.deny, filters.deny_file)):
        listed = _listed(path, known, catalogue) if path else []
        if isinstance(listed, dict) and texts:
            raise LikewiseError(f"{path} has a list for each user, so --{name} cannot be added to it.")
        if texts or path:
            arguments[name] = listed if isinstance(listed, dict) else [*resolve(texts or [], known, catalogue), *listed]
    for column, value in assignments(filters.where, "--where"):
        where, number = arguments.setdefault("where", {}), r"(-?\d+(?:\.\d+)?)?"
        span = re.fullmatch(rf"{number}\.\.{number}", value)
        if isinstance(where.get(column), tuple) or (span and column in where):
            raise LikewiseError(f"--where gives {column!r} a range and another test. Give one.")
        where[column] = tuple(end and float(end) for end in span.groups()) if span else [*where.get(column, []), value]
    return arguments


def titled(ranking: Ranking, catalogue: Any, of_rows: bool = False) -> Any:
    """As an Arrow table, with a title after each column of items."""
    return (ranking if catalogue is None else ranking.with_titles(catalogue.titles_of, of_rows)).to_arrow()


def model_or_data(
    source: str, reading: Reading, items: Items, choice: Choice, resources: Resources, reads_more: bool
) -> tuple[Any, Any, Any]:
    """A saved model or else the data, and the items table."""
    catalogue = catalogue_from(items)
    if model := open_model(source, choice, *([] if reads_more else [reading])):
        model = recommender(model, catalogue)
        return model, None, model.catalogue
    return None, reading.read(source, resources.client), catalogue
