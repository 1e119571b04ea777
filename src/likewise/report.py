"""One self-contained HTML page: the data, the verdict, the pictures, and sample lists with their reasons."""

import base64
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

import likewise as lw
from likewise import plots
from likewise.data.relation import Relation
from likewise.errors import LikewiseError
from likewise.evaluation.verdict import Verdict
from likewise.models.explaining import in_words

_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1d2430; background: #fff }
main { max-width: 56rem; margin: auto; padding: 2rem 1rem }
h1 { font-size: 1.7rem; line-height: 1.25; margin: .2rem 0 .8rem } h2 { font-size: 1.2rem; margin: 2.6rem 0 .3rem }
h3 { font-size: 1rem; margin: 1.6rem 0 0 } p { margin: .4rem 0 .8rem } h1, h3, p, code { overflow-wrap: anywhere }
.quiet { color: #5b6472; font-size: .92rem } img { max-width: 100% } code { font-size: .88rem }
.scroll { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-size: .92rem }
th, td { text-align: left; vertical-align: top; padding: .35rem 1.2rem .35rem 0; border-bottom: 1px solid #e4e7ec }
th { color: #5b6472; font-weight: 600 }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
"""
_MEANINGS = {
    "ndcg": ("NDCG", "Hits, counting for more near the top; 1 is a perfect list"),
    "recall": ("Recall", "The share of a user's held-out likings that the list holds"),
    "precision": ("Precision", "The share of the list that was liked"),
    "hit_rate": ("Hit rate", "The share of users with at least one hit"),
    "coverage": ("Coverage", "The share of items that appear in any list"),
    "popularity_bias": ("Popularity bias", "How popular listed items are, against what users really chose"),
}


def _table(header: Sequence[str], lines: Iterable[Sequence[Any]], numbers: Sequence[int] = ()) -> str:
    def row(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(
            f"<{tag}{' class=number' * (at in numbers)}>{escape(str(cell))}</{tag}>" for at, cell in enumerate(cells)
        )

    return (
        "<div class=scroll><table>"
        f"{row('th', header) if header else ''}{''.join(row('td', line) for line in lines)}</table></div>"
    )


def _section(title: str, note: str, body: Any) -> str:
    if not isinstance(body, str):
        body = f'<img alt="{escape(title)}" src="data:image/png;base64,{base64.b64encode(body._repr_png_()).decode()}">'
    return f"<h2>{escape(title)}</h2><p class=quiet>{escape(note)}</p>{body}"


def _samples(model: Any) -> str:
    """A light, a typical and a heavy user."""
    likings, parts = model._fitted.history.everyone().likings, []
    sizes = np.diff(likings.indptr)
    active = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    for row in dict.fromkeys(active[[len(active) * tenths // 10 for tenths in (2, 5, 8)]].tolist()):
        ranking, liked = (
            model.recommend([model.users[row]], k=5),
            likings.indices[likings.indptr[row] : likings.indptr[row + 1]],
        )
        note = f"Likes {'; '.join(model.names_of(model.items[liked[:4]]))}" + f" and {len(liked) - 4:,} more" * (
            len(liked) > 4
        )
        lines = zip(model.names_of(model.items[ranking.ids]), in_words(model, ranking).to_pylist(), strict=True)
        parts.append(
            f"<h3>User {escape(str(model.users[row]))}</h3><p class=quiet>{escape(note)}</p>"
            f"{_table(['Recommended', 'Because of'], lines)}"
        )
    return "".join(parts)


def _pictures(model: Any, train: Relation, k: int) -> list[str]:
    likings, sections = train.likings(), []
    if model.leaderboard is not None:
        note = (
            f"The best of each kind among {len(model.leaderboard)} trials, all within the training part. "
            f"{model.summary['validation']}"
        )
        sections.append(_section("What was tried", note, plots.leaderboard(model)))
    sections.append(
        _section(
            "A map of the items", "The most liked items. Those with the same fans lie together.", plots.item_map(model)
        )
    )
    top = np.argsort(-likings.matrix.sum(axis=0), kind="stable")[:24]
    alike = pd.DataFrame(lw.similarity(likings.matrix[:, top].T), names := model.names_of(train.columns[top]), names)
    sections.append(
        _section("The best sellers, compared", "Cosine similarity of their fans.", plots.heatmap(alike, cluster=True))
    )
    note = "Singular values that fall fast mean that a few tastes explain much of the data."
    sections.append(_section("How many tastes there are", note, plots.spectrum(lw.svd(likings.normalize(), 64))))
    try:
        with warnings.catch_warnings(action="ignore", category=lw.LikewiseWarning):
            curve = plots.accuracy_by_rank(train, k=k)
    except LikewiseError:  # too little data
        return sections
    return [*sections, _section("Accuracy against rank", "Too few factors miss tastes; too many learn noise.", curve)]


def page(data: Relation, train: Relation, verdict: Verdict) -> str:
    result, model, name = verdict.result, verdict.model, escape(str(data.report.get("source", "your data")))
    figures = [
        (
            title,
            f"{result[key]:.3f}",
            "{:.3f} to {:.3f}".format(*result.intervals[key]) if key in result.intervals else "",
            f"{verdict.baseline[key]:.3f}",
            meaning,
        )
        for key, (title, meaning) in _MEANINGS.items()
    ]
    slices = [
        (
            line.Index.capitalize(),
            f"{line.users:,}",
            f"{line.ndcg:.3f}",
            f"{verdict.baseline.slices.ndcg[line.Index]:.3f}",
        )
        for line in result.slices.itertuples()
    ]
    facts = [
        (key.replace("_", " ").capitalize(), f"{value:,}" if type(value) is int else value)
        for key, value in data.summary.items()
    ]
    sections = [
        f"<p class=quiet>likewise report on {name}</p><h1>{escape(verdict.headline)}</h1><p>"
        f"{escape(verdict.reasoning)}</p>",
        f"<p class=quiet>The model: <code>{escape(repr(model))}</code></p>",
        _section(
            f"The top {result.k}, measured",
            "Means over users.",
            _table(["", "Model", "95% interval", "Best sellers", ""], figures, (1, 2, 3)),
        ),
        _section("Sample lists", "From the training part, with what each pick owes most to.", _samples(model)),
        _section(
            "For whom it works",
            "NDCG by slice. Head, middle and tail items each hold a third of all likings.",
            _table(["", "Users", "Model", "Best sellers"], slices, (1, 2, 3)),
        ),
        *_pictures(model, train, result.k or 20),
        _section("The data", "How the file was read. Rows are users and columns are items.", _table([], facts)),
    ]
    return (
        '<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width, '
        'initial-scale=1">'
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; img-src data:; "
        "style-src 'unsafe-inline'\">"
        f"<title>likewise report on {name}</title><style>{_STYLE}</style><main>{''.join(sections)}</main></html>"
    )
