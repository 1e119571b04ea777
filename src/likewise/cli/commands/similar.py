"""`likewise similar`."""

from dataclasses import dataclass
from typing import Annotated

import typer

import likewise as lw
from likewise.checks import one_of
from likewise.cli import inputs
from likewise.cli.commands.index import search
from likewise.cli.flags import (
    Filters,
    Group,
    Items,
    Likes,
    Measuring,
    Mixing,
    Output,
    Reading,
    Resources,
    Source,
    Users,
    flag,
)
from likewise.cli.output import check_table_output, emit, file_named
from likewise.errors import LikewiseError


@dataclass
class Listing(Group):
    k: Annotated[int | None, flag("How many neighbors each; 10 unless there is a threshold.", "-k")] = None
    threshold: Annotated[float | None, flag("The least score, or the greatest distance.")] = None
    recall: Annotated[float | None, flag("The share of true neighbors to find, such as 0.95, if that is faster.")] = (
        None
    )
    overlap: Annotated[bool | None, flag("Add the number of columns behind each score.", "--overlap")] = None
    pvalues: Annotated[bool | None, flag("Add each correlation's p-value.", "--pvalues")] = None


def similar(
    source: Source,
    other: Annotated[
        str | None,
        typer.Argument(
            help="A second file, to compare the first with. For a saved index, the queries.", metavar="[OTHER]"
        ),
    ] = None,
    *,
    by: Annotated[
        str | None, flag("Compare rows (users) or columns (items). Default: rows; with --like or --items, columns.")
    ] = None,
    user: Users = None,
    like: Likes = None,
    text: Annotated[list[str] | None, flag("A text to look up in a saved index of texts; repeatable.")] = None,
    full: Annotated[bool, flag("The whole matrix, which -o can also write as .npy.", "--full", "--matrix")] = False,
    together: Annotated[bool, flag("One list for all the --like items, as for a cart.", "--together")] = False,
    output: Output = None,
    lists: Listing,
    items: Items,
    measuring: Measuring,
    filters: Filters,
    mixing: Mixing,
    reading: Reading,
    resources: Resources,
) -> None:
    """Find the nearest rows or columns, within one file or between two."""
    one_of("by", by, (None, "rows", "columns", "users", "items"))
    sources = (source, other, items.items, filters.allow_file, filters.deny_file)
    check_table_output(output, *sources, other_formats=(".npy",) if full else ())
    if full and lists.given():
        raise LikewiseError(
            "--full gives every score, so -k, --threshold, --recall, --overlap and --pvalues cannot apply."
        )
    saved = inputs.saved(source, measuring, *([] if other else [reading]))
    if isinstance(saved, lw.Index):
        if full or by or together or mixing.given() or items.items:
            raise LikewiseError("An index lists its own nearest rows: --full, --by, --items and mixing cannot apply.")
        if text and other:
            raise LikewiseError("Pass a file of queries or --text, not both.")
        queries = inputs.rows(other, reading, resources) if other else text
        emit([search(saved, queries, like or user, filters, lists.given() | resources.given()).to_arrow()], output)
        return
    if text:
        raise LikewiseError(
            f"--text searches a saved index, and {source} is not one. Make one with likewise index FILE --text COLUMN."
        )
    of_items = by in ("columns", "items") if by else not user and bool(like or items.items or saved)
    if (of_items and user) or (like and not of_items):
        raise LikewiseError(
            "--like picks among items (columns), and --user among users (rows). Pass one that fits --by."
        )
    if filters.given() and (full or not of_items):
        raise LikewiseError("--allow, --deny and --where filter lists of items, not users or a whole matrix.")
    if (together or mixing.given()) and not (saved and of_items):
        raise LikewiseError("--together, --boost, --max-per and their kin shape a saved model's similar items.")
    table = inputs.items_table(items) if of_items else None
    arguments = lists.given() | resources.given()

    if saved is not None:
        if other or full or lists.given().keys() - {"k"}:
            raise LikewiseError("A saved model lists its top -k neighbors only. For more, pass the data file.")
        model = inputs.recommender(saved, table)
        if of_items:
            arguments |= inputs.filter_arguments(filters, model.catalog, model.schema)
            arguments |= mixing.arguments() | inputs.merchandising(mixing, model.catalog) | {"together": together}
            ranking = model.similar_items(model.find_items(like) if like else None, **arguments)
            emit([_titled(ranking, model.catalog).to_arrow()], output)
        else:
            emit([model.similar_users(user, **arguments).to_arrow()], output)
        return

    names_items = bool(like or table or filters.given())
    read = inputs.read if names_items else inputs.rows
    A, B = (path and read(path, reading, resources) for path in (source, other))
    assert A is not None
    arguments |= measuring.given() | {"by": "columns" if of_items else "rows", "rows": user}
    catalog = lw.Catalog(lw.Labels([]))
    targets = A if B is None else B
    if names_items and isinstance(A, lw.Relation) and isinstance(targets, lw.Relation):
        catalog = lw.Catalog(targets.columns, table).completed()
        arguments["rows"] = lw.Catalog(A.columns, table).find(like) if like else None
        arguments |= _id_filters(filters, catalog, targets.columns)
    if not full:
        emit((_titled(ranking, catalog).to_arrow() for ranking in lw.neighbor_batches(A, B, **arguments)), output)
    elif path := file_named(output):
        lw.similarity(A, B, out=path, **arguments)
    else:
        emit(lw.similarity_batches(A, B, **arguments), output)


def _titled(ranking: lw.Ranking, catalog: lw.Catalog) -> lw.Ranking:
    return ranking if catalog.attributes is None else ranking.with_titles(catalog.names_of, of_rows=True)


def _id_filters(filters: Filters, catalog: lw.Catalog, items: lw.Labels) -> dict[str, object]:
    """Return allow and deny as plain ids, with the data's items that meet --where among them."""
    arguments = inputs.shared_filters(filters, catalog)
    if "where" in arguments:
        matching = lw.Catalog(items, catalog.attributes).matching(arguments.pop("where"))
        arguments["allow"] = [item for item in arguments.get("allow", matching) if item in matching]
    return arguments
