"""From flags to the library's values: data, models, items and filters."""

import re
from typing import Any

import likewise as lw
from likewise.cli.flags import Choice, Filters, Group, Items, Mixing, Reading, Repeating, Resources
from likewise.cli.output import say
from likewise.errors import LikewiseError, Option, joined

_TEST = re.compile(r"(.+?)(!=|<>|<=|>=|==|=<|=>|=|<|>)(.*)", re.DOTALL)
_SPELLINGS = {"<>": "!=", "==": "=", "=<": "<=", "=>": ">="}
_BOUND = r"\s*([-+]?\.?\d[\d.:TZe +-]*?)?\s*"  # a number, a date or nothing


def read(source: str, reading: Reading, resources: Resources | None = None) -> lw.Relation:
    resources = resources or Resources()
    return lw.read(source, threads=resources.threads, client=resources.client, **reading.arguments())


def read_like(source: str, schema: lw.Schema, reading: Reading) -> lw.Relation:
    return lw.read_like(source, schema, **reading.arguments())


def items_table(items: Items) -> lw.AttributeTable | None:
    return None if items.items is None else lw.read_items(items.items, items.item_id_col)


def rows(path: str, reading: Reading, resources: Resources) -> lw.Relation | str:
    """Return rows to compare. A .npy file stays a path, so that it is mapped rather than read."""
    return path if path.lower().endswith(".npy") and not reading.given() else read(path, reading, resources)


def saved_model(source: str, *groups: Group) -> lw.Model | lw.RatingPredictor | None:
    """Return what `saved` does, unless that is an index."""
    found = saved(source, *groups)
    if isinstance(found, lw.Index):
        raise LikewiseError(f"{source} is an index, which recommends nothing. It is for similar and serve.")
    return found


def saved(source: str, *groups: Group) -> lw.Model | lw.RatingPredictor | lw.Index | None:
    """Return the model or index at a path, or None if data is there. The groups are flags that only data can use."""
    if not lw.is_model_file(source):
        return None
    if given := [Option(name, bare=True) for group in groups for name in group.given()]:
        raise LikewiseError(t"{source} is a fitted model, so {joined(given)} cannot apply. Pass the data file instead.")
    return lw.load(source)


def learning(choice: Choice, repeating: Repeating) -> dict[str, Any]:
    """Return the keywords that say what a fit is for, so far as they were given."""
    arguments = repeating.arguments()
    if choice.task:
        arguments["task"] = choice.task
    if choice.users:
        arguments["users"] = lw.read_users(choice.users, choice.user_id_col)
    return arguments


def fitted(
    data: lw.Relation, table: lw.AttributeTable | None, choice: Choice, repeating: Repeating, resources: Resources
) -> lw.Model | lw.RatingPredictor:
    """Return the model that --model names, or else the one that `likewise.fit` chooses, fitted to the data."""
    if choice.estimator is not None and choice.effort:
        raise LikewiseError("--effort is for the automatic choice of a model. Leave out --model.")
    arguments = learning(choice, repeating)
    if isinstance(choice.estimator, lw.Model):
        return choice.estimator.fit(data, table, **arguments, **resources.given())
    if choice.estimator is not None and isinstance(choice.estimator, lw.RatingPredictor):
        if arguments:
            raise LikewiseError(t"A RatingPredictor makes no lists, so {Option(next(iter(arguments)))} cannot apply.")
        return choice.estimator.fit(data, **resources.given())
    arguments |= resources.given()
    if choice.effort:
        arguments["effort"] = choice.effort
    model = lw.fit(data, items=table, **arguments)
    say(f"Chose {model!r}.")
    return model


def recommender(model: lw.Model | lw.RatingPredictor, table: lw.AttributeTable | None = None) -> lw.Model:
    """Return a model that makes lists, with this items table if one is given."""
    if not isinstance(model, lw.Model):
        raise LikewiseError("A RatingPredictor predicts ratings and makes no lists. Fit another model for this.")
    return model if table is None else model.with_items(table)


def filter_arguments(filters: Filters, catalog: lw.Catalog, schema: lw.Schema | None = None) -> dict[str, Any]:
    """Return allow, deny and where as the library takes them, so far as they were given."""
    arguments: dict[str, Any] = {}
    for name, names, path in (("allow", filters.allow, filters.allow_file), ("deny", filters.deny, filters.deny_file)):
        if not names and not path:
            continue
        listed = lw.read_item_list(path, catalog, schema, to_allow=name == "allow" and not names) if path else []
        if isinstance(listed, dict) and names:
            raise LikewiseError(f"{path} has a list for each user, so --{name} cannot be added to it.")
        arguments[name] = [*catalog.find(names), *listed] if names else listed
    if filters.where:
        arguments["where"] = _conditions(filters.where)
    return arguments


def shared_filters(filters: Filters, catalog: lw.Catalog) -> dict[str, Any]:
    """Return `filter_arguments` for a search, which has no users."""
    arguments = filter_arguments(filters, catalog)
    if any(isinstance(arguments.get(name), dict) for name in ("allow", "deny")):
        raise LikewiseError("For similar items, --allow-file and --deny-file are plain lists of items.")
    return arguments


def merchandising(mixing: Mixing, catalog: lw.Catalog) -> dict[str, Any]:
    """Return boost and pin as the library takes them, so far as they were given."""
    arguments: dict[str, Any] = {"pin": catalog.find(mixing.pin)} if mixing.pin else {}
    for text in mixing.boost or ():
        target, _, number = text.rpartition("=")
        try:
            factor = float(number)
        except ValueError:
            raise LikewiseError(f"--boost takes ITEM=FACTOR or COLUMN=VALUE=FACTOR, not {text!r}.") from None
        boost = arguments.setdefault("boost", {})
        column, is_by_value, value = target.partition("=")
        if is_by_value and target not in catalog.items:
            boost.setdefault(column, {})[value] = factor
        else:
            boost[catalog.find([target])[0]] = factor
    return arguments


def _conditions(tests: list[str]) -> dict[str, object]:
    """Return tests such as year>=1990 by column and operator. Values of = or != on one column are choices."""
    conditions: dict[str, dict[str, Any]] = {}
    for test in tests:
        parts = _TEST.fullmatch(test)
        if parts is None:
            raise LikewiseError(f"--where takes a column, one of = != < <= > >=, and a value, not {test!r}.")
        column, operator, value = map(str.strip, parts.groups())
        operator = _SPELLINGS.get(operator, operator)
        condition = conditions.setdefault(column, {})
        span = re.fullmatch(rf"{_BOUND}\.\.{_BOUND}", value) if operator in ("=", "!=") else None
        is_choice = span is None and operator in ("=", "!=")
        if is_choice and isinstance(condition.setdefault(operator, []), list):
            condition[operator].append(value)
        elif operator in condition:
            raise LikewiseError(f"--where gives {column!r} two tests with {operator}. Give one.")
        else:
            condition[operator] = {"min": span[1], "max": span[2]} if span else value
    return dict(conditions)
