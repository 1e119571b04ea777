"""The endpoints."""

import asyncio
import codecs
import warnings
from collections.abc import Callable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import from_json, to_json

import likewise as lw
from likewise.errors import LikewiseError, UnknownItemsWarning
from likewise.server import guard, metrics, schemas
from likewise.server.batching import AdaptiveExecutor, MicroBatcher
from likewise.server.service import ModelService, NotFound

_PAGE = {"/": "text/html", "/explorer.css": "text/css", "/explorer.js": "text/javascript"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_PROBLEMS: dict[int | str, dict[str, object]] = {
    status: {"model": schemas.Problem} for status in (400, 401, 404, 413, 422)
}
_PLAIN = {"user", "k"}  # requests that can be answered together
_COSTLY = {"where", "max_per", "diversity", "new_items", "explain"}
Count = Annotated[int, Query(ge=1, le=schemas.MOST_K)]


class _StrictRequest(Request):
    """Python's own JSON parser lets half a surrogate pair through, which can be neither looked up nor sent back."""

    async def json(self) -> object:
        body = await self.body()
        try:
            return from_json(body.removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            detail = f"The body must be JSON in UTF-8, with no character cut in half: {error}."
            raise HTTPException(422, detail) from None


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[object, object, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            return await handle(_StrictRequest(request.scope, request.receive))

        return strictly


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def _describe(error: RequestValidationError) -> str:
    """Return the most telling fault, without the input, which may be huge."""
    faults = sorted(error.errors()[:50], key=lambda fault: (fault["type"].endswith("_type"), -len(fault["loc"])))
    place = faults[0]["loc"][1:2]
    if faults[0]["type"] == "model_attributes_type":
        return "Send a JSON object, with the header Content-Type: application/json."
    text = f"{place[0] if place else 'The body'}: {faults[0]['msg'].removeprefix('Value error, ')}."
    return text[:500]


def create_app(
    current: Callable[[], ModelService], api_key: str | None = None, hosts: Collection[str] | None = ()
) -> FastAPI:
    """Return the application. `current` is asked once for each request, so a swap never lands in the middle of one."""
    # The answer lists them, and Python would remember each distinct warning for ever.
    warnings.filterwarnings("ignore", category=UnknownItemsWarning)
    app = FastAPI(
        title="likewise",
        version=lw.__version__,
        docs_url=None,
        redoc_url=None,
        max_body_size=schemas.MOST_BYTES,
        responses=_PROBLEMS,
    )
    app.router.route_class = _StrictRoute
    app.add_middleware(guard.Guard, api_key=api_key, hosts=hosts)
    pool = ThreadPoolExecutor(lw.usable_cores() + 1, "likewise-request")
    queue = MicroBatcher(lambda users, k: current().lists(users, k))

    listing = AdaptiveExecutor(pool)
    browsing = AdaptiveExecutor(pool)

    async def answer(method: Callable[..., object], *arguments: object) -> Response:
        return await asyncio.get_running_loop().run_in_executor(pool, lambda: _json(method(current(), *arguments)))

    @app.exception_handler(LikewiseError)
    async def refuse(_: Request, error: LikewiseError) -> Response:
        return _json({"detail": str(error)}, 404 if isinstance(error, NotFound) else 422)

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(_: Request, error: RequestValidationError) -> Response:
        return _json({"detail": _describe(error)}, 422)

    @app.get("/health", response_model=schemas.Health)
    async def health() -> Response:
        """It needs no API key."""
        return _json({"status": "ok"})

    @app.post("/recommend", response_model=schemas.Ranked)
    async def recommend(question: schemas.Recommend) -> Response:
        """The best items for a user, for a history, or for both together."""
        if question.model_fields_set <= _PLAIN:
            return _json(await queue.ask(question.user, question.k))
        if not question.model_fields_set & _COSTLY:
            return _json(await listing.run(lambda: current().recommend(question)))
        return await answer(ModelService.recommend, question)

    @app.post("/recommend/batch", response_model=schemas.Results)
    async def batch(question: schemas.Batch) -> Response:
        """A list for each of several users or histories, under the same rules."""
        return await answer(ModelService.batch, question)

    @app.post("/similar", response_model=schemas.Ranked)
    async def similar(question: schemas.Similar) -> Response:
        """The items most like one item."""
        if not question.where:
            return _json(await browsing.run(lambda: current().similar(question)))
        return await answer(ModelService.similar, question)

    @app.post("/explain", response_model=schemas.Reasons)
    async def explain(question: schemas.Explain) -> Response:
        """What an item's score is made of."""
        return await answer(ModelService.explain, question)

    @app.get("/items", response_model=schemas.Items)
    async def search(q: Annotated[str, Query(max_length=200)] = "", k: Count = 10) -> Response:
        """Items with this id or title, then those with all these words in it. With no words, the most popular."""
        return await answer(ModelService.search, q, k)

    @app.get("/likings", response_model=schemas.Items)
    async def likings(user: str, k: Count = 10) -> Response:
        """What a user is known to like: the latest first, or without times the strongest."""
        return await answer(ModelService.likings, user, k)

    @app.get("/model", response_model=schemas.About)
    async def model() -> Response:
        """Which model is being served."""
        return _json(current().about)

    @app.get("/metrics", name="metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def counts() -> Response:
        """Requests and reloads, for Prometheus."""
        return Response(metrics.latest(), media_type=CONTENT_TYPE_LATEST)

    for path, kind in _PAGE.items():
        app.get(path, include_in_schema=False)(_asset(path[1:] or "index.html", kind))
    return app


def _asset(name: str, kind: str) -> Callable[[], Response]:
    content = (resources.files("likewise.server") / "explorer" / name).read_bytes()
    return lambda: Response(content, headers=_PAGE_HEADERS, media_type=kind)
