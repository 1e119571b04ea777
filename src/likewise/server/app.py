"""The endpoints."""

import asyncio
import codecs
import logging
import time
import warnings
from collections.abc import Callable, Collection, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import from_json, to_json

import likewise as lw
from likewise.errors import DatabaseError, LikewiseError, UnknownItemsWarning
from likewise.server import answers, guard, metrics, schemas
from likewise.server.batching import AdaptiveExecutor, MicroBatcher
from likewise.server.lines import Json
from likewise.server.service import ModelService, NotFound, ReadOnly

_PAGE = {"/": "text/html", "/explorer.css": "text/css", "/explorer.js": "text/javascript"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_PROBLEMS: dict[int | str, dict[str, object]] = {
    status: {"model": answers.Problem} for status in (400, 401, 404, 413, 422)
}
_WRITE_PROBLEMS: dict[int | str, dict[str, object]] = {status: {"model": answers.Problem} for status in (403, 503)}
_STATUSES = {NotFound: 404, ReadOnly: 403, DatabaseError: 503}
_WHO = {"user", "history"}  # requests that differ only in these are answered together
_PLAIN = {*_WHO, "k"}
_COSTLY = {"where", "max_per", "diversity", "new_items", "explain", "boost", "offset"}
WRITE_SECONDS = 15
log = logging.getLogger("likewise.server")
Ids = Annotated[Sequence[str], Query(max_length=schemas.MOST_K)]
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


def json_response(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


def _describe(error: RequestValidationError) -> str:
    """Return the most telling fault, without the input, which may be huge."""
    faults = sorted(error.errors()[:50], key=lambda fault: (fault["type"].endswith("_type"), -len(fault["loc"])))
    place = faults[0]["loc"][1:2]
    if place in (("events",), ("items",)) and len(steps := faults[0]["loc"][1:4]) > 1 and isinstance(steps[1], int):
        place = (f"{steps[0]}[{steps[1]}]" + "".join(f".{step}" for step in steps[2:]),)
    if faults[0]["type"] == "model_attributes_type":
        return "Send a JSON object, with the header Content-Type: application/json."
    text = f"{place[0] if place else 'The body'}: {faults[0]['msg'].removeprefix('Value error, ')}."
    return text[:500]


def bare_application(version: Callable[[], str], api_key: str | None, hosts: Collection[str] | None) -> FastAPI:
    """Return an application with its guard and its errors, but no endpoints yet."""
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
    app.add_middleware(guard.Guard, api_key=api_key, hosts=hosts, version=version)

    @app.exception_handler(LikewiseError)
    async def refuse(_: Request, error: LikewiseError) -> Response:
        if isinstance(error, DatabaseError):
            log.warning("Refusing a write: %s", error)
        return json_response({"detail": str(error)}, _STATUSES.get(type(error), 422))

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(_: Request, error: RequestValidationError) -> Response:
        return json_response({"detail": _describe(error)}, 422)

    return app


def application(
    current: Callable[[], ModelService], api_key: str | None = None, hosts: Collection[str] | None = ()
) -> FastAPI:
    """Return the application. `current` is asked once for each request, so a swap never lands in the middle of one."""
    app = bare_application(lambda: current().version, api_key, hosts)
    pool = ThreadPoolExecutor(lw.usable_cores() + 1, "likewise-request")
    writer = ThreadPoolExecutor(1, "likewise-writer")  # writes take turns in the database anyway

    def lists(questions: list[schemas.Recommend]) -> list[Json]:
        return current().lists([(question.user, question.history) for question in questions], questions[0])

    async def write[Result](work: Callable[[], Result], _: int = 1) -> Result:
        try:
            return await asyncio.wait_for(asyncio.get_running_loop().run_in_executor(writer, work), WRITE_SECONDS)
        except TimeoutError:
            raise DatabaseError("The database does not answer. The write may yet land, so give events an id.") from None

    # Costly rules queue apart, so that plain lists never wait behind them.
    plain, costly = (MicroBatcher(lists, AdaptiveExecutor(pool).run, LikewiseError) for _ in range(2))
    storing: MicroBatcher[Any, int] = MicroBatcher(lambda batches: current().store(batches), write)
    browsing = AdaptiveExecutor(pool)

    async def answer(method: Callable[..., object], *arguments: object) -> Response:
        return await asyncio.get_running_loop().run_in_executor(
            pool, lambda: json_response(method(current(), *arguments))
        )

    @app.get("/health", response_model=answers.Health)
    async def health() -> Response:
        """It needs no API key. Lists are served while the database is away, so the status is then still ok."""
        live = current().live
        return json_response({"status": "ok"} | ({} if live is None else {"events": "away" if live.lag else "ok"}))

    @app.post("/recommend", response_model=answers.Ranked)
    async def recommend(question: schemas.Recommend) -> Response:
        """The best items for a user, for a history, for both together, or for an anonymous visitor."""
        stated = question.model_fields_set
        key = question.k if stated <= _PLAIN else question.model_dump_json(exclude=_WHO, exclude_unset=True)
        return json_response(await (costly if stated & _COSTLY else plain).ask(key, question))

    @app.post("/recommend/batch", response_model=answers.Results)
    async def batch(question: schemas.Batch) -> Response:
        """A list for each of several users or histories, under the same rules."""
        return await answer(ModelService.batch, question)

    @app.post("/similar", response_model=answers.Ranked | answers.Results)
    async def similar(question: schemas.Similar) -> Response:
        """The items most like one item, each of several, or several together."""
        if question.model_fields_set <= {"item", "k"}:
            return json_response(await browsing.run(lambda: current().similar(question)))
        return await answer(ModelService.similar, question)

    @app.post("/explain", response_model=answers.Reasons)
    async def explain(question: schemas.Explain) -> Response:
        """What an item's score is made of."""
        return await answer(ModelService.explain, question)

    @app.post("/events", response_model=answers.Stored, responses=_WRITE_PROBLEMS)
    async def events(question: schemas.Events) -> Response:
        """Store events, all or none. Each user's next list reflects them."""
        checked = current().writable().checked(question.events)
        stored = await storing.ask(None, checked)
        return json_response({"stored": stored, "duplicates": len(checked) - stored})

    @app.patch("/items", response_model=answers.Changed, responses=_WRITE_PROBLEMS)
    async def change_items(question: schemas.ItemChanges) -> Response:
        """Change some attributes of some items, or add items."""
        return json_response(await write(lambda: current().change_items(question)))

    @app.delete("/users/{user:path}", response_model=answers.Forgotten, responses=_WRITE_PROBLEMS)
    async def forget(user: str) -> Response:
        """Forget a user's events and history, also in every later model."""
        return json_response(await write(lambda: current().forget(user)))

    @app.get("/items", response_model=answers.Items)
    async def search(q: Annotated[str, Query(max_length=200)] = "", k: Count = 10, id: Ids = ()) -> Response:
        """Items with this title, then those with these words in it; or those with these ids; or the most popular."""
        return await answer(ModelService.search, q, k, id)

    @app.get("/likings", response_model=answers.Likings)
    async def likings(user: str, k: Count = 10) -> Response:
        """What a user is known to like: the latest first, or without times the strongest."""
        return await answer(ModelService.likings, user, k)

    @app.get("/model", response_model=answers.About)
    async def model() -> Response:
        """Which model is being served."""
        return await answer(ModelService.about)

    @app.get("/metrics", name="metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def counts() -> Response:
        """Requests, lists, events and the model, for Prometheus."""
        service = current()
        service.model()
        live = service.live
        own = metrics.of_model(service.version, time.time() - service.written, live)
        return Response(metrics.latest() + own, media_type=CONTENT_TYPE_LATEST)

    for path, kind in _PAGE.items():
        app.get(path, include_in_schema=False)(_asset(path[1:] or "index.html", kind))
    return app


def _asset(name: str, kind: str) -> Callable[[], Response]:
    content = (resources.files("likewise.server") / "explorer" / name).read_bytes()
    return lambda: Response(content, headers=_PAGE_HEADERS, media_type=kind)
