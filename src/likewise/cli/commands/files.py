"""The commands that make and describe files: `fit`, `inspect` and `convert`."""

from typing import Annotated, Any

import typer

import likewise as lw
from likewise.checks import one_of
from likewise.cli import inputs
from likewise.cli.flags import (
    Choice,
    Data,
    Items,
    Output,
    Reading,
    Repeating,
    Resources,
    Source,
    flag,
)
from likewise.cli.output import check_file_output, check_table_output, emit, printable, say
from likewise.errors import LikewiseError


def fit(
    sources: Annotated[
        list[str], typer.Argument(help="Data files, and perhaps a live service's database.", metavar="FILE...")
    ],
    *,
    output: Annotated[str, flag("The model file to write.", "-o", "--output", metavar="FILE")],
    same_as: Annotated[
        str | None, flag("A saved model, whose schema, parameters and tables the new one is to have.", metavar="FILE")
    ] = None,
    items: Items,
    choice: Choice,
    repeating: Repeating,
    reading: Reading,
    resources: Resources,
) -> None:
    """Fit a model and save it."""
    check_file_output(output, *sources, items.items, choice.users)
    if same_as and (choice.model or choice.effort):
        raise LikewiseError("--same-as names the model already. Leave out --model and --effort.")
    earlier = lw.Model.load(same_as) if same_as else None
    if earlier is None and len(sources) == 1:
        data = inputs.read(sources[0], reading, resources)
    else:
        data = lw.read_all(sources, None if earlier is None else earlier.schema, **reading.arguments())
    table = inputs.items_table(items)
    if earlier is None:
        inputs.fitted(data, table, choice, repeating, resources).save(output)
    else:
        earlier.refit(data, table, **inputs.learning(choice, repeating), **resources.given()).save(output)
    say(f"Saved {output}.")


def inspect(source: Source, *, reading: Reading) -> None:
    """Say how a file is read, or what a saved model holds."""
    subject: Any = inputs.saved(source, reading)
    if subject is None:
        subject = inputs.read(source, reading)
    print(printable(subject.summary))
    leaderboard = getattr(subject, "leaderboard", None)
    if leaderboard is not None:
        print("\n" + leaderboard.to_string(index=False, float_format="{:.4f}".format))


def convert(
    source: Data,
    destination: Annotated[str | None, typer.Argument(help="The same as -o.", metavar="[OUTPUT]")] = None,
    *,
    to: Annotated[str, flag("edges or wide. Default: edges.")] = "edges",
    transpose: Annotated[bool, flag("Swap rows and columns.", "--transpose")] = False,
    normalize: Annotated[bool, flag("Give each row unit length.", "--normalize")] = False,
    output: Output = None,
    reading: Reading,
) -> None:
    """Write a file's relation as an edge list or a wide table, in any format."""
    one_of("to", to, ("edges", "wide"))
    output = output or destination
    check_table_output(output, source)
    relation = inputs.read(source, reading)
    if transpose:
        relation = relation.T
    if normalize:
        relation = relation.normalize()
    emit([relation.to_arrow(to)], output)
