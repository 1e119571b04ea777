"""What a fitted recommender can be asked. Each method checks its arguments and hands over to `likewise.recommend`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Unpack, overload

import numpy as np
lazy import pandas as pd

from likewise.aliases import Array, FilePath, HistoryLike, Id, Ids, Memory, Progress
from likewise.checks import boolean, whole_number
from likewise.data.catalog import Catalog
from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import Ranking
from likewise.data.relation import Relation
from likewise.data.schema import Schema
from likewise.data.summary import Summary
from likewise.errors import LikewiseError, Option, without_passwords
from likewise.models.estimator import Estimator
from likewise.options import RecommendOptions, Repeats, Resources, Rules, SimilarOptions
from likewise.recommend import explain, fresh, related, similar
from likewise.recommend.explain import Reasons
from likewise.recommend.request import Request, write_lists
from likewise.recommend.rules import resolve_rules
from likewise.recommend.similar_items import ItemSearch
from likewise.recommend.state import ModelState
from likewise.runtime.context import ExecutionContext, open_context
from likewise.writing.inputs import protects_inputs


class Recommender(Estimator[ModelState]):
    """Lists, explanations and similar items, which are the same for every `Model`."""

    state_type = ModelState
    learns_from_baskets: ClassVar[bool] = False

    @property
    def users(self) -> Labels:
        """The ids of the users that it knows."""
        return self.state.histories.users

    @property
    def items(self) -> Labels:
        """The ids of the items that it knows, from the data or from the items table."""
        return self.state.histories.items

    @property
    def catalog(self) -> Catalog:
        """Its items, with their titles and attributes."""
        return self.state.catalog

    @property
    def schema(self) -> Schema:
        """How its training data was read."""
        return self.state.schema

    @property
    def task(self) -> str:
        """What it was fitted for: "discover", "next" or "again"."""
        return self.state.task

    @property
    def popularity(self) -> Array:
        """How many users like each of its `items`. Under a half-life, an older liking counts for less."""
        return self.state.popular.scores

    @property
    def summary(self) -> Summary:
        """Its parameters and sizes, and whatever the fit had to say."""
        state = self.state
        summary = Summary(model=type(self).__name__, **self.parameters)
        summary.update(users=len(self.users), items=len(self.items), entries=state.histories.entries.nnz)
        summary.update(new_items=int(state.is_new.sum()))
        if state.task != "discover" or state.repeats:
            summary.update(task=state.task, repeats=state.repeats)
        if state.schema.seen is not None:
            summary["seen"] = ", ".join(state.schema.seen)
        if state.position is not None:
            summary["journal"] = f"{state.position.journal[:8]}, up to write {state.position.seq:,}"
        if state.histories.times is not None:
            summary["last_event"] = str(np.datetime64(round(state.encoder.now), "s"))
        summary.update({key: value for key, value in state.report.items() if key != "leaderboard"})
        return summary

    @property
    def leaderboard(self) -> pd.DataFrame | None:
        """For a model that `fit` or `tune` chose, a DataFrame of what was tried, best first. Otherwise None."""
        lines = self.state.report.get("leaderboard")
        return pd.DataFrame(lines) if lines else None

    def histories(self) -> Relation:
        """Return what it remembers of all its users: each pair's merged value, and the time of its last event."""
        return self.state.histories.to_relation(replace(self.schema, event_weights=None, seen=None))

    def liked_items(self, user: Id) -> Labels:
        """Return the items that a user is known to like: the latest first, or without times the strongest."""
        store = self.state.histories
        history = store.of_users(Labels([user]))
        if history.users.item() < 0 and not history.entries.nnz:
            raise LikewiseError(f"The model does not know the user {user!r}.")
        return self.items[history.latest(self.schema.scale)]

    def names_of(self, items: Ids) -> Array:
        """Return each item's title, or where it has none its id as text."""
        return self.catalog.names_of(items)

    def find_items(self, names: Ids) -> list[Id]:
        """Return the ids of the items with these ids or titles, whatever a title's case, accents, article or year."""
        return self.catalog.find(names)

    def search_items(self, text: str, k: int = 10) -> Labels:
        """Return up to k items that a text names or is part of, the popular first. For no text, the most popular."""
        return self.catalog.search(text, whole_number("k", k), self.popularity)

    def titled(self, ranking: Ranking, explain: bool = False) -> Ranking:
        """Return this model's lists or similar items with titles, and with `explain` as `explained` gives them."""
        if getattr(ranking, "targets", None) is not self.items:
            raise LikewiseError("titled takes a Ranking from this model's recommend or similar_items.")
        if boolean("explain", explain):
            ranking = self.explained(ranking)
        return ranking.with_titles(self.names_of, of_rows=ranking.origin is None)

    @overload
    def recommend(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: HistoryLike | None = None,
        user: Ids | None = None,
        titles: bool = False,
        out: None = None,
        **options: Unpack[RecommendOptions],
    ) -> Ranking: ...

    @overload
    def recommend(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: HistoryLike | None = None,
        user: Ids | None = None,
        titles: bool = False,
        out: FilePath,
        **options: Unpack[RecommendOptions],
    ) -> Path: ...

    @protects_inputs
    def recommend(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: HistoryLike | None = None,
        user: Ids | None = None,
        titles: bool = False,
        out: FilePath | None = None,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: object = None,
        **rules: Unpack[Rules],
    ) -> Ranking | Path:
        """Return the best k items for one user, several, a newcomer's history, or with neither everyone.

        Parameters
        ----------
        users, user
            One id or several, under either name.
        history
            Items, oldest first; {item: value}; a Series; one person's events, as a table or as dicts; or a `Batch`, a
            Relation or a table of many users. With `users`, it is added to what the model has stored of them.
        titles
            Add each item's title from the items table.
        out
            A file to stream the lists to. With `client`, the workers write Parquet themselves, as a folder of parts.
        **rules
            allow, deny, where, max_per, diversity, repeats, seen, fill, min_score, new_items, boost, pin, offset and
            attributes: see `likewise.options`.

        Returns
        -------
        Ranking
            With the columns user, item, score, rank and source. With `out`, its path instead.

        Examples
        --------
        >>> model = lw.ItemKNN().fit("examples/film_club.csv")
        >>> model.recommend(history=["JFK"], k=2, deny="Macbeth").to_pandas().item.tolist()
        ['Lincoln', 'Hamlet']
        """
        if user is not None and users is not None:
            raise LikewiseError(t"Pass {Option('users')} or {Option('user')}, not both.")
        with open_context("Recommending", threads, memory, progress, device, client) as context:
            request = self.request(user if users is None else users, history, k, rules, context, titles)
            if out is None:
                return request.whole(context)
            write_lists(context, request, out)
            return Path(without_passwords(out) if isinstance(out, str) else out)

    def recommend_batches(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: HistoryLike | None = None,
        titles: bool = False,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: object = None,
        **rules: Unpack[Rules],
    ) -> Iterator[Ranking]:
        """Return the lists of `recommend` as a `Ranking` for each block of users, each made when it is asked for."""
        context = open_context("Recommending", threads, memory, progress, device, client)
        request = self.request(users, history, k, rules, context, titles)

        def batches() -> Iterator[Ranking]:
            with context:
                yield from request.batches(context)

        return batches()

    def request(
        self,
        users: Ids | None,
        history: HistoryLike | None,
        k: int,
        rules: Rules,
        context: ExecutionContext,
        titles: bool = False,
    ) -> Request:
        """Return a checked call for lists, which any context can answer."""
        state = self.state
        titles = boolean("titles", titles)
        others: dict[str, Any] = dict(rules)
        histories = fresh.histories_for(state, users, history, others.pop("attributes", None))
        return Request(state, state.token, histories, resolve_rules(state, histories, k, context, **others), titles)

    def explain(
        self,
        item: Ids | Ranking,
        user: Ids | None = None,
        *,
        history: HistoryLike | None = None,
        attributes: Mapping[str, object] | None = None,
        top: int | None = None,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """Return what an item's score is made of, largest part first.

        Parameters
        ----------
        item
            One or several, or a `Ranking` from `recommend`, of which every line is then explained.
        user, history, attributes
            For whom, as in `recommend`.
        top
            Keep this many causes, and sum the others into a line of their own.

        Returns
        -------
        DataFrame
            With the columns because and contribution, and for more than one score also user and item.

        Examples
        --------
        >>> lw.ItemKNN().fit("examples/film_club.csv").explain("Lincoln", history=["JFK"]).because.tolist()
        ['JFK']
        """
        wanted = explain.pairs_for(self.state, item, user, history, attributes)
        causes = explain.causes_of(self.state, wanted, top and whole_number("top", top), ExecutionContext(threads))
        table = {"because": Labels(causes.because).values, "contribution": causes.amounts}
        if isinstance(item, Ranking) or len(wanted.rows) > 1:
            users = wanted.histories.labels.values[wanted.rows[causes.pairs]]
            table = {"user": users, "item": self.items.values[wanted.items[causes.pairs]]} | table
        return pd.DataFrame(table)

    def reasons(
        self,
        item: Ids | Ranking,
        user: Ids | None = None,
        *,
        history: HistoryLike | None = None,
        attributes: Mapping[str, object] | None = None,
        top: int | None = None,
        threads: int | None = None,
    ) -> Reasons:
        """Return what `explain` does as the arrays line, because, name and contribution, with each cause in words."""
        wanted = explain.pairs_for(self.state, item, user, history, attributes)
        causes = explain.causes_of(self.state, wanted, top and whole_number("top", top), ExecutionContext(threads))
        return explain.named(self.state, wanted, causes)

    def explained(self, ranking: Ranking, threads: int | None = None) -> Ranking:
        """Return this model's lists with a column `because`: each pick's three largest causes, in words."""
        because = explain.in_words(self.state, ranking, ExecutionContext(threads))
        return replace(ranking, extras={**ranking.extras, "because": because})

    def similar_items(
        self, items: Ids | None = None, k: int = 10, *, together: bool = False, **options: Unpack[SimilarOptions]
    ) -> Ranking:
        """Return the items most like one item, several or all. With baskets, those most often bought with it.

        Parameters
        ----------
        together
            Give one list for all the items, as for a cart, by the sum of the similarities to them.
        **options
            The rules of `recommend` that need no user, of which `fill` is here false by default; and the resources.

        Examples
        --------
        >>> lw.ItemKNN().fit("examples/film_club.csv").similar_items("JFK", k=1).to_pandas().neighbor.tolist()
        ['Lincoln']
        """
        rules: dict[str, Any] = dict(options)
        resources = {name: rules.pop(name) for name in Resources.__optional_keys__ & rules.keys()}
        with open_context("Searching", **resources) as context:
            search = ItemSearch(self.state, context, self.learns_from_baskets)
            return related.similar_items(search, items, whole_number("k", k), boolean("together", together), rules)

    def similar_users(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: HistoryLike | None = None,
        **resources: Unpack[Resources],
    ) -> Ranking:
        """Return the users most like one user, several, a newcomer's history, or with neither each user."""
        with open_context("Searching", **resources) as context:
            return similar.similar_users(self.state, users, history, whole_number("k", k), context)

    def best_users(
        self,
        items: Ids,
        k: int = 10,
        *,
        repeats: Repeats | None = None,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Ranking:
        """Return the users who would score an item highest, of those who have not seen it: item, user, score, rank."""
        rule = self.state.repeat_rule(repeats)
        with ExecutionContext(threads, None, progress, "Scoring") as context:
            return similar.best_users(self.state, as_ids(items), whole_number("k", k), rule, context)
