"""Pictures of recommenders and their accuracy."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd

import likewise as lw
from likewise.aliases import Array, DataLike
from likewise.checks import whole_number
from likewise.errors import LikewiseError
from likewise.plots.canvas import BLUE, GRAY, Picture, canvas, shortened

MOST_MAPPED = 1000


def accuracy_by_rank(
    data: DataLike,
    model: lw.Model | None = None,
    ranks: Sequence[int] | None = None,
    *,
    k: int = 20,
    by: str | None = None,
    seed: int = 0,
) -> Picture:
    """Return a picture of NDCG on held-out data at each rank of a model (by default `SVD`), against best sellers."""
    relation = lw.read(data)
    model = model or lw.SVD()
    usual = [2**power for power in range(9) if 2**power <= min(relation.shape) / 2] or [1]
    ranks = sorted(ranks or usual, reverse=True)
    results = lw.validate([*(model.clone(rank=rank) for rank in ranks), lw.Popular()], relation, k=k, by=by, seed=seed)
    curve = results.iloc[:-1]
    picture, axes = canvas(9, 3.2)
    axes.fill_between(ranks, curve.ndcg_low, curve.ndcg_high, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(ranks, curve.ndcg, "o-", color=BLUE, markersize=4, label=type(model).__name__)
    axes.axhline(results.ndcg.iloc[-1], color=GRAY, linestyle="--", label="All-time best sellers")
    axes.set(xscale="log", xlabel="Rank", ylabel=f"NDCG at {k}", ylim=(0, None))
    axes.set_xticks(ranks, map(str, ranks))
    axes.minorticks_off()
    axes.legend(frameon=False)
    return picture


def _tsne(similarities: Array) -> Array:
    """Return points on a plane that keep near neighbors near, with affinities that fall by rank.

    Van der Maaten and Hinton, "Visualizing Data using t-SNE", 2008. It is exact, which suits a few hundred points.
    """
    count = len(similarities)
    off_diagonal = 1 - np.eye(count)
    ranks = np.argsort(np.argsort(-similarities + 9 * np.eye(count), axis=1), axis=1)
    affinities = np.where(similarities > 0, 0.8**ranks * off_diagonal, 0)
    wanted = (affinities + affinities.T) / max(2 * affinities.sum(), 1e-9)
    points = np.random.default_rng(0).normal(0, 1e-2, (count, 2))
    velocity = np.zeros((count, 2))
    for step in range(500):
        squares = (points**2).sum(axis=1)
        kernel = off_diagonal / (1 + squares + squares[:, None] - 2 * points @ points.T)
        exaggeration = 4 if step < 120 else 1
        pull = (wanted * exaggeration - kernel / max(kernel.sum(), 1e-9)) * kernel
        velocity = 0.8 * velocity - count / 3 * (pull.sum(axis=1)[:, None] * points - pull @ points)
        points += velocity
    return points


def item_map(model: lw.Model, count: int = 250) -> Picture:
    """Return a map of a fitted model's most liked items, on which those that the same users like lie together."""
    popularity = model.popularity
    count = min(whole_number("count", count), MOST_MAPPED, int(np.count_nonzero(popularity)))
    chosen = np.argsort(-popularity, kind="stable")[:count]
    points = _tsne(np.asarray(lw.similarity(model.histories().likings().matrix[:, chosen].T)))
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    picture, axes = canvas(9, 6)
    axes.scatter(*points.T, s=12 + 130 * popularity[chosen] / popularity.max(), color=BLUE, alpha=0.35, linewidths=0)
    axes.set(xlim=(-0.1, 1.1), ylim=(-0.04, 1.06))
    axes.axis("off")
    placed: list[tuple[float, float, int]] = []
    for (x, y), name in zip(points, model.names_of(model.items[chosen]), strict=True):
        text = shortened(name)
        overlaps = (abs(y - v) <= 0.036 and abs(x - u) <= 0.0047 * (len(text) + length + 2) for u, v, length in placed)
        if not any(overlaps):
            placed.append((x, y, len(text)))
            axes.text(x, y + 0.011, text, ha="center", fontsize=7.5, parse_math=False)
    return picture


def leaderboard(results: pd.DataFrame | lw.Model) -> Picture:
    """Return a picture of what `compare` returns, or of a model that `fit` or `tune` chose: NDCG and its interval."""
    table = results if isinstance(results, pd.DataFrame) else results.leaderboard
    if table is None:
        raise LikewiseError(
            "This model has no leaderboard. Those from fit and tune do, where the data allows validation."
        )
    if len(table) > 12:
        families = table.model.str.partition("(")[0]
        table = table.groupby(families).head(1 if families.nunique() > 3 else 8)
    picture, axes = canvas(9, 0.9 + 0.5 * len(table))
    colors = [GRAY if name.startswith("Popular") else BLUE for name in table.model]
    errors = np.nan_to_num((table.ndcg - table.ndcg_low, table.ndcg_high - table.ndcg), posinf=0)
    whiskers = {"linewidth": 1, "capsize": 3}
    bars = axes.barh(range(len(table)), table.ndcg, 0.55, color=colors, xerr=errors, error_kw=whiskers)
    axes.bar_label(bars, fmt="%.3f", padding=5, fontsize=8.5)
    axes.set_yticks(range(len(table)), [textwrap.fill(name, 52, max_lines=3) for name in table.model], fontsize=8)
    axes.set(xlabel="NDCG on held-out data, with its 95% interval", ylim=(len(table) - 0.5, -0.5))
    axes.margins(x=0.12)
    return picture
