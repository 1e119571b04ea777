"""One model's answers, as plain values ready for JSON."""

import datetime
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import likewise as lw
from likewise.aliases import Id
from likewise.errors import LikewiseError
from likewise.server import metrics, schemas
from likewise.server.lines import Json, described, inward, outward, ranked_lines

type Person = tuple[Any, Any]
"""A user's id and a history, either of which may be None."""

NOBODY = "\0"  # an id that no user can have
REASONS = 3  # for each pick of an explained list
_OF_THE_ANSWER = {"explain", "fields", "user", "users", "history", "histories", "item", "items", "where"}


class NotFound(LikewiseError):
    """An id that the model does not know."""


class ReadOnly(LikewiseError):
    """A write, to a service that has no database."""


def _moment(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="seconds")


def _items_of(history: Any) -> list[Any]:
    return [each["item"] if isinstance(each, dict) else each for each in history or ()]


class ModelService:
    """`on_use` is told the attributes that requests rely on."""

    def __init__(
        self,
        model: lw.Model,
        threads: int | None = None,
        events: str | None = None,
        written: float | None = None,
        on_use: Callable[[Iterable[str]], None] = lambda _: None,
    ) -> None:
        self.version = model.version
        self.live = None if events is None else lw.Live(model, events)
        self.loaded = time.time()
        self.written = written or self.loaded
        self._model = model
        self._threads = threads
        self._on_use = on_use

    def model(self) -> lw.Model:
        """Return the model with all that any worker has been told."""
        return self._model if self.live is None else self.live.current()

    def writable(self) -> lw.Live:
        if self.live is None:
            raise ReadOnly("This server has nowhere to keep that. Start it with --events sqlite:///events.db.")
        return self.live

    def warmed(self) -> ModelService:
        """Return the service with its kernels loaded and its indexes built, so that no request waits for them."""
        model = self.model()
        users = list(map(outward, model.users[:64]))
        item = self.search("", 1)["items"][0]["item"]
        self.search(str(item), 1)
        for count in (1, 8, 64):
            self._lists(model, [(user, None) for user in users[:count]], schemas.Rules())
        self._lists(model, [(users[0], [item]), (None, None)], schemas.Rules(deny=[item], explain=True))
        self.similar(schemas.Similar(item=item))
        return self

    def about(self) -> Json:
        model = self.model()
        return {
            "model": repr(model),
            "version": self.version,
            "task": model.task,
            "users": len(model.users),
            "items": len(model.items),
            "attributes": model.catalog.choices,
            "written": _moment(self.written),
            "loaded": _moment(self.loaded),
        }

    def _arguments(self, model: lw.Model, question: schemas.ItemRules) -> Json:
        """Return the keywords that a request states. The others keep the library's defaults."""
        arguments = {name: getattr(question, name) for name in question.model_fields_set - _OF_THE_ANSWER}
        for name in arguments.keys() & {"allow", "deny", "pin", "boost"}:
            arguments[name] = inward(model.items, arguments[name])
        if question.where:
            arguments["where"] = question.model_dump(include={"where"}, by_alias=True, exclude_unset=True)["where"]
        return arguments | {"threads": self._threads, "progress": False}

    def _answers(
        self, model: lw.Model, ranking: lw.Ranking, rules: schemas.ItemRules, explain: bool = False
    ) -> list[Json]:
        """Return an answer for each of a ranking's rows."""
        lines, lists = ranked_lines(model.catalog, ranking, rules.fields)
        if explain:
            for line in lines:
                line["reasons"] = []
            for at, reason in self._reasons(model, ranking, top=REASONS):
                lines[at]["reasons"].append(reason)
        common: Json = {"model_version": self.version}
        if not rules.model_fields_set <= {"k", "user", "history"}:
            by_item = [item for item, factor in (rules.boost or {}).items() if not isinstance(factor, dict)]
            self._on_use(rules.columns() - set(by_item))
            if unknown := self._unknown(
                model, [*(rules.allow or ()), *(rules.deny or ()), *(rules.pin or ()), *by_item]
            ):
                common["unknown"] = unknown
        return [{"items": listed, **common} for listed in lists]

    def _unknown(self, model: lw.Model, items: list[Any]) -> list[object]:
        places = model.items.find(inward(model.items, items)).tolist() if items else []
        return list(dict.fromkeys(item for item, at in zip(items, places, strict=True) if at < 0))

    def _reasons(self, model: lw.Model, subject: lw.Ranking | Id, **whom: Any) -> list[tuple[int, Json]]:
        """Return each reason, after the number of the score that it is part of."""
        columns = (column.tolist() for column in model.reasons(subject, threads=self._threads, **whom))
        reasons = []
        for line, because, name, amount in zip(*columns, strict=True):
            if self.live and name == f"user {because}" and self.live.has_forgotten(because):
                because = name = "similar people"
            reasons.append((line, {"because": outward(because), "name": name, "contribution": amount}))
        return reasons

    def _lists(self, model: lw.Model, people: Sequence[Person], rules: schemas.Rules) -> list[Json]:
        users = inward(model.users, [NOBODY if user is None else user for user, _ in people])
        batch = None
        if any(history for _, history in people):
            batch = lw.Batch([inward(model.items, history) for _, history in people])
        ranking = model.recommend(users, history=batch, **self._arguments(model, rules))
        answers = self._answers(model, ranking, rules, rules.explain)
        if unknown := set(map(outward, ranking.unknown)):
            for answer, (_, history) in zip(answers, people, strict=True):
                if own := [item for item in map(outward, _items_of(history)) if item in unknown]:
                    answer["unknown"] = list(dict.fromkeys([*own, *answer.get("unknown", ())]))
        return answers

    def lists(self, people: Sequence[Person], rules: schemas.Rules) -> list[Json]:
        """Return each person's list, and count them."""
        model = self.model()
        answers = self._lists(model, people, rules)
        named = inward(model.users, [user for user, _ in people if user is not None])
        metrics.count_lists(answers, unknown_users=int((model.users.find(named) < 0).sum()))
        return answers

    def batch(self, question: schemas.Batch) -> Json:
        return {
            "results": self.lists(list(itertools.zip_longest(question.users or (), question.histories or ())), question)
        }

    def _known_items(self, model: lw.Model, given: list[Any]) -> list[Id]:
        if unknown := self._unknown(model, given):
            raise NotFound(f"The model does not know the item {unknown[0]!r}.")
        return inward(model.items, given)

    def similar(self, question: schemas.Similar) -> Json:
        model = self.model()
        items = self._known_items(model, question.items or [question.item])
        answers = self._answers(model, model.similar_items(items, **self._arguments(model, question)), question)
        return answers[0] if question.items is None or question.together else {"results": answers}

    def explain(self, question: schemas.Explain) -> Json:
        model = self.model()
        (item,) = self._known_items(model, [question.item])
        user = inward(model.users, question.user)
        history = inward(model.items, question.history or [])
        reasons = self._reasons(
            model, item, top=question.top, user=user, history=history, attributes=question.attributes
        )
        return {"reasons": [reason for _, reason in reasons]}

    def likings(self, user: str, k: int) -> Json:
        model = self.model()
        try:
            liked = model.liked_items(inward(model.users, user))
        except LikewiseError as error:
            raise NotFound(str(error)) from None
        return {"items": described(model.catalog, model.items.find(liked[:k])), "total": len(liked)}

    def search(self, text: str, k: int, ids: Sequence[str] = ()) -> Json:
        model = self.model()
        places = model.items.find(inward(model.items, list(ids)) if ids else model.search_items(text, k))
        return {"items": described(model.catalog, places[places >= 0])}

    def store(self, batches: Sequence[Sequence[Any]]) -> list[int]:
        """Store batches of checked events in one transaction, and return how many of each were new."""
        counts = self.writable().store(batches)
        items = inward(self._model.items, [event.item for batch in batches for event in batch])
        metrics.count_events(sum(counts), len(items), int((self.model().items.find(items) < 0).sum()))
        return counts

    def change_items(self, question: schemas.ItemChanges) -> Json:
        changes: dict[Id, Json] = {}
        for change in question.items:
            changes.setdefault(change.item, {}).update(change.model_extra or {})
        self.writable().update_items(changes)
        return {"changed": len(changes)}

    def forget(self, user: str) -> Json:
        self.writable().forget(user)
        return {"forgotten": user}
