"""`likewise correlate` and `likewise pca`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import typer
lazy import pyarrow as pa

import likewise as lw
from likewise.cli import inputs
from likewise.cli.flags import (
    Data,
    Decimal,
    Delimiter,
    Encoding,
    Group,
    Header,
    HeaderLines,
    LocalResources,
    Missing,
    Output,
    Reading,
    Resources,
    Sheet,
    Skip,
    flag,
)
from likewise.cli.output import check_table_output, emit, say


@dataclass
class Variables(Group):
    columns: Annotated[str | None, flag("The columns to take from the first file.", metavar="A,B,...")] = None
    layout: Annotated[str | None, flag("wide (default), or edges for a long table of measurements.")] = None
    missing: Missing = None
    header: Header = None
    header_lines: HeaderLines = None
    skip: Skip = None
    delimiter: Delimiter = None
    encoding: Encoding = None
    decimal: Decimal = None
    sheet: Sheet = None

    def rows(self, path: str, resources: LocalResources) -> lw.Relation | str:
        """Return the table in a file."""
        usual: dict[str, Any] = {} if path.lower().endswith(".npy") else {"layout": "wide"}
        return inputs.rows(path, Reading(**usual | self.given()), Resources(threads=resources.threads))


@dataclass
class Screening(Group):
    measure: Annotated[str | None, flag("pearson (default), spearman or kendall.")] = None
    threshold: Annotated[float | None, flag("The least size of a correlation, whatever its sign.")] = None
    fdr: Annotated[float | None, flag("The highest q: the share of false discoveries to accept.")] = None
    k: Annotated[int | None, flag("The most pairs to list.", "-k")] = None
    min_overlap: Annotated[int | None, flag("The fewest rows on which a pair is tested. Default: 3.")] = None
    by: Annotated[str | None, flag("rows, if the variables are the rows.")] = None


def correlate(
    source: Data,
    other: Annotated[
        str | None, typer.Argument(help="A second table, joined on row labels.", metavar="[OTHER]")
    ] = None,
    *,
    output: Output = None,
    screening: Screening,
    reading: Variables,
    resources: LocalResources,
) -> None:
    """List pairs of columns by the strength of their correlation, with p-values and q-values."""
    check_table_output(output, source, other)
    second = other and replace(reading, columns=None).rows(other, resources)
    pairs = lw.correlate(reading.rows(source, resources), second, **screening.given(), **resources.given())
    emit([pa.Table.from_pandas(pairs, preserve_index=False)], output)


def pca(
    source: Data,
    *,
    rank: Annotated[int, flag("How many components. Default: 2.")] = 2,
    standardize: Annotated[bool, flag("Put the columns on one scale first.", "--standardize")] = False,
    center: Annotated[bool, flag("With --no-center it is a plain SVD.", "--center/--no-center")] = True,
    loadings: Annotated[bool, flag("Give the columns' weights, not the rows' scores.", "--loadings")] = False,
    output: Output = None,
    reading: Variables,
    resources: LocalResources,
) -> None:
    """Give each row's scores on the principal components."""
    check_table_output(output, source)
    rows = reading.rows(source, resources)
    low = lw.svd(rows, rank, center=center, standardize=standardize, **resources.given())
    values, labels = (low.Vt.T, low.columns) if loadings else (low.U * low.s, low.rows)
    columns = {f"PC{number}": column for number, column in enumerate(values.T, 1)}
    emit([pa.table({"id": (labels or lw.Labels(range(len(values)))).arrow} | columns)], output)
    say(f"The components explain {', '.join(f'{share:.1%}' for share in low.explained)}.")
