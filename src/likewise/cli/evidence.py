"""The commands that judge a model."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import likewise as lw
from likewise.checks import whole_number
from likewise.cli.options import Choice, Data, Items, Output, Reading, Resources, Source, flag
from likewise.cli.output import check_output, emit, say
from likewise.errors import LikewiseError


@dataclass
class Testing:
    test: Annotated[str, flag("The share to hold out (0.2), or a test file.", metavar="SHARE|FILE")] = "0.2"
    by: Annotated[str | None, flag("time, latest, random or users. Default: time, where there are times.")] = None
    split_seed: Annotated[int, flag("Seeds a random split.")] = 0
    k: Annotated[int, flag("The length of the lists; 20 by default.", "-k")] = 20
    repeats: Annotated[bool, flag("Judge buying again too, not only discovery.", "--repeats")] = False

    def share(self) -> float | None:
        whole_number("-k", self.k)
        return float(self.test) if self.test.replace(".", "", 1).isdecimal() else None

    def parts(self, data: Any, reading: Reading) -> tuple[Any, Any]:
        from likewise.evaluation.verdict import fair_split

        share = self.share()
        return (data, reading.read(self.test)) if share is None else fair_split(data, self.by, share, self.split_seed)


def evaluate(
    source: Source,
    *,
    lists: Annotated[
        str | None, flag("Judge these lists (user, item, rank), made from FILE by any tool.", metavar="FILE")
    ] = None,
    output: Output = None,
    testing: Testing,
    choice: Choice,
    settings: Any,
    reading: Reading,
    resources: Resources,
) -> None:
    """Measure a model on held-out data, beside best sellers."""
    import pyarrow as pa

    from likewise.cli import steps
    from likewise.evaluation.verdict import Verdict

    check_output(output, source, testing.test, lists)
    model = steps.open_model(source, choice)
    if (model or lists) and testing.share() is not None:
        raise LikewiseError("A saved model or finished lists have seen their data. Name a test file with --test.")
    train, test = (None, reading.read(testing.test)) if model else testing.parts(reading.read(source), reading)
    subject = lists or model or steps.fitted(train, None, choice, settings, resources)
    if isinstance(subject, lw.Model):
        verdict = Verdict.of(subject, test, testing.k, testing.repeats, **asdict(resources))
        say(f"{verdict.headline} {verdict.reasoning}")
        table = verdict.table()
    else:
        table = lw.evaluate(subject, test, testing.k, train=train, repeats=testing.repeats).to_pandas()
    emit([pa.Table.from_pandas(table)], output)


def report(
    source: Data,
    *,
    output: Annotated[
        str, flag("The page to write; report.html by default.", "-o", "--output", metavar="FILE")
    ] = "report.html",
    items: Items,
    testing: Testing,
    choice: Choice,
    settings: Any,
    reading: Reading,
    resources: Resources,
) -> None:
    """Write one HTML page: the data, the verdict, pictures and sample lists."""
    from likewise.cli import steps
    from likewise.evaluation.verdict import Verdict
    from likewise.report import page
    from likewise.writing.files import replacing

    check_output(output, source, items.items, testing.test, formats=())
    if steps.open_model(source):
        raise LikewiseError("A report splits data and fits on part of it. Pass the data file, not a model.")
    data, catalogue = reading.read(source), steps.catalogue_from(items)
    train, test = testing.parts(data, reading)
    model = steps.recommender(steps.fitted(train, catalogue, choice, settings, resources))
    verdict = Verdict.of(model, test, testing.k, testing.repeats, **asdict(resources))
    with replacing(output) as file:
        file.write(page(data, train, verdict).encode())
    say(f"{verdict.headline} Wrote {output}.")
