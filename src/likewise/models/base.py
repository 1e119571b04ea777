"""How every recommender is fitted, and brought up to date."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self, Unpack

from likewise.aliases import Column, DataLike, Ids, TableLike
from likewise.data.attributes import AttributeTable
from likewise.data.labels import as_ids
from likewise.data.relation import Relation
from likewise.errors import Option
from likewise.features.weighting import WEIGHTINGS
from likewise.models import fitting
from likewise.models.brief import Brief, divided
from likewise.models.estimator import restore
from likewise.models.parameters import parameter
from likewise.models.planning import Search
from likewise.models.recommender import Recommender
from likewise.models.training import FitCache, Training
from likewise.options import FitOptions
from likewise.reading.later import read_like
from likewise.reading.relations import as_relation
from likewise.recommend import fresh
from likewise.recommend.forgetting import without_users
from likewise.recommend.scorers.base import Scorer
from likewise.runtime.context import ExecutionContext, open_context
lazy from likewise.reading.items import read_items


def _from_bytes(raw: bytes) -> object:
    """Return the model in a pickle of format version 1, which names this function."""
    return restore(raw, "The pickled model")


class Model(Recommender, ABC):
    """A recommender. Subclasses say what is learned; lists, rules, explanations and the file are the same for all."""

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
        None, float, "The age in days, at the data's last event, at which a liking counts half.", least=1e-9
    )
    default_task: ClassVar[str] = "discover"
    nested: ClassVar[str | None] = None  # a parameter whose smaller values can reuse the work of a larger one

    @abstractmethod
    def learn(self, training: Training) -> Scorer:
        """Return the scorer that this model learns from the training data."""

    @classmethod
    def plan(cls, search: Search) -> Model | None:
        """Return the best of this family that `likewise.fit` can find, or None if it is too dear for the data."""
        return search.weighted(cls())

    @property
    def order_power(self) -> float | None:
        """The power by which a liking fades with each later step of a history, or None if order is ignored."""
        return None

    @property
    def leans_popular(self) -> bool:
        """Whether its weights favor best sellers, so that they do not say which items are alike."""
        return False

    def fit(
        self, data: DataLike, items: TableLike | AttributeTable | None = None, **options: Unpack[FitOptions]
    ) -> Self:
        """Learn from the data, and return this model.

        Parameters
        ----------
        data
            A `Relation`, or anything that `read` takes.
        items
            A table with a line for each item. It gives results their titles and filters their attributes, and stands
            in for behavior where an item has had little.
        **options
            task, repeats, seen and users, as in `likewise.fit`; and the resources.

        Examples
        --------
        >>> lw.EASE(l2=2).fit("examples/film_club.csv").summary["users"]
        6
        """
        learning, resources = divided(options)
        with open_context(f"Fitting {type(self).__name__}", **resources) as context:
            relation = as_relation(data, client=resources.get("client"), threads=resources.get("threads"))
            brief = Brief.of(relation, items, self.default_task, **learning)
            self._state = self.fitted_to(relation, context, brief=brief).state
        return self

    def fitted_to(
        self, data: Relation, context: ExecutionContext, cache: FitCache | None = None, brief: Brief | None = None
    ) -> Self:
        """Return a fitted copy. Fits on the same data that share a cache reuse each other's work."""
        brief = brief or Brief()
        if brief.users is not None and data.forgotten:
            brief = replace(brief, users=brief.users.without(data.forgotten))
        if self.order_power is not None:
            data.require_log(Option(type(self).__name__, bare=True))
        training = Training.of(data, self.weighting, self.half_life, context, cache or FitCache(), brief)
        state = fitting.state_of(training, self.learn(training), self.order_power, self.leans_popular)
        return self.with_state(fitting.informed(state, brief, context.local().quiet()))

    def with_items(self, items: TableLike | AttributeTable, id_col: Column | None = None) -> Self:
        """Return the same model with this items table, without a refit. `read_items` describes the arguments."""
        return self.with_state(fitting.with_items(self.state, read_items(items, id_col)))

    def update(self, events: DataLike) -> Self:
        """Return a model that also knows these events, and their users and items. What it learned stays as it is.

        Parameters
        ----------
        events
            A `Relation`, or a table, which is read as the training data was. From the URL of a live service's database
            it takes what it does not have yet, and forgets whom the service was told to.
        """
        return self.with_state(fresh.updated(self.state, events))

    def update_items(self, changes: Mapping[Any, Mapping[str, object]]) -> Self:
        """Return a model in which some items have other attributes, as {item: {column: value}}. Both may be new."""
        return self.with_state(fitting.with_item_changes(self.state, changes, is_strict=True))

    def forget(self, users: Ids) -> Self:
        """Return a model without these users' ids, histories and attributes. What it learned from them stays."""
        return self.with_state(without_users(self.state, as_ids(users)))

    def refit(
        self, data: DataLike, items: TableLike | AttributeTable | None = None, **options: Unpack[FitOptions]
    ) -> Self:
        """Return a model like this one, fitted to other data. The arguments are those of `fit`.

        It has the same parameters, and unless others are given the same task, defaults and tables. Data that is no
        `Relation` is read by its `schema`.
        """
        learning, resources = divided(options)
        state = self.state
        own: dict[str, Any] = {"task": state.task, "repeats": state.repeats, "seen": state.schema.seen, **learning}
        relation = read_like(data, state.schema)
        brief = fitting.brief_of(state, Brief.of(relation, items, **own))
        with open_context(f"Fitting {type(self).__name__}", **resources) as context:
            return self.fitted_to(relation, context, brief=brief)
