"""One self-contained HTML page: the data, the verdict, the pictures, and sample lists with their reasons."""

import base64
import contextlib
import warnings
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd

import likewise as lw
from likewise import plots
from likewise.plots.canvas import Picture

METRICS = {
    "ndcg": ("NDCG", "Hits, counting for more near the top; 1 is a perfect list"),
    "recall": ("Recall", "The share of a user's held-out likings that the list holds"),
    "precision": ("Precision", "The share of the list that was liked"),
    "hit_rate": ("Hit rate", "The share of users with at least one hit"),
    "coverage": ("Coverage", "The share of items that appear in any list"),
    "popularity_bias": ("Popularity bias", "How popular listed items are, against what users really chose"),
}

PURPOSES = {"discover": "finding new items", "next": "what comes next", "again": "the next basket"}


class _Sample(NamedTuple):
    user: object
    likes: list[str]
    picks: list[tuple[str, str]]  # each with its reasons


class _Figure(NamedTuple):
    title: str
    note: str
    picture: Picture

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.picture.to_png()).decode()


def _samples(model: lw.Model) -> Iterator[_Sample]:
    """Yield a light, a typical and a heavy user."""
    sizes = np.diff(model.histories().likings().matrix.indptr)
    active = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    for row in dict.fromkeys(active[[len(active) * tenths // 10 for tenths in (2, 5, 8)]].tolist()):
        user = model.users[row]
        lists = model.titled(model.recommend([user], k=5), explain=True).to_pandas()
        picks = list(zip(lists.title, lists.because, strict=True))
        yield _Sample(user, model.names_of(model.liked_items(user)).tolist(), picks)


def _figures(model: lw.Model, train: lw.Relation, k: int) -> Iterator[_Figure]:
    note = "The most liked items. Those that the same users like lie together."
    yield _Figure("A map of the items", note, plots.item_map(model))
    likings = train.likings()
    top = np.argsort(-likings.matrix.sum(axis=0), kind="stable")[:24]
    names = model.names_of(train.columns[top])
    alike = pd.DataFrame(lw.similarity(likings.matrix[:, top].T), names, names)
    note = "The cosine similarity of the users who like them."
    yield _Figure("The best sellers, compared", note, plots.heatmap(alike, cluster=True))
    note = "Singular values that fall fast mean that a few tastes explain much of the data."
    yield _Figure("How many tastes there are", note, plots.spectrum(lw.svd(likings.normalize(), 64)))
    curve = None
    with contextlib.suppress(lw.LikewiseError), warnings.catch_warnings(action="ignore", category=lw.LikewiseWarning):
        curve = plots.accuracy_by_rank(train, k=k)  # unless the data is too small
    if curve is not None:
        yield _Figure("Accuracy against rank", "Too few factors miss tastes; too many learn noise.", curve)


def page(data: lw.Relation, train: lw.Relation, model: lw.Model, comparison: lw.BaselineComparison) -> str:
    """Return the page for a model that was fitted to the training part of the data. All text in it is escaped."""
    source = resources.files(__name__).joinpath("page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    tried = model.leaderboard
    return template.render(
        facts=data.summary,
        model=repr(model),
        purpose=PURPOSES[model.task],
        comparison=comparison,
        metrics=METRICS,
        trials=[] if tried is None else list(tried.groupby(tried.model.str.partition("(")[0]).head(1).itertuples()),
        validation=model.summary.get("validation"),
        samples=_samples(model),
        figures=_figures(model, train, comparison.result.k or 20),
    )
