"""The service as an ASGI application, for a server of one's own."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import likewise as lw
from likewise.aliases import FilePath
from likewise.checks import optional_import
from likewise.errors import LikewiseError
lazy from likewise.server.app import application
lazy from likewise.server.gate import load_served
lazy from likewise.server.index_app import IndexService, index_application
lazy from likewise.server.service import ModelService

if TYPE_CHECKING:
    from fastapi import FastAPI


def create_app(
    model: lw.Model | FilePath,
    events: str | None = None,
    *,
    api_key: str | None = None,
    hosts: Collection[str] = (),
    threads: int | None = None,
) -> FastAPI:
    """Return the FastAPI application of `likewise serve`, to run or to mount. It needs the `serve` extra.

    Parameters
    ----------
    model
        A fitted model, or the file of a model or an index.
    events
        The URL of the database for events. Without it, writes are refused.
    api_key
        What clients must send.
    hosts
        The names that it answers to, beside loopback and the "testserver" of test clients. With only a key, all.
    """
    optional_import("fastapi", 'pip install ".[serve]"')
    names = None if api_key and not hosts else [*hosts, "testserver"]
    written = None
    if isinstance(model, lw.Index):
        raise LikewiseError("An index is served from its file. Save it, and pass the path.")
    if not isinstance(model, lw.Model):
        path = Path(model).expanduser()
        served = load_served(path)
        if isinstance(served, lw.Index) and events is None:
            index = IndexService(served, path, threads)
            return index_application(lambda: index, api_key, names)
        model, written = served if isinstance(served, lw.Model) else lw.Model.load(path), path.stat().st_mtime
    service = ModelService(model, threads, events, written)
    return application(lambda: service, api_key, names)
