"""`likewise index`, and what `likewise similar` does with the file."""

from typing import Annotated, Any

import typer

import likewise as lw
from likewise.cli import inputs
from likewise.cli.flags import Filters, Items, Measuring, Reading, Resources, flag
from likewise.cli.output import check_file_output, say
from likewise.errors import LikewiseError, listing


def index(
    source: Annotated[str, typer.Argument(help="The rows, or a saved index to change.", metavar="ROWS")],
    *,
    output: Annotated[
        str, flag("The file to write. It may be the index that is changed.", "-o", "--output", metavar="FILE")
    ],
    recall: Annotated[float | None, flag("The share of true neighbors that its searches find. Default: all.")] = None,
    add: Annotated[str | None, flag("Rows to add to a saved index. A known id is replaced.", metavar="FILE")] = None,
    remove: Annotated[list[str] | None, flag("A row to remove from it; repeatable.", metavar="ID")] = None,
    text: Annotated[
        str | None, flag("Index this column's texts. The others become attributes.", metavar="COLUMN")
    ] = None,
    items: Items,
    measuring: Measuring,
    reading: Reading,
    resources: Resources,
) -> None:
    """Save rows as an index for similar and serve. --items gives their attributes, and a matrix's ids in order."""
    is_saved = lw.is_model_file(source)
    check_file_output(output, None if is_saved else source, add, items.items)
    path = add if is_saved else source
    rows: Any = None
    named: dict[str, Any] = {}
    if path and text:
        table = lw.read_items(path, items.item_id_col)
        if text not in table.frame or items.items:
            raise LikewiseError(f"--text takes one of {listing(table.frame.columns.tolist())}, and no --items.")
        rows = table.frame[text].fillna("").astype(str).tolist()
        named = {"attributes": table, "ids": table.ids}
    elif path:
        rows = inputs.rows(path, reading, resources)
    if items.items:
        is_matrix = str(path).lower().endswith((".npy", ".npz", ".mtx", ".mtx.gz"))
        table = lw.read_items(items.items, items.item_id_col, in_order=is_matrix)
        named = {"attributes": table, "ids": table.ids if is_matrix else None}
    if is_saved:
        if measuring.given() or recall is not None:
            raise LikewiseError("A saved index keeps its measure and its recall. To change them, pass the rows.")
        if not (add or remove) or (named and not add):
            raise LikewiseError(
                f"{source} is an index already. Change it with --add or --remove; --items goes with --add."
            )
        made = lw.Index.load(source)
        if remove:
            made.remove(made.ids.typed(remove))
        if rows:
            made.add(rows, **named)
    elif add or remove:
        raise LikewiseError(f"--add and --remove change a saved index, and {source} is not one.")
    else:
        if isinstance(rows, lw.Relation) and not reading.given():
            _refuse_texts(rows, source)
        options = measuring.given() | resources.given()
        made = lw.Index(rows or source, **named, recall=recall, **options)
    made.save(output)
    say(f"Saved {output}, with {len(made):,} rows.")


def _refuse_texts(rows: lw.Relation, source: str) -> None:
    """Raise if a table of ids and texts has been read as a log, in which hardly any row would have a neighbor."""
    count, width = rows.shape
    if rows.columns.is_text and 1 < count < 1.25 * width and rows.matrix.nnz == count:
        raise LikewiseError(
            f"In {source}, each row has one text, such as {rows.columns[0]!r}, and few share theirs. To index those "
            "texts, pass --text COLUMN. If it is a log, name its --user-col and --item-col."
        )


def search(
    saved: lw.Index,
    queries: lw.Relation | str | list[str] | None,
    names: list[str] | None,
    filters: Filters,
    arguments: dict[str, Any],
) -> lw.Ranking:
    """Return the neighbors of some queries, of the index's rows that are named, or of all its rows."""
    if names and queries is not None:
        raise LikewiseError("Pass a file of queries or --like, not both.")
    catalog = lw.Catalog(saved.ids, saved.attributes)
    arguments = arguments | inputs.shared_filters(filters, catalog)
    ranking = saved.neighbors(queries, rows=catalog.find(names) if names else None, **arguments)
    is_titled = saved.attributes is not None and saved.attributes.names_titles
    return ranking.with_titles(catalog.names_of, of_rows=queries is None) if is_titled else ranking
