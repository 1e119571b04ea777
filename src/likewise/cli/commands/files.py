"""The commands that make and describe files: `fit`, `inspect` and `convert`."""

from typing import Annotated

import typer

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


def fit(
    source: Data,
    *,
    output: Annotated[str, flag("The model file to write.", "-o", "--output", metavar="FILE")],
    items: Items,
    choice: Choice,
    repeating: Repeating,
    reading: Reading,
    resources: Resources,
) -> None:
    """Fit a model and save it."""
    check_file_output(output, source, items.items, choice.users)
    data = inputs.read(source, reading, resources)
    inputs.fitted(data, inputs.items_table(items), choice, repeating, resources).save(output)
    say(f"Saved {output}.")


def inspect(source: Source, *, reading: Reading) -> None:
    """Say how a file is read, or what a saved model holds."""
    subject = inputs.saved_model(source, reading) or inputs.read(source, reading)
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
