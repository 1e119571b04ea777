"""The service as an ASGI application, for a server of one's own."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING

import likewise as lw
from likewise.aliases import FilePath
from likewise.checks import optional_import
lazy from likewise.server.app import application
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
        A fitted model, or its file.
    events
        The URL of the database for events. Without it, writes are refused.
    api_key
        What clients must send.
    hosts
        The names that it answers to, beside loopback and the "testserver" of test clients. With only a key, all.
    """
    optional_import("fastapi", 'pip install ".[serve]"')
    if isinstance(model, lw.Model):
        service = ModelService(model, threads, events)
    else:
        service = ModelService(lw.Model.load(model), threads, events, os.path.getmtime(os.path.expanduser(model)))
    return application(lambda: service, api_key, None if api_key and not hosts else [*hosts, "testserver"])
