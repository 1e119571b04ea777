"""The commands that judge a model: `evaluate`, `compare` and `report`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer
lazy import pyarrow as pa

import likewise as lw
from likewise import writing
from likewise.checks import optional_import, whole_number
from likewise.cli import inputs
from likewise.cli.flags import (
    Choice,
    Data,
    Group,
    Items,
    Output,
    Reading,
    Repeating,
    Resources,
    Source,
    flag,
)
from likewise.cli.output import check_file_output, check_table_output, emit, say
from likewise.errors import LikewiseError
lazy from likewise.report import page


@dataclass
class Testing(Group):
    test: Annotated[str | None, flag("The share to hold out (0.2), or a test file.", metavar="SHARE|FILE")] = None
    by: Annotated[str | None, flag("auto (default), time, latest, last, random or users.")] = None
    split_seed: Annotated[int | None, flag("Seeds a random split.")] = None
    k: Annotated[int | None, flag("The length of the lists; 20 by default.", "-k")] = None
    in_sample: Annotated[bool | None, flag("Judge on events that the model has trained on.", "--in-sample")] = None

    @property
    def file(self) -> str | None:
        """The test file, or None if a share is to be held out."""
        return None if self.test is None or self.test.replace(".", "", 1).isdecimal() else self.test

    def arguments(self) -> dict[str, Any]:
        """Return the keywords for `likewise.evaluate`."""
        if self.k is not None:
            whole_number("k", self.k)
        return {name: value for name, value in self.given().items() if name in ("k", "in_sample")}

    def parts(self, data: lw.Relation, reading: Reading, choice: Choice) -> tuple[lw.Relation, lw.Relation]:
        """Return the training part and the test part."""
        if self.file:
            return data, inputs.read_like(self.file, data.schema, reading)
        share = None if self.test is None else float(self.test)
        task: Any = choice.task or getattr(choice.estimator, "default_task", None)
        return lw.split(data, self.by or "auto", share, self.split_seed or 0, task=task)


def evaluate(
    source: Source,
    *,
    lists: Annotated[
        str | None, flag("Judge these lists (user, item, rank), made from FILE by any tool.", metavar="FILE")
    ] = None,
    output: Output = None,
    testing: Testing,
    choice: Choice,
    repeating: Repeating,
    reading: Reading,
    resources: Resources,
) -> None:
    """Measure a model on held-out data, beside best sellers."""
    check_table_output(output, source, testing.file, lists, choice.users)
    arguments: dict[str, Any] = testing.arguments() | repeating.arguments() | {"task": choice.task}
    saved = inputs.saved_model(source, replace(choice, task=None))
    if (saved or lists) and not testing.file:
        raise LikewiseError("A saved model or finished lists have seen their data. Name a test file with --test.")
    subject: str | lw.Model | lw.RatingPredictor
    if saved and testing.file:
        subject = lists or saved
        test = inputs.read_like(testing.file, saved.schema, reading)
    else:
        train, test = testing.parts(inputs.read(source, reading), reading, choice)
        subject = lists or inputs.fitted(train, None, choice, repeating, resources)
        arguments |= {"train": train} if lists else {}
    if isinstance(subject, lw.Model):
        comparison = lw.against_baseline(subject, test, **arguments, **resources.given())
        say(f"{comparison.headline} {comparison.reasoning}")
        figures = comparison.to_pandas()
    else:
        figures = lw.evaluate(subject, test, **arguments).to_pandas()
    emit([pa.Table.from_pandas(figures)], output)


def compare(
    old: Annotated[str, typer.Argument(help="The saved model that is in use.", metavar="OLD")],
    new: Annotated[str, typer.Argument(help="The one that is to replace it.", metavar="NEW")],
    *,
    test: Annotated[str, flag("Later events, which neither model has been fitted to.", metavar="FILE")],
    k: Annotated[int, flag("The length of the lists; 20 by default.", "-k")] = 20,
    output: Output = None,
    reading: Reading,
    resources: Resources,
) -> None:
    """Judge two saved models on the same later events. Exit with 1 if the second is surely worse."""
    check_table_output(output, old, new, test)
    models = [lw.Model.load(path) for path in (old, new)]
    events = inputs.read_like(test, models[0].schema, reading)
    table = lw.compare(models, events, refit=False, k=k, **resources.given())
    emit([pa.Table.from_pandas(table)], output)
    before, after = table.itertuples()
    verdict = "is worse than" if after.worse else "is better than" if after.lift_low > 0 else "cannot be told from"
    say(
        f"{new} {verdict} {old}: NDCG is {after.ndcg:.4f} against {before.ndcg:.4f}, over {after.users:,} users. "
        f"The gain lies between {after.lift_low:.4f} and {after.lift_high:.4f} with 95% confidence."
    )
    if after.worse:
        raise typer.Exit(1)


def report(
    source: Data,
    *,
    output: Annotated[
        str, flag("The page to write; report.html by default.", "-o", "--output", metavar="FILE")
    ] = "report.html",
    items: Items,
    testing: Testing,
    choice: Choice,
    repeating: Repeating,
    reading: Reading,
    resources: Resources,
) -> None:
    """Write one HTML page: the data, the verdict, pictures and sample lists."""
    for module in ("matplotlib", "jinja2"):
        optional_import(module, 'pip install ".[plot]"')
    check_file_output(output, source, items.items, choice.users, testing.file)
    arguments = testing.arguments()
    if lw.is_model_file(source):
        raise LikewiseError("A report splits data and fits on part of it. Pass the data file, not a model.")
    data = inputs.read(source, reading)
    train, test = testing.parts(data, reading, choice)
    model = inputs.recommender(inputs.fitted(train, inputs.items_table(items), choice, repeating, resources))
    comparison = lw.against_baseline(model, test, **arguments, **resources.given())
    with writing.replacing(output) as file:
        file.write(page(data, train, model, comparison).encode())
    say(f"{comparison.headline} Wrote {output}.")
