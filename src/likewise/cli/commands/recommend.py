"""`likewise recommend`."""

from typing import Annotated

import likewise as lw
from likewise import writing
from likewise.checks import whole_number
from likewise.cli import inputs
from likewise.cli.flags import (
    Choice,
    Filters,
    Items,
    Likes,
    Mixing,
    Output,
    Reading,
    Repeating,
    Resources,
    Source,
    Users,
    assignments,
    flag,
)
from likewise.cli.output import check_table_output, emit, file_named
from likewise.errors import LikewiseError, listing, notice
from likewise.options import HELP


def recommend(
    source: Source,
    *,
    user: Users = None,
    like: Likes = None,
    history: Annotated[str | None, flag("A log of newcomers, or of fresh events for --user.", metavar="FILE")] = None,
    attributes: Annotated[list[str] | None, flag(f"{HELP['attributes']} Repeatable.", metavar="COLUMN=VALUE")] = None,
    k: Annotated[int | None, flag("How many items each; 10 by default.", "-k")] = None,
    explain: Annotated[bool, flag("Say what each pick is mostly owed to.", "--explain")] = False,
    output: Output = None,
    items: Items,
    choice: Choice,
    repeating: Repeating,
    filters: Filters,
    mixing: Mixing,
    reading: Reading,
    resources: Resources,
) -> None:
    """Recommend items: for a user, for someone who likes some items, or for everyone."""
    arguments = mixing.arguments() | repeating.arguments() | resources.given()
    if k is not None:
        arguments["k"] = whole_number("k", k)
    if attributes:
        arguments["attributes"] = dict(assignments(attributes, "--attributes"))
    path = file_named(output)
    folder = path if path and resources.client and writing.names_parts(path) else None
    sources = (source, items.items, choice.users, history, filters.allow_file, filters.deny_file)
    check_table_output(output, *sources, other_formats=("",) if folder else ())
    if folder and explain:
        raise LikewiseError("On a cluster, --explain needs one file as its output, such as a .csv.")
    if like and history:
        raise LikewiseError("Pass --like or --history, not both.")

    table = inputs.items_table(items)
    saved = inputs.saved_model(source, choice) if history else inputs.saved_model(source, choice, reading)
    subject = inputs.read(source, reading, resources) if saved is None else inputs.recommender(saved, table)
    # Names are looked up before any fit, so that a slip costs no wait.
    catalog = subject.catalog if isinstance(subject, lw.Model) else lw.Catalog(subject.columns, table).completed()
    arguments |= inputs.filter_arguments(filters, catalog, subject.schema) | inputs.merchandising(mixing, catalog)
    arguments["titles"] = catalog.attributes is not None
    if like or history:
        arguments["history"] = inputs.read_like(history, subject.schema, reading) if history else catalog.find(like)

    model = (
        subject
        if isinstance(subject, lw.Model)
        else inputs.recommender(inputs.fitted(subject, table, choice, repeating, resources))
    )
    if user:
        arguments["users"] = _user_ids(user, model.users)
    if folder:
        model.recommend(out=folder, **arguments)
        return
    rankings = model.recommend_batches(**arguments)
    if explain:
        rankings = (model.explained(ranking, resources.threads) for ranking in rankings)
    emit((ranking.to_arrow() for ranking in rankings), output)


def _user_ids(texts: list[str], users: lw.Labels) -> list[object]:
    """Return the ids in the data's own type. A stranger's stays as it was typed."""
    places = users.find(texts).tolist()
    if strangers := [text for text, at in zip(texts, places, strict=True) if at < 0]:
        notice(f"The data has no user {listing(strangers)}.")
    return [text if at < 0 else users[at] for text, at in zip(texts, places, strict=True)]
