"""One call for lists, answered whole, a block of users at a time, or into a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from likewise.aliases import FilePath
from likewise.arrays.topk import concatenate_lists
from likewise.data.ranking import RECOMMENDATIONS, Coded, Ranking
from likewise.errors import Option
from likewise.recommend.pipeline import Pipeline, Recommendations, Serving
from likewise.recommend.rules import ListRules
from likewise.recommend.scorers.adjustments import Adjustments
from likewise.recommend.sources import SOURCES
from likewise.recommend.store import Histories
from likewise.runtime.context import ExecutionContext, slices
from likewise.runtime.memory import SEARCH_MEMORY, require_memory
from likewise.runtime.progress import forecast
lazy from likewise.writing.tables import write_tables

_TOO_MANY = t"Ask for fewer, or stream them to a file with {Option('out')}."


class Origin(NamedTuple):
    """What a ranking was made from, so that it can be explained."""

    token: bytes  # of the model
    histories: Histories
    adjustments: Adjustments


@dataclass
class Request:
    model: Serving
    token: bytes
    histories: Histories
    rules: ListRules
    titles: bool = False

    def whole(self, context: ExecutionContext) -> Ranking:
        require_memory(18 * self.histories.size * self.rules.k, "A list for each of these users", _TOO_MANY)
        blocks = [found for _, found in list_blocks(context, self)]
        if len(blocks) == 1:
            return self.ranking(self.histories, blocks[0])
        lists = concatenate_lists([block.lists for block in blocks])
        return self.ranking(self.histories, Recommendations(lists, np.concatenate([block.tiers for block in blocks])))

    def batches(self, context: ExecutionContext) -> Iterator[Ranking]:
        return (self.ranking(*block) for block in list_blocks(context, self))

    def ranking(self, histories: Histories, found: Recommendations) -> Ranking:
        catalog = self.model.catalog
        extras = {"source": Coded(SOURCES, found.tiers)}
        origin = Origin(self.token, histories, self.rules.adjustments)
        ranking = Ranking(
            histories.labels,
            catalog.items,
            found.lists,
            RECOMMENDATIONS,
            extras,
            histories.unknown,
            origin,
            offset=self.rules.offset,
        )
        return ranking.with_titles(catalog.titles_of) if self.titles else ranking


@singledispatch
def list_blocks(context: ExecutionContext, request: Request) -> Iterator[tuple[Histories, Recommendations]]:
    """Yield the histories and their lists, for as many users at a time as the memory allows."""
    model = request.model
    histories = request.histories
    rules = request.rules
    if histories.size <= 1:
        yield histories, Pipeline(model, rules, context).run(histories)
        return
    depth = rules.k + rules.offset
    row_size = 40 * (rules.mmr.pool_size(depth) if rules.mmr else depth) + model.scorer.row_size
    if rules.adjustments.likeness is not None:
        row_size += 30_000
    # Longer blocks would be no faster, and would hold output back.
    blocks = slices(histories.size, max(1, min(context.memory, SEARCH_MEMORY) // (2 * row_size)))

    def trial(rows: slice) -> Recommendations:
        return Pipeline(model, rules.take(rows), context.quiet()).run(histories.take(rows))

    forecast(histories.size, trial, "Listing for", blocks[0].stop)
    for rows in context.steps(blocks):
        part = histories if len(blocks) == 1 else histories.take(rows)
        yield part, Pipeline(model, rules.take(rows), context).run(part)


@singledispatch
def write_lists(context: ExecutionContext, request: Request, out: FilePath) -> None:
    """Stream the lists to a file."""
    write_tables((ranking.to_arrow() for ranking in request.batches(context)), out)
