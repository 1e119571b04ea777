"""Pictures. Each function returns a Matplotlib figure, which a notebook shows and `savefig` writes."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import likewise as lw
from likewise.aliases import Array
from likewise.arrays.matrix import take_rows
from likewise.checks import optional_import, whole_number
from likewise.errors import LikewiseError

_figure = optional_import("matplotlib.figure", 'pip install ".[plot]"')
BLUE, ORANGE, GREY = "#2f6fad", "#d9742b", "#8a8f98"
MOST_CELLS, MOST_TICKS = 400, 40


class Picture(_figure.Figure):  # type: ignore[name-defined]
    def _repr_png_(self) -> bytes:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(buffer := io.BytesIO(), format="png", dpi=130)
        return buffer.getvalue()


def _canvas(width: float, height: float, *grid: int, **options: Any) -> tuple[Any, Any]:
    picture = Picture((width, height), layout="constrained")
    axes = picture.subplots(*grid, **options)
    for each in np.ravel(axes):
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=8.5)
    return picture, axes


def _short(label: Any, most: int = 30) -> str:
    """Cut in the middle, since sequels differ at the end."""
    return text if len(text := str(label)) <= most else text[: most // 2] + "…" + text[1 - most // 2 :]


def _shrunk(values: Array) -> Array:
    """Means of blocks, so that a large matrix draws quickly and no stripe is an accident of sampling."""
    for axis, size in enumerate(values.shape):
        if size > MOST_CELLS:
            edges = np.linspace(0, size, MOST_CELLS + 1).astype(int)
            values = np.add.reduceat(np.nan_to_num(values), edges[:-1], axis) / np.expand_dims(np.diff(edges), 1 - axis)
    return values


def _draw_matrix(axes: Any, table: Any, limit: float | None = None, labelled: tuple[bool, bool] = (True, True)) -> Any:
    values = _shrunk(table.to_numpy())
    top = limit or float(np.nanmax(np.abs(values), initial=0)) or 1.0
    is_signed = limit is not None or np.nanmin(values, initial=0) < 0
    extent = (-0.5, table.shape[1] - 0.5, len(table) - 0.5, -0.5)
    image = axes.imshow(
        values, "RdBu" if is_signed else "Blues", vmin=-top * is_signed, vmax=top, aspect="auto", extent=extent
    )
    for axis, labels, wanted, style in zip(
        (axes.yaxis, axes.xaxis),
        table.axes,
        labelled,
        ({}, {"rotation": 90 * any(len(str(label)) > 2 for label in table.columns[:50])}),
        strict=True,
    ):
        ticks: Any = (
            np.arange(len(labels))[:: -(-len(labels) // (MOST_TICKS if limit is None else 12))] if wanted else []
        )
        axis.set_ticks(ticks, [_short(labels[at]) for at in ticks], parse_math=False, **style)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return image


def _clustered(values: Array) -> Array:
    """An order that puts like rows together. Many rows follow their nearest among a clustered sample."""
    from scipy.cluster import hierarchy

    profiles = np.nan_to_num(values[:, :: 1 + values.shape[1] // 300])
    sample = profiles[:: 1 + len(profiles) // 600]
    order = hierarchy.leaves_list(hierarchy.linkage(sample, "ward", optimal_ordering=True)) if len(sample) > 1 else [0]
    return np.argsort(lw.neighbors(profiles, sample[order], k=1, measure="euclidean").ids, kind="stable")


def heatmap(matrix: Any, cluster: bool = False) -> Any:
    """What `similarity` returns. `cluster` reorders it, so that groups show as blocks."""
    table = pd.DataFrame(matrix)
    if cluster:
        rows = _clustered(table.to_numpy())
        table = table.iloc[rows, rows if table.index.equals(table.columns) else _clustered(table.to_numpy().T)]
    height, width = (min(3 + 0.35 * size, 7.5) for size in table.shape)
    picture, axes = _canvas(width + 1, height)
    image = _draw_matrix(axes, table)
    picture.colorbar(image, shrink=0.7).outline.set_visible(False)
    for (row, column), value in np.ndenumerate(table.to_numpy()) if max(table.shape) <= 12 else ():
        colour = "white" if abs(value) > 0.6 * image.norm.vmax else "black"
        axes.text(
            column, row, "" if np.isnan(value) else f"{value:.2g}", ha="center", va="center", fontsize=8, color=colour
        )
    return picture


def spectrum(low: Any) -> Any:
    """What `svd` returns: the singular values, and the error and rho at each rank."""
    curve, (picture, (left, right)) = low.curve(), _canvas(9, 3.2, 1, 2)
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


def approximations(A: Any, ranks: Sequence[int] | None = None) -> Any:
    """A matrix at falling ranks, above what each leaves out. Of a large one, the 60 weightiest rows and columns."""
    relation = lw.read(A, layout="wide")
    ranks = ranks or sorted({min(*relation.shape, 64) * part // 6 for part in (6, 4, 3, 2, 1)} - {0}, reverse=True)
    low, squares = lw.svd(relation, max(ranks)), relation.matrix**2
    rows, columns = (np.sort(np.argsort(-squares.sum(axis), kind="stable")[:60]) for axis in (1, 0))
    shown = pd.DataFrame(
        relation.matrix[rows][:, columns].toarray(), relation.rows[rows].tolist(), relation.columns[columns].tolist()
    )
    picture, grid = _canvas(1.6 + 1.8 * len(ranks), 5, 2, len(ranks), squeeze=False)
    limit = float(shown.abs().max(axis=None)) or 1.0
    for at, rank in enumerate(ranks):
        part = low.truncate(rank)
        smooth = 0 * shown + (part.U[rows] * part.s) @ part.Vt[:, columns]
        image = _draw_matrix(grid[0, at], smooth, limit, (at == 0, False))
        _draw_matrix(grid[1, at], shown - smooth, limit, (at == 0, True))
        grid[0, at].set_title(f"Rank {part.rank}", fontsize=10)
        grid[1, at].set_title(f"Residual, rho {part.rho:.2f}", fontsize=9)
    picture.colorbar(image, ax=grid, shrink=0.5).outline.set_visible(False)
    return picture


def accuracy_by_rank(
    data: Any,
    model: Any = None,
    ranks: Sequence[int] | None = None,
    *,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
) -> Any:
    """NDCG on held-out data at each rank of a model (by default `SVD`), with its interval, against best sellers."""
    from likewise.evaluation.choosing import validation
    from likewise.evaluation.trials import Trials
    from likewise.runtime.context import ExecutionContext

    relation, model = lw.read(data), model or lw.SVD()
    if not (folds := validation(relation, by, 4000, seed)):
        raise LikewiseError("The data is too small to hold any out, so accuracy cannot be measured.")
    trials = Trials([folds[0][:2]], k, ExecutionContext())
    ranks = sorted(
        ranks or [2**power for power in range(9) if 2**power <= min(relation.shape) / 2] or [1], reverse=True
    )
    lines = pd.DataFrame([trials.line(trials.attempt(model.changed(rank=rank))) for rank in ranks])
    picture, axes = _canvas(9, 3.2)
    axes.fill_between(ranks, lines.ndcg_low, lines.ndcg_high, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(ranks, lines.ndcg, "o-", color=BLUE, markersize=4, label=type(model).__name__)
    axes.axhline(trials.baseline.ndcg.mean(), color=GREY, linestyle="--", label="Best sellers")
    axes.set(xscale="log", xlabel="Rank", ylabel=f"NDCG at {k}", ylim=(0, None))
    axes.set_xticks(ranks, map(str, ranks))
    axes.minorticks_off()
    axes.legend(frameon=False)
    return picture


def _layout(likeness: Array) -> Array:
    """Points on a plane that keep near neighbours near: t-SNE, exact, for a few hundred."""
    count = len(likeness)
    nearness = (
        0.8 ** np.argsort(np.argsort(-likeness + 9 * np.eye(count), axis=1), axis=1)
        * (likeness > 0)
        * (1 - np.eye(count))
    )
    wanted = (nearness + nearness.T) / max(2 * nearness.sum(), 1e-9)
    points, speed = np.random.default_rng(0).normal(0, 1e-2, (count, 2)), np.zeros((count, 2))
    for step in range(500):
        squares = (points**2).sum(axis=1)
        kernel = (1 - np.eye(count)) / (1 + squares + squares[:, None] - 2 * points @ points.T)
        pull = (wanted * (4 if step < 120 else 1) - kernel / max(kernel.sum(), 1e-9)) * kernel
        speed = 0.8 * speed - count / 3 * (pull.sum(axis=1)[:, None] * points - pull @ points)
        points += speed
    return points


def item_map(model: Any, count: int = 250) -> Any:
    """A fitted model's most liked items, placed so that those with the same fans lie together."""

    fans = model._fitted.popular.values
    chosen = np.argsort(-fans, kind="stable")[: min(whole_number("count", count), 1000, np.count_nonzero(fans))]
    points = _layout(lw.similarity(take_rows(model._fitted.by_company.targets, chosen).to_scipy()))
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    items, (picture, axes) = model.items[chosen], _canvas(9, 6)
    axes.scatter(*points.T, s=12 + 130 * fans[chosen] / fans.max(), color=BLUE, alpha=0.35, linewidths=0)
    axes.set(xlim=(-0.1, 1.1), ylim=(-0.04, 1.06))
    axes.axis("off")
    placed: list[tuple[float, float, int]] = []
    for (x, y), name in zip(points, model.names_of(items), strict=True):
        text = _short(name)
        if all(
            abs(y - other_y) > 0.036 or abs(x - other_x) > 0.0047 * (len(text) + length + 2)
            for other_x, other_y, length in placed
        ):
            placed.append((x, y, len(text)))
            axes.text(x, y + 0.011, text, ha="center", fontsize=7.5, parse_math=False)
    return picture


def leaderboard(results: Any) -> Any:
    """What `compare` returns, or a model that `fit` or `tune` chose: NDCG with its 95% interval."""
    table = results if isinstance(results, pd.DataFrame) else results.leaderboard
    if table is None:
        raise LikewiseError(
            "This model has no leaderboard. Those from fit and tune do, where the data allows validation."
        )
    family = table.model.str.partition("(")[0]
    table = table if len(table) <= 12 else table.groupby(family).head(1 if family.nunique() > 3 else 8)
    picture, axes = _canvas(9, 0.9 + 0.5 * len(table))
    colours = [GREY if name.startswith("Popular") else BLUE for name in table.model]
    errors = (table.ndcg - table.ndcg_low, table.ndcg_high - table.ndcg)
    bars = axes.barh(
        range(len(table)),
        table.ndcg,
        0.55,
        color=colours,
        xerr=np.nan_to_num(errors, posinf=0),
        error_kw={"linewidth": 1, "capsize": 3},
    )
    axes.bar_label(bars, fmt="%.3f", padding=5, fontsize=8.5)
    axes.set_yticks(range(len(table)), [textwrap.fill(name, 52, max_lines=3) for name in table.model], fontsize=8)
    axes.set(xlabel="NDCG on held-out data, with its 95% interval", ylim=(len(table) - 0.5, -0.5))
    axes.margins(x=0.12)
    return picture
