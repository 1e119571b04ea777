"""Pictures of a matrix and of its low-rank approximations."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.image import AxesImage
lazy from scipy.cluster import hierarchy
lazy from scipy.spatial.distance import pdist

import likewise as lw
from likewise.aliases import Array, MatrixLike
from likewise.checks import boolean
from likewise.errors import LikewiseError
from likewise.plots.canvas import BLUE, GRAY, ORANGE, Picture, canvas, shortened

MOST_CELLS = 400  # along a side
MOST_SHOWN = 60  # rows and columns of an approximation


def _block_means(values: Array) -> Array:
    """Return a matrix of at most `MOST_CELLS` a side. It draws quickly, and no stripe is an accident of sampling."""
    for axis, size in enumerate(values.shape):
        if size > MOST_CELLS:
            edges = np.linspace(0, size, MOST_CELLS + 1).astype(int)
            values = np.add.reduceat(np.nan_to_num(values), edges[:-1], axis) / np.expand_dims(np.diff(edges), 1 - axis)
    return values


def _draw_matrix(axes: Axes, table: pd.DataFrame, limit: float | None = None) -> AxesImage:
    """Draw a table without labels. With a limit, its colors run from minus that to plus that."""
    values = _block_means(table.to_numpy())
    top = limit or float(np.nanmax(np.abs(values), initial=0)) or 1.0
    is_signed = limit is not None or np.nanmin(values, initial=0) < 0
    colors, bottom = ("RdBu", -top) if is_signed else ("Blues", 0)
    extent = (-0.5, table.shape[1] - 0.5, len(table) - 0.5, -0.5)
    image = axes.imshow(values, colors, vmin=bottom, vmax=top, aspect="auto", extent=extent)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return image


def _label(axis: Axis, labels: pd.Index, most: int, may_turn: bool = False) -> None:
    ticks = np.arange(len(labels))[:: -(-len(labels) // most)]
    is_turned = may_turn and any(len(str(label)) > 2 for label in labels[:50])
    axis.set_ticks(ticks, [shortened(labels[at]) for at in ticks], parse_math=False, rotation=90 if is_turned else 0)


def _add_color_bar(axes: Axes | list[Axes], image: AxesImage, shrink: float) -> None:
    image.axes.figure.colorbar(image, ax=axes, shrink=shrink).ax.spines[:].set_visible(False)


def _clustered(values: Array) -> tuple[Array, Array | None]:
    """Return an order that puts like rows together, and its tree. Many rows follow their nearest among a sample."""
    profiles = np.nan_to_num(values[:, :: 1 + values.shape[1] // 300])
    sample = profiles[:: 1 + len(profiles) // 600]
    if len(sample) == 1:
        return np.zeros(1, int), None
    tree = hierarchy.linkage(pdist(sample), "ward", optimal_ordering=True)
    leaves = hierarchy.leaves_list(tree)
    if len(sample) == len(profiles):
        return leaves, tree
    return np.argsort(lw.neighbors(profiles, sample[leaves], k=1, measure="euclidean").ids, kind="stable"), None


def _draw_tree(axes: Axes, tree: Array) -> None:
    """Draw the columns' dendrogram above a matrix."""
    above = axes.inset_axes((0, 1.01, 1, 0.15))
    lines = hierarchy.dendrogram(tree, no_plot=True)  # whose leaves are 10 apart
    above.plot(np.transpose(lines["icoord"]), np.transpose(lines["dcoord"]), color=GRAY, linewidth=0.8)
    above.set(xlim=(0, 10 * (len(tree) + 1)), ylim=(0, None))
    above.set_axis_off()


def heatmap(matrix: Array | pd.DataFrame, cluster: bool = False, *, ax: Axes | None = None) -> Picture:
    """Return a picture of what `similarity` returns.

    Parameters
    ----------
    matrix
        An array or a DataFrame.
    cluster
        Reorder it so that groups show as blocks, and for fewer than 600 columns draw their dendrogram.
    ax
        Matplotlib axes to draw on. Their figure is then returned.

    Returns
    -------
    Figure
        Its `order` and `column_order` are the labels of the rows and of the columns, as they are drawn.

    Examples
    --------
    >>> lw.plots.heatmap(lw.similarity([[1, 0], [0, 1], [9, 1]]), cluster=True).order
    [1, 2, 0]
    """
    table = pd.DataFrame(matrix)
    if texts := [name for name, dtype in table.dtypes.items() if dtype.kind not in "fiub"]:
        raise LikewiseError(
            f"A heat map takes a matrix of numbers, as similarity returns, and {texts[0]!r} holds text."
        )
    tree = None
    if boolean("cluster", cluster):
        rows, tree = _clustered(table.to_numpy())
        columns, tree = (rows, tree) if table.index.equals(table.columns) else _clustered(table.to_numpy().T)
        table = table.iloc[rows, columns]
    height, width = (min(3 + 0.35 * size, 7.5) for size in table.shape)
    picture, axes = canvas(width + 1, height) if ax is None else (cast("Picture", ax.get_figure(root=True)), ax)
    picture.order = table.index.tolist()
    picture.column_order = table.columns.tolist()
    image = _draw_matrix(axes, table)
    if tree is not None:
        _draw_tree(axes, tree)
    _label(axes.yaxis, table.index, 40)
    _label(axes.xaxis, table.columns, 40, may_turn=True)
    _add_color_bar(axes, image, shrink=0.7)
    if max(table.shape) <= 12:
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            color = "white" if abs(value) > 0.6 * image.get_clim()[1] else "black"
            text = "" if np.isnan(value) else f"{value:.2g}"
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=color)
    return picture


def spectrum(low: lw.LowRank) -> Picture:
    """Return a picture of what `svd` returns: the singular values, and the error and rho at each rank."""
    curve = low.curve()
    picture, (left, right) = canvas(9, 3.2, columns=2)
    style = {"marker": "o", "markersize": 4} if low.rank <= 40 else {}
    left.plot(curve["rank"], curve.singular_value, color=BLUE, **style)
    left.set(title="Singular values", xlabel="Rank", ylim=(0, None))
    right.plot(curve["rank"], curve.rho, color=ORANGE, label="rho", **style)
    right.plot(curve["rank"], curve.error, color=BLUE, label="error", **style)
    right.set(title="What a rank leaves out", xlabel="Rank", ylim=(0, 1.03))
    right.legend(frameon=False, loc="lower left")
    for axes in (left, right):
        axes.xaxis.get_major_locator().set_params(integer=True)
    return picture


def approximations(A: MatrixLike, ranks: Sequence[int] | None = None) -> Picture:
    """Return a picture of a matrix at falling ranks, above what each leaves out.

    Of a large one it shows the 60 weightiest rows and columns.
    """
    relation = lw.read(A, layout="wide")
    ranks = ranks or sorted({min(*relation.shape, 64) * part // 6 for part in (6, 4, 3, 2, 1)} - {0}, reverse=True)
    low = lw.svd(relation, max(ranks))
    squares = relation.matrix**2
    rows, columns = (np.sort(np.argsort(-squares.sum(axis), kind="stable")[:MOST_SHOWN]) for axis in (1, 0))
    labels = (relation.rows[rows].tolist(), relation.columns[columns].tolist())
    shown = pd.DataFrame(relation.matrix[rows][:, columns].toarray(), *labels)
    limit = float(shown.abs().max(axis=None)) or 1.0
    picture, grid = canvas(1.6 + 1.8 * len(ranks), 5, 2, len(ranks), squeeze=False)
    for (above, below), rank in zip(grid.T, ranks, strict=True):
        part = low.truncate(rank)
        smooth = pd.DataFrame((part.U[rows] * part.s) @ part.Vt[:, columns], *labels)
        image = _draw_matrix(above, smooth, limit)
        _draw_matrix(below, shown - smooth, limit)
        _label(below.xaxis, shown.columns, 12, may_turn=True)
        above.set_title(f"Rank {part.rank}", fontsize=10)
        below.set_title(f"Residual, rho {part.rho:.2f}", fontsize=9)
    for axes in grid[:, 0]:
        _label(axes.yaxis, shown.index, 12)
    _add_color_bar(picture.axes, image, shrink=0.5)
    return picture
