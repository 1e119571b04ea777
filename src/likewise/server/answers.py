"""One model's answers, as plain values ready for JSON."""

import datetime
import itertools
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from likewise.data.labels import Labels
from likewise.data.ranking import Ranking
from likewise.errors import LikewiseError
from likewise.models.base import Model
from likewise.models.explaining import named_causes
from likewise.server import schemas
from likewise.writing.tables import for_json

Json = dict[str, Any]


class NotFound(LikewiseError):
    """An id that the model does not know."""


def _outward(label: Any) -> Any:
    return for_json(label) if type(label) in (str, int, float) else str(label)


def _folded(texts: Any) -> Any:
    """Without case or accents."""
    return pc.utf8_lower(pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\p{Mn}", ""))


class _Ids:
    """Ids that JSON has no type for, such as dates and UUIDs, travel as text."""

    def __init__(self, labels: Labels) -> None:
        others = labels if labels.values.dtype == object else ()
        self._by_text = {str(label): label for label in others if type(label) not in (str, int, float)}

    def __call__(self, given: Any) -> Any:
        if not self._by_text or given is None:
            return given
        if isinstance(given, dict):
            return {self(key): value for key, value in given.items()}
        return list(map(self, given)) if isinstance(given, list) else self._by_text.get(given, given)


class Answers:
    def __init__(self, model: Any, threads: int | None = None) -> None:
        if not isinstance(model, Model):
            raise LikewiseError("A RatingPredictor predicts ratings and makes no lists. Fit another model to serve.")
        self.model, self._threads = model, threads
        self._users, self._items = _Ids(model.users), _Ids(model.items)
        self._titles = None if model.catalogue is None else model.catalogue.titles_of(model.items)
        self.about = {
            "model": repr(model),
            "users": len(model.users),
            "items": len(model.items),
            "loaded": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        }

    def warmed(self) -> Answers:
        """With its kernels loaded and its indexes built, so that no request waits for them."""
        users, item = list(map(_outward, self.model.users[:64])), self.search("", 1)["items"][0]["item"]
        for count in (1, 8, 64):
            self.lists(users[:count], 10)
        self.recommend(schemas.Recommend(history=[item], deny=[item], explain=True))
        self.recommend(schemas.Recommend(history=[]))
        self.similar(schemas.Similar(item=item))
        return self

    def _described(self, places: Any) -> list[Json]:
        items = map(_outward, self.model.items.values[places].tolist())
        if self._titles is None:
            return [{"item": item} for item in items]
        return [{"item": item, "title": title or None} for item, title in zip(items, self._titles[places], strict=True)]

    def _ranked(self, ranking: Ranking, explain: bool = False) -> list[Json]:
        lines, edges = self._described(ranking.ids), ranking.indptr.tolist()
        for line, score in zip(lines, ranking.scores.tolist(), strict=True):
            line["score"] = score
        lists = [lines[start:stop] for start, stop in itertools.pairwise(edges)]
        for listed in lists:
            for rank, line in enumerate(listed, 1):
                line["rank"] = rank
        if (sources := ranking.extras.get("source")) is not None:
            for line, source in zip(lines, sources.labels.values[sources.codes], strict=True):  # type: ignore[union-attr]
                line["source"] = source
        if explain:
            for line in lines:
                line["reasons"] = []
            for pair, reason in self._reasons(named_causes(self.model, ranking, threads=self._threads)):
                lines[pair]["reasons"].append(reason)
        unknown = {"unknown": list(map(_outward, ranking.unknown))} if ranking.unknown else {}
        return [{"items": listed, **unknown} for listed in lists]

    @staticmethod
    def _reasons(causes: tuple[Any, ...]) -> list[tuple[int, Json]]:
        return [
            (pair, {"because": _outward(because), "name": name, "contribution": amount})
            for pair, because, name, amount in zip(*(column.tolist() for column in causes), strict=True)
        ]

    def _options(self, question: schemas.Filters) -> Json:
        names = question.model_fields_set & schemas.Rules.model_fields.keys() - {"explain"}
        options = {name: getattr(question, name) for name in names}
        options |= {name: self._items(options[name]) for name in ("allow", "deny") if name in options}
        if question.where:
            options["where"] = {
                name: (test.min, test.max) if isinstance(test, schemas.Range) else test
                for name, test in question.where.items()
            }
        return options | {"where": options.get("where") or None, "threads": self._threads, "progress": False}

    def lists(self, users: list[Any], k: int) -> list[Json]:
        return self._ranked(self.model.recommend(self._users(users), k, threads=self._threads, progress=False))

    def _for_one(self, user: Any, history: Any, rules: schemas.Rules) -> Json:
        ranking = self.model.recommend(self._users(user), history=self._items(history), **self._options(rules))
        return self._ranked(ranking, rules.explain)[0]

    def recommend(self, question: schemas.Recommend) -> Json:
        return self._for_one(question.user, question.history, question)

    def batch(self, question: schemas.Batch) -> Json:
        if question.histories is None:
            ranking = self.model.recommend(self._users(question.users), **self._options(question))
            return {"results": self._ranked(ranking, question.explain)}
        nobody: list[Any] = [None] * len(question.histories)
        users = question.users or nobody
        return {"results": [self._for_one(*pair, question) for pair in zip(users, question.histories, strict=True)]}

    def _known_item(self, item: Any) -> Any:
        if (item := self._items(item)) not in self.model.items:
            raise NotFound(f"The model does not know the item {item!r}.")
        return item

    def similar(self, question: schemas.Similar) -> Json:
        return self._ranked(self.model.similar_items([self._known_item(question.item)], **self._options(question)))[0]

    def explain(self, question: schemas.Explain) -> Json:
        subject = (self._known_item(question.item), self._users(question.user), self._items(question.history))
        causes = named_causes(self.model, *subject, top=question.top, threads=self._threads)
        return {"reasons": [reason for _, reason in self._reasons(causes)]}

    def likings(self, user: str, k: int) -> Json:
        """The latest first, or without times the strongest."""
        if self._users(user) not in self.model.users:
            raise NotFound(f"The model does not know the user {user!r}.")
        batch = self.model.batch([self._users(user)], None)
        liked = np.flatnonzero(np.isin(batch.entries.indices, self.model._fitted.history.weigh(batch).likings.indices))
        order = np.argsort(-(batch.entries.data if batch.times is None else batch.times)[liked], kind="stable")
        return {"items": self._described(batch.entries.indices[liked[order[:k]]])}

    @cached_property
    def _searchable(self) -> tuple[Any, Any, Any]:
        """The items, most popular first, with their names and ids as they are searched."""
        order, items = np.argsort(-self.model._fitted.popular.values, kind="stable"), self.model.items
        names, ids = self.model.names_of(items)[order], list(map(str, items[order]))
        return order, _folded(pa.array(names, pa.string())), _folded(pa.array(ids, pa.string()))

    def search(self, text: str, k: int) -> Json:
        """Items with this id, or with every word in their name. Exact matches come first, then popular ones."""
        order, names, ids = self._searchable
        if not (wanted := _folded(pa.array([text.strip()]))[0].as_py()):
            return {"items": self._described(order[:k])}
        found = np.arange(len(order))
        for word in wanted.split():
            found = found[pc.match_substring(names.take(found), word).to_numpy(zero_copy_only=False)]
        exact = np.flatnonzero(pc.or_(pc.equal(ids, wanted), pc.equal(names, wanted)).to_numpy(zero_copy_only=False))
        return {"items": self._described(order[list(dict.fromkeys([*exact[:k], *found[:k]]))[:k]])}
