"""The commands."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

import typer

import likewise as lw
from likewise.checks import one_of, whole_number
from likewise.cli import evidence, serving
from likewise.cli.options import (
    Choice,
    Data,
    Filters,
    Items,
    Measuring,
    Mixing,
    Output,
    Reading,
    Resources,
    Source,
    assignments,
    expanded,
    flag,
    model_class,
    stated,
)
from likewise.cli.output import check_output, emit, printable, say
from likewise.errors import LikewiseError, listing, notice

Users = Annotated[list[str] | None, flag("For this user; repeatable.", metavar="ID")]
Likes = Annotated[list[str] | None, flag("An item's id, or with --items its title; repeatable.", metavar="ITEM")]


def recommend(
    source: Source,
    *,
    user: Users = None,
    like: Likes = None,
    history: Annotated[str | None, flag("A log of newcomers, or of fresh events for --user.", metavar="FILE")] = None,
    k: Annotated[int, flag("How many items each; 10 by default.", "-k")] = 10,
    explain: Annotated[bool, flag("Say what each pick is mostly owed to.", "--explain")] = False,
    output: Output = None,
    items: Items,
    choice: Choice,
    settings: Any,
    filters: Filters,
    mixing: Mixing,
    reading: Reading,
    resources: Resources,
) -> None:
    """Recommend items: for a user, for someone who likes some items, or for everyone."""
    from likewise.cli import steps
    from likewise.models.explaining import in_words
    from likewise.models.naming import resolve
    from likewise.runtime.context import open_context
    from likewise.writing.files import names_parts

    whole_number("-k", k)
    is_folder = bool(resources.client and output and output != "-" and names_parts(output))
    inputs = (source, items.items, history, filters.allow_file, filters.deny_file)
    check_output(output, *inputs, formats=("",) if is_folder else None)
    if is_folder and explain:
        raise LikewiseError("On a cluster, --explain needs one file as its output, such as a .csv.")
    if like and history:
        raise LikewiseError("Pass --like or --history, not both.")
    model, data, catalogue = steps.model_or_data(source, reading, items, choice, resources, reads_more=bool(history))
    users, known = (model.users, model.items) if model else (data.rows, data.columns)
    known = known if catalogue is None else known.extended(catalogue.ids)[0]
    if strangers := [each for each in user or () if each not in users]:
        notice(f"The data has no user {listing(strangers)}.")
    liked = resolve(like, known, catalogue) if like else None
    rules = steps.filter_arguments(filters, known, catalogue) | stated(mixing)
    if mixing.max_per:
        rules["max_per"] = {
            name: int(cap) if cap.isdigit() else cap for name, cap in assignments(mixing.max_per, "--max-per")
        }
    model = model or steps.recommender(steps.fitted(data, catalogue, choice, settings, resources))
    who = user and [users[users.index(each)] if each in users else each for each in user]

    def dressed(ranking: Any) -> Any:
        table = steps.titled(ranking, catalogue)
        return table.append_column("because", in_words(model, ranking, resources.threads)) if explain else table

    with open_context(**asdict(resources), label="Recommending") as run:
        batch = model.batch(who or None, reading.read(history) if history else liked)
        request = model.request(batch, k, **rules)
        if is_folder:
            request.write(batch, output, run, partial(steps.titled, catalogue=catalogue))
        else:
            emit(map(dressed, request.rankings(batch, run)), output)


def similar(
    source: Source,
    other: Annotated[
        str | None, typer.Argument(help="A second file, to compare the first with.", metavar="[OTHER]")
    ] = None,
    *,
    by: Annotated[
        str | None, flag("Compare rows (users) or columns (items). Default: rows; with --like or --items, columns.")
    ] = None,
    user: Users = None,
    like: Likes = None,
    k: Annotated[int | None, flag("How many neighbours each; 10 unless there is a threshold.", "-k")] = None,
    threshold: Annotated[float | None, flag("The least score, or the greatest distance.")] = None,
    full: Annotated[bool, flag("The whole matrix, which -o can also write as .npy.", "--full", "--matrix")] = False,
    overlap: Annotated[bool, flag("Add the number of columns behind each score.", "--overlap")] = False,
    pvalues: Annotated[bool, flag("Add each correlation's p-value.", "--pvalues")] = False,
    output: Output = None,
    items: Items,
    measuring: Measuring,
    filters: Filters,
    reading: Reading,
    resources: Resources,
) -> None:
    """Find the nearest rows or columns, within one file or between two."""
    from likewise.cli import comparing, steps

    one_of("--by", by, (None, "rows", "columns", "users", "items"))
    check_output(output, source, other, items.items, formats=(".npy",) if full else None)
    if full and (k is not None or threshold is not None or overlap or pvalues):
        raise LikewiseError("--full gives every score, so -k, --threshold, --overlap and --pvalues cannot apply.")
    model = steps.open_model(source, reading, measuring)
    of_items = by in ("columns", "items") if by else not user and bool(like or items.items or model)
    if user if of_items else like:
        raise LikewiseError(
            "--like picks among items (columns), and --user among users (rows). Pass one that fits --by."
        )
    question = comparing.Question(of_items, like if of_items else user, k, threshold, full, overlap, pvalues, output)
    if model is None:
        comparing.in_data(source, other, question, steps.catalogue_from(items), measuring, filters, reading, resources)
    elif other or full or overlap or pvalues or threshold is not None:
        raise LikewiseError("A saved model lists its top -k neighbours only. For more, pass the data file.")
    else:
        comparing.in_model(steps.recommender(model, steps.catalogue_from(items)), question, filters, resources)


def fit(
    source: Data,
    *,
    output: Annotated[str, flag("The model file to write.", "-o", "--output", metavar="FILE")],
    items: Items,
    choice: Choice,
    settings: Any,
    reading: Reading,
    resources: Resources,
) -> None:
    """Fit a model and save it."""
    from likewise.cli import steps

    check_output(output, source, items.items, formats=())
    data = reading.read(source, resources.client)
    steps.fitted(data, steps.catalogue_from(items), choice, settings, resources).save(output)
    say(f"Saved {output}.")


def inspect(source: Source, *, reading: Reading) -> None:
    """Say how a file is read, or what a saved model holds."""
    from likewise.cli import steps

    subject = steps.open_model(source, reading) or reading.read(source)
    print(printable(subject.summary))
    if (leaderboard := getattr(subject, "leaderboard", None)) is not None:
        print("\n" + leaderboard.to_string(index=False, float_format="{:.4f}".format))


def convert(
    source: Data,
    destination: Annotated[str | None, typer.Argument(help="The same as -o.", metavar="[OUTPUT]")] = None,
    *,
    to: Annotated[str | None, flag("edges or wide. Default: edges.")] = None,
    transpose: Annotated[bool, flag("Swap rows and columns.", "--transpose")] = False,
    normalize: Annotated[bool, flag("Give each row unit length.", "--normalize")] = False,
    output: Output = None,
    reading: Reading,
) -> None:
    """Write a file's relation as an edge list or a wide table, in any format."""
    one_of("--to", to, (None, "edges", "wide"))
    check_output(output := output or destination, source)
    relation = reading.read(source)
    relation = relation.T if transpose else relation
    emit([(relation.normalize() if normalize else relation).to_arrow(to or "edges")], output)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"likewise {lw.__version__}")
        raise typer.Exit


def build(arguments: Sequence[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

    @app.callback()
    def likewise(
        version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
    ) -> None:
        """Which rows are alike, and what should this row get next?"""

    kind = model_class(arguments)
    for command in (recommend, similar, fit, evidence.evaluate, evidence.report, inspect, convert, serving.serve):
        app.command()(expanded(command, kind))
    return app
