"""The contract that every recommender keeps."""

import copy
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from likewise.aliases import Array, Memory, Progress
from likewise.arrays.csr import CsrMatrix
from likewise.backends.dask.blocks import held_entries
from likewise.backends.dask.recommend import likings_on
from likewise.checks import real_number, whole_number
from likewise.data.labels import Labels, as_ids
from likewise.data.ranking import Ranking
from likewise.data.relation import Relation
from likewise.data.summary import Summary
from likewise.errors import LikewiseError, listing, notice
from likewise.models import explaining, relatives, rules, storage
from likewise.models.fitted import Fitted, required
from likewise.models.forms import Form
from likewise.models.history import Batch, History
from likewise.models.lists import Request
from likewise.models.naming import resolve
from likewise.models.parameters import Parameterised, parameter
from likewise.reading.relations import as_relation
from likewise.runtime.context import ExecutionContext, open_context
from likewise.runtime.memory import require_memory

WEIGHTINGS = ("binary", "log", "tfidf", "bm25")


class Training(NamedTuple):
    """What a model learns from."""

    likings: CsrMatrix  # users by items, weighted
    data: Relation
    context: ExecutionContext
    notes: dict[str, Any]  # what the model wants its summary to say
    shared: dict[Any, Any]  # work that other fits on the same likings may reuse


@dataclass(eq=False, repr=False)
class Learner(Parameterised):
    """Parameters, and once fitted a state that is saved beside them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._state: Any = None

    @property
    def _fitted(self) -> Any:
        if self._state is None:
            raise LikewiseError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def save(self, path: str | Path) -> None:
        """Write one file that `likewise.load` opens. An older file stays whole until the new one replaces it."""
        storage.write([self, self._fitted], path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (b"".join(storage.pieces([self, self._state])),)

    def __copy__(self) -> Self:
        twin = replace(self)
        twin._state = self._state
        return twin


def assemble(content: Any, name: str) -> Any:
    """A model from what its file holds."""
    if not (isinstance(content, list) and len(content) == 2 and isinstance(content[0], Learner)):
        raise LikewiseError(f"{name} is damaged: it holds no model.")
    model, model._state = content[0], content[1]
    return model


def _from_bytes(raw: bytes) -> Any:
    import likewise.models.registry  # noqa: F401

    return assemble(storage.parse(raw, "The pickled model"), "The pickled model")


@dataclass(eq=False, repr=False)
class Model(Learner, ABC):
    _: KW_ONLY
    weighting: str | None = parameter(
        "binary",
        str,
        "How counts or ratings weigh; none keeps them as they are.",
        optional=True,
        choices=WEIGHTINGS,
        search=list(WEIGHTINGS),
    )
    half_life: float | None = parameter(
        None,
        float,
        "The age in days, at the data's last event, at which a liking counts half.",
        least=1e-9,
    )
    learns_from_baskets = False
    learns_from_shards = False  # whether `learn` treats the likings only in ways that `Shards` allow
    nested: ClassVar[str | None] = None  # a parameter whose smaller values can reuse the work of a larger one

    @abstractmethod
    def learn(self, training: Training) -> Form:
        """All that a model has to say for itself."""

    def fit(
        self,
        data: Any,
        items: Any = None,
        *,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: Any = None,
    ) -> Self:
        """Learn from a Relation, or from anything that `read` takes, and return this model.

        `items` is a table with a line for each item. It gives filters their attributes, and new items their features.
        """
        with open_context(f"Fitting {type(self).__name__}", threads, memory, progress, device, client) as context:
            model = self.fitted_to(as_relation(data, client=context.cluster), context, {})
        self._state = (model if items is None else model.with_items(items))._state
        return self

    def fitted_to(self, data: Relation, context: ExecutionContext, shared: dict[Any, Any]) -> Self:
        """A fitted copy. Fits on the same data that pass the same `shared` reuse each other's work."""
        model = replace(self)
        if context.cluster and not self.learns_from_shards:
            notice(f"{type(self).__name__} is fitted on this machine. ItemKNN and SVD are fitted on a cluster.")
            context = context.local()
        if shared.get("weighting") != (weighting := (self.weighting, self.half_life)):
            shared.clear()
            history = History.of(data, *weighting)
            cluster = context.cluster
            likings = (
                likings_on(cluster, history, held_entries(data, cluster)) if cluster else history.everyone().likings
            )
            shared.update(weighting=weighting, history=history, likings=likings)
        history, training = shared["history"], Training(shared["likings"], data, context, {}, shared)
        form, is_learned = model.learn(training), training.likings.sum(axis=0) > 0
        if history.baskets is not None:
            is_learned[history.baskets.indices] = True
        model._state = Fitted(history, form, is_learned, notes=training.notes)
        return model

    def _with(self, **changes: Any) -> Self:
        model = copy.copy(self)
        model._state = replace(self._fitted, **changes)
        return model

    def with_items(self, items: Any, id_col: Any = None) -> Self:
        """The same model with this items table, without a refit."""
        from likewise.models.catalogue import Catalogue

        catalogue, history = Catalogue.read(items, id_col), self._fitted.history
        everything, places = history.items.extended(catalogue.ids)
        if places.min(initial=len(history.items)) >= len(history.items):
            raise LikewiseError(
                f"No id in the items table ({catalogue.ids[:3]}) is an item of the data "
                f"({history.items[:3]}). Put the ids first."
            )
        return self._with(history=history.widened(everything), item_ids=catalogue.ids, item_table=catalogue.to_bytes())

    def update(self, events: Any) -> Self:
        """A model that also knows these events, and their users and items. What it learned stays as it is."""
        return self._with(history=self._fitted.history.updated(events))

    @property
    def users(self) -> Labels:
        return self._fitted.history.users

    @property
    def items(self) -> Labels:
        return self._fitted.history.items

    @property
    def catalogue(self) -> Any:
        return self._fitted.catalogue

    def names_of(self, items: Any) -> Array:
        """Each item's title, or where it has none its id as text."""
        items = as_ids(items)
        titles = self.catalogue.titles_of(items) if self.catalogue else [""] * len(items)
        return np.array([title or str(item) for item, title in zip(items, titles, strict=True)], object)

    def find_items(self, names: Any) -> list[Any]:
        """The ids of the items with these titles or ids, whatever their case, accents, article or year."""
        return resolve([str(name) for name in as_ids(names)], self.items, self.catalogue)

    def titled(self, ranking: Ranking, explain: bool = False) -> Ranking:
        """This model's lists or similar items, with titles. With `explain`, each pick's main causes follow in words."""
        if getattr(ranking, "targets", None) is not self.items:
            raise LikewiseError("titled takes a Ranking from this model's recommend or similar_items.")
        if explain:
            because = explaining.in_words(self, ranking).to_numpy(zero_copy_only=False)
            ranking = replace(ranking, extras={**ranking.extras, "because": because})
        return ranking.with_titles(self.names_of, of_rows=ranking.origin is None)

    @property
    def summary(self) -> Summary:
        """Its parameters and sizes, and whatever the fit had to say."""
        fitted = self._fitted
        counts = {"users": len(self.users), "items": len(self.items), "entries": len(fitted.history.entries.data)}
        notes = {key: value for key, value in fitted.notes.items() if key != "leaderboard"}
        return Summary(
            model=type(self).__name__, **self.parameters, **counts, new_items=int(fitted.is_new.sum()), **notes
        )

    @property
    def leaderboard(self) -> Any:
        """For a model that `fit` or `tune` chose: a DataFrame of what was tried, best first. Otherwise None."""
        import pandas as pd

        return pd.DataFrame(lines) if (lines := self._fitted.notes.get("leaderboard")) else None

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        user: Any = None,
        out: str | Path | None = None,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: Any = None,
        **rules: Any,
    ) -> Any:
        """A `Ranking` of the best k items for one user, several, a newcomer's history, or with neither everyone.

        Args:
            history: items, {item: value}, a Series, or a Relation or table of many users. With `users`, it is added to
                what the model has stored of them.
            out: a .parquet or .csv file to stream the lists to. Its path is then returned. With `client`, the workers
                write Parquet themselves, as a folder of parts.
            allow, deny: item ids; or, for each user, {user: ids} or a table of users and items.
            where: conditions on the items table, such as {"genres": "Comedy", "price": (None, 20)}.
            max_per: caps by a column of the items table, such as {"artist": 2}.
            diversity: from 0 to 1, how much score to give up for items unlike those already listed.
            repeats: admit items that the user has seen.
            fill: complete short lists with popular items.
            min_score: drop what the model scored lower.
            new_items: keep this many places for items that only the items table knows.
        """
        if user is not None and users is not None:
            raise LikewiseError("Pass users= or user=, not both.")
        with open_context("Recommending", threads, memory, progress, device, client) as context:
            batch = self.batch(user if users is None else users, history)
            request = self.request(batch, k, **rules)
            if out is not None:
                request.write(batch, out, context)
                return Path(out)
            remedy = "Ask for fewer, or stream them to a file with out=."
            require_memory(18 * len(batch.own) * request.k, "A list for each of these users", remedy)
            return request.ranking(batch, *request.all_lists(batch, context))

    def batch(self, users: Any, history: Any) -> Batch:
        return self._fitted.history.batch(users, history)

    def request(
        self,
        batch: Batch,
        k: int,
        *,
        allow: Any = None,
        deny: Any = None,
        where: Any = None,
        max_per: Any = None,
        diversity: float = 0.0,
        repeats: bool = False,
        fill: bool = True,
        min_score: float | None = None,
        new_items: int = 0,
        **unknown: Any,
    ) -> Request:
        if unknown:
            raise LikewiseError(f"recommend has no option {listing(unknown)}. See help(model.recommend).")
        fitted, items, allow, deny = self._fitted, self.items, rules.tidied(allow), rules.tidied(deny)
        if whole_number("new_items", new_items, least=0):
            required(fitted.catalogue, "new_items")
        return Request(
            fitted,
            min(whole_number("k", k), len(items)),
            rules.eligible(items, None if where is None else fitted.catalogue, allow, deny, where),
            rules.per_user(allow, batch.users, items) if rules.is_per_user(allow) else None,
            rules.per_user(deny, batch.users, items)[0] if rules.is_per_user(deny) else None,
            repeats,
            fill,
            None if min_score is None else real_number("min_score", min_score),
            new_items,
            rules.Mixture.of(fitted, max_per, diversity) if max_per or diversity or new_items else None,
        )

    def explain(
        self, item: Any, user: Any = None, *, history: Any = None, top: int | None = None, threads: int | None = None
    ) -> Any:
        """A DataFrame of what an item's score is made of, largest part first: because, contribution.

        Given a `Ranking` from `recommend`, it explains every line, and adds the columns user and item.
        `top` keeps that many causes, and sums the others into a line of their own.
        """
        return explaining.explain(
            self._fitted, item, user, history, top and whole_number("top", top), ExecutionContext(threads)
        )

    def similar_items(
        self,
        items: Any = None,
        k: int = 10,
        *,
        allow: Any = None,
        deny: Any = None,
        where: Any = None,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: Any = None,
    ) -> Ranking:
        """The items most like one item, several or all. With baskets, those most often bought with it."""
        allow, deny = rules.tidied(allow), rules.tidied(deny)
        if rules.is_per_user(allow) or rules.is_per_user(deny):
            raise LikewiseError("For similar items, allow and deny are plain lists of ids.")
        with open_context("Searching", threads, memory, progress, device, client) as context:
            allowed = rules.eligible(self.items, None if where is None else self.catalogue, allow, deny, where)
            return relatives.similar_items(
                self._fitted, items, whole_number("k", k), allowed, self.learns_from_baskets, context
            )

    def similar_users(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        threads: int | None = None,
        memory: Memory = None,
        progress: Progress = None,
        device: str | None = None,
        client: Any = None,
    ) -> Ranking:
        """The users most like one user, several, a newcomer's history, or with neither each user."""
        with open_context("Searching", threads, memory, progress, device, client) as context:
            return relatives.similar_users(self._fitted, users, history, whole_number("k", k), context)

    def best_users(
        self, items: Any, k: int = 10, *, repeats: bool = False, threads: int | None = None, progress: Progress = None
    ) -> Ranking:
        """The users who would score an item highest, among those who have not seen it: item, user, score, rank."""
        with open_context("Scoring", threads, None, progress) as context:
            return relatives.best_users(self._fitted, items, whole_number("k", k), repeats, context)
