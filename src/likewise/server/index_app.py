"""The endpoints over a saved index."""

import hashlib
import time
from collections.abc import Callable, Collection
from pathlib import Path

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST

import likewise as lw
from likewise.errors import LikewiseError
from likewise.server import answers, metrics, schemas
from likewise.server.app import bare_application, json_response
from likewise.server.lines import Json, inward, ranked_lines
from likewise.server.service import NotFound


class IndexService:
    """One index's answers. `on_use` is told the attributes that requests rely on."""

    def __init__(
        self, index: lw.Index, path: Path, threads: int | None, on_use: Callable[[set[str]], None] = lambda _: None
    ) -> None:
        with path.open("rb") as file:
            self.version = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        self.written = path.stat().st_mtime
        self.index = index
        self._catalog = lw.Catalog(index.ids, index.attributes)
        self._threads = threads
        self._on_use = on_use
        if len(index) and not index.ids.repeated():  # so that no request waits for kernels or for the titles
            ranked_lines(self._catalog, index.neighbors(rows=index.ids[:1]), None)

    def nearest(self, question: schemas.Nearest) -> Json:
        ids = self.index.ids
        arguments = question.model_dump(include={"k", "recall", "where"}, by_alias=True, exclude_unset=True)
        for name in ("allow", "deny"):
            arguments[name] = inward(ids, getattr(question, name))
        vectors = question.vectors or (question.vector and [question.vector])
        texts = question.texts if question.text is None else [question.text]
        if not vectors and not texts:
            arguments["rows"] = inward(ids, question.items or [question.item])
            if (places := ids.find(arguments["rows"])).min() < 0:
                raise NotFound(f"The index has no id {arguments['rows'][places.argmin()]!r}.")
        elif (
            vectors
            and self.index.summary["measure"] != "text"
            and {len(each) for each in vectors} != {width := self.index.summary["columns"]}
        ):
            raise LikewiseError(f"Each vector must have {width} numbers, as the index's rows do.")
        ranking = self.index.neighbors(vectors or texts, **arguments, threads=self._threads, progress=False)
        common: Json = {"model_version": self.version}
        named = [*(question.allow or ()), *(question.deny or ())]
        if unknown := [each for each, at in zip(named, ids.find(inward(ids, named)), strict=True) if at < 0]:
            common["unknown"] = unknown
        lines, lists = ranked_lines(self._catalog, ranking, question.fields)
        if self._catalog.attributes is not None and not self._catalog.attributes.names_titles:
            for line in lines:
                del line["title"]
        results = [{"items": each, **common} for each in lists]
        self._on_use({*(question.where or ()), *(question.fields or ())})
        return {"results": results} if question.items or question.vectors or question.texts else results[0]


def index_application(
    current: Callable[[], IndexService], api_key: str | None = None, hosts: Collection[str] | None = ()
) -> FastAPI:
    """Return the application. `current` is asked once for each request."""
    app = bare_application(lambda: current().version, api_key, hosts)

    @app.get("/health", response_model=answers.Health)
    async def health() -> Response:
        """It needs no API key."""
        return json_response({"status": "ok"})

    @app.post("/similar", response_model=answers.Ranked | answers.Results)
    def similar(question: schemas.Nearest) -> Response:
        """The rows most like a vector or a text, or like one of the index's own; or a list for each of several."""
        return json_response(current().nearest(question))

    @app.get("/model")
    def model() -> Response:
        """Which index is being served."""
        service = current()
        return json_response({"version": service.version, **service.index.summary})

    @app.get("/metrics", name="metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def counts() -> Response:
        """Requests and the index's age, for Prometheus."""
        service = current()
        own = metrics.of_model(service.version, time.time() - service.written, None)
        return Response(metrics.latest() + own, media_type=CONTENT_TYPE_LATEST)

    return app
