"""The work of `likewise similar`."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from likewise.arrays.matrix import take_rows
from likewise.cli import steps
from likewise.cli.options import Filters, Measuring, Reading, Resources, stated
from likewise.cli.output import emit
from likewise.data.operands import Operand
from likewise.errors import LikewiseError, listing
from likewise.models.naming import resolve
from likewise.runtime.context import open_context
from likewise.search.labeled import DEFAULT_K, Search, compare_by
from likewise.search.operands import from_file, operand


class Question(NamedTuple):
    of_items: bool
    chosen: list[str] | None
    k: int | None
    threshold: float | None
    full: bool
    overlap: bool
    pvalues: bool
    output: str | None


def in_model(model: Any, question: Question, filters: Filters, resources: Resources) -> None:
    k, catalogue = DEFAULT_K if question.k is None else question.k, model.catalogue if question.of_items else None
    if question.of_items:
        chosen = resolve(question.chosen, model.items, catalogue) if question.chosen else None
        ranking = model.similar_items(
            chosen, k, **steps.filter_arguments(filters, model.items, catalogue), **asdict(resources)
        )
    elif stated(filters):
        raise LikewiseError("--allow, --deny and --where filter items, not users.")
    else:
        ranking = model.similar_users(question.chosen or None, k, **asdict(resources))
    emit([steps.titled(ranking, catalogue, of_rows=True)], question.output)


def _rows(path: str, of_items: bool, measuring: Measuring, reading: Reading, cluster: Any) -> Operand:
    if path.lower().endswith(".npy") and not stated(reading):
        rows = operand(path, path, None, cluster)
        return rows._replace(values=rows.values.T) if of_items else rows
    relation = reading.read(path, cluster)
    if of_items and relation.baskets is not None:
        return Operand(relation.baskets.with_data(np.ones_like(relation.baskets.data)).T, relation.columns)
    # Raw counts would let one heavy user decide. A correlation of ratings, though, is about their values.
    needs_values = measuring.corated or (relation.scale and measuring.measure in ("pearson", "spearman"))
    if relation.is_log and measuring.weighting in (None, "binary") and not needs_values:
        relation = relation.likings()
    return from_file(relation.T if of_items else relation, cluster)


def in_data(
    source: str,
    other: str | None,
    question: Question,
    catalogue: Any,
    measuring: Measuring,
    filters: Filters,
    reading: Reading,
    resources: Resources,
) -> None:
    options: dict[str, Any] = asdict(measuring) | ({"weighting": None} if measuring.weighting == "none" else {})
    comparison, catalogue = compare_by(options.pop("measure"), options), catalogue if question.of_items else None
    run = open_context(**asdict(resources), label="Searching")
    queries = _rows(source, question.of_items, measuring, reading, run.cluster)
    search = Search(_rows(other, question.of_items, measuring, reading, run.cluster) if other else queries, comparison)
    own, labels = None, queries.row_labels()
    if question.chosen:
        places = labels.find(resolve(question.chosen, labels, catalogue) if question.of_items else question.chosen)
        if (places < 0).any():
            raise LikewiseError(f"{source} has no row {listing(np.array(question.chosen)[places < 0].tolist())}.")
        queries, own = (
            queries._replace(values=take_rows(queries.values, places), rows=labels[places]),
            None if other else places,
        )
    side = queries if other or question.chosen else None
    if stated(filters):
        from likewise.models.rules import eligible

        if question.full or not question.of_items:
            raise LikewiseError("--allow, --deny and --where filter lists of items, not users or a whole matrix.")
        rules = steps.filter_arguments(filters, search.labels, catalogue)
        if any(isinstance(rules.get(name), dict) for name in ("allow", "deny")):
            raise LikewiseError("For similar items, --allow-file and --deny-file are plain lists of items.")
        search.allowed = eligible(search.labels, catalogue, **rules)
    with run:
        if not question.full:
            rankings = search.rankings(
                side, question.k, question.threshold, question.overlap, question.pvalues, run, own=own
            )
            emit((steps.titled(ranking, catalogue, of_rows=True) for ranking in rankings), question.output)
        elif question.output and question.output != "-":
            search.similarity(side, question.output, run)
        else:
            emit(search.matrix_tables(side, run), None)
