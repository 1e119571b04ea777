"""One model's answers, as plain values ready for JSON."""

import datetime
import itertools
from typing import Any

import likewise as lw
from likewise.aliases import Array, Id
from likewise.errors import LikewiseError
from likewise.server import schemas
from likewise.writing import for_json

type Json = dict[str, Any]

_JSON_IDS = (str, int, float)
REASONS = 3  # for each pick of an explained list


class NotFound(LikewiseError):
    """An id that the model does not know."""


def _outward(label: Id) -> object:
    return for_json(label) if type(label) in _JSON_IDS else str(label)


class _Inward:
    """Turns ids from JSON into a model's own. Those that JSON has no type for, such as dates, travel as text."""

    def __init__(self, labels: lw.Labels) -> None:
        is_plain = labels.is_text or labels.values.dtype != object
        self._by_text = {} if is_plain else {str(label): label for label in labels if type(label) not in _JSON_IDS}

    def __call__(self, given: Any) -> Any:
        if not self._by_text or given is None:
            return given
        if isinstance(given, dict):
            return {self(key): value for key, value in given.items()}
        return list(map(self, given)) if isinstance(given, list) else self._by_text.get(given, given)


class ModelService:
    def __init__(self, model: lw.Model, threads: int | None = None) -> None:
        self.model = model
        self._threads = threads
        self._users = _Inward(model.users)
        self._items = _Inward(model.items)
        self._titles = None if model.catalog.attributes is None else model.catalog.titles_of(model.items)
        self.about = {
            "model": repr(model),
            "task": model.task,
            "users": len(model.users),
            "items": len(model.items),
            "loaded": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        }

    def warmed(self) -> ModelService:
        """Return the service with its kernels loaded and its indexes built, so that no request waits for them."""
        users = list(map(_outward, self.model.users[:64]))
        for count in (1, 8, 64):
            self.lists(users[:count], 10)
        item = self.search("", 1)["items"][0]["item"]
        self.search(str(item), 1)
        self.recommend(schemas.Recommend(history=[item], deny=[item], explain=True))
        self.recommend(schemas.Recommend(history=[]))
        self.similar(schemas.Similar(item=item))
        return self

    def _described(self, places: Array) -> list[Json]:
        items = map(_outward, self.model.items.values[places].tolist())
        if self._titles is None:
            return [{"item": item} for item in items]
        return [{"item": item, "title": title or None} for item, title in zip(items, self._titles[places], strict=True)]

    def _ranked(self, ranking: lw.Ranking, filters: schemas.Filters | None = None, explain: bool = False) -> list[Json]:
        """Return an answer for each of a ranking's rows."""
        lines = self._described(ranking.ids)
        for line, score in zip(lines, ranking.scores.tolist(), strict=True):
            line["score"] = score
        lists = [lines[start:stop] for start, stop in itertools.pairwise(ranking.indptr.tolist())]
        for listed in lists:
            for rank, line in enumerate(listed, 1):
                line["rank"] = rank
        sources = ranking.column("source")
        if sources is not None:
            for line, source in zip(lines, sources, strict=True):
                line["source"] = source
        if explain:
            for line in lines:
                line["reasons"] = []
            for at, reason in self._reasons(ranking, top=REASONS):
                lines[at]["reasons"].append(reason)
        strangers = [*map(_outward, ranking.unknown), *(self._unknown_in(filters) if filters else ())]
        unknown = {"unknown": strangers} if strangers else {}
        return [{"items": listed, **unknown} for listed in lists]

    def _unknown_in(self, filters: schemas.Filters) -> list[object]:
        listed = [*(filters.allow or ()), *(filters.deny or ())]
        places = self.model.items.find(self._items(listed)).tolist() if listed else []
        return [item for item, at in zip(listed, places, strict=True) if at < 0]

    def _reasons(self, subject: lw.Ranking | Id, **whom: Any) -> list[tuple[int, Json]]:
        """Return each reason, after the number of the score that it is part of."""
        columns = (column.tolist() for column in self.model.reasons(subject, threads=self._threads, **whom))
        return [
            (line, {"because": _outward(because), "name": name, "contribution": amount})
            for line, because, name, amount in zip(*columns, strict=True)
        ]

    def _arguments(self, question: schemas.Filters) -> Json:
        """Return the keywords that a request states. The others keep the library's defaults."""
        names = question.model_fields_set & schemas.Rules.model_fields.keys() - {"explain", "where"}
        arguments = {name: getattr(question, name) for name in names}
        arguments |= {name: self._items(arguments[name]) for name in ("allow", "deny") if name in arguments}
        if question.where:
            arguments["where"] = question.model_dump(include={"where"}, by_alias=True, exclude_unset=True)["where"]
        return arguments | {"threads": self._threads, "progress": False}

    def lists(self, users: list[object], k: int) -> list[Json]:
        """Return each user's list, without any rules."""
        return self._ranked(self.model.recommend(self._users(users), k, threads=self._threads, progress=False))

    def _history(self, given: object) -> Any:
        if isinstance(given, list) and given and isinstance(given[0], schemas.Happening):
            return [dict(event) | {"item": self._items(event.item)} for event in given]
        return self._items(given)

    def _for_one(self, user: object, history: object, rules: schemas.Rules) -> Json:
        ranking = self.model.recommend(self._users(user), history=self._history(history), **self._arguments(rules))
        return self._ranked(ranking, rules, rules.explain)[0]

    def recommend(self, question: schemas.Recommend) -> Json:
        return self._for_one(question.user, question.history, question)

    def batch(self, question: schemas.Batch) -> Json:
        if question.histories is None:
            ranking = self.model.recommend(self._users(question.users), **self._arguments(question))
            return {"results": self._ranked(ranking, question, question.explain)}
        people = itertools.zip_longest(question.users or (), question.histories)
        return {"results": [self._for_one(user, history, question) for user, history in people]}

    def _known_item(self, given: object) -> Id:
        item = self._items(given)
        if item not in self.model.items:
            raise NotFound(f"The model does not know the item {item!r}.")
        return item

    def similar(self, question: schemas.Similar) -> Json:
        ranking = self.model.similar_items([self._known_item(question.item)], **self._arguments(question))
        return self._ranked(ranking, question)[0]

    def explain(self, question: schemas.Explain) -> Json:
        whom = {"user": self._users(question.user), "history": self._history(question.history)}
        whom["attributes"] = question.attributes
        reasons = self._reasons(self._known_item(question.item), top=question.top, **whom)
        return {"reasons": [reason for _, reason in reasons]}

    def likings(self, user: str, k: int) -> Json:
        if self._users(user) not in self.model.users:
            raise NotFound(f"The model does not know the user {user!r}.")
        return {"items": self._described(self.model.items.find(self.model.liked_items(self._users(user))[:k]))}

    def search(self, text: str, k: int) -> Json:
        return {"items": self._described(self.model.items.find(self.model.search_items(text, k)))}
