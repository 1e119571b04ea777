"""`likewise serve`."""

from pathlib import Path
from typing import Annotated

import typer

import likewise as lw
from likewise.checks import optional_import, whole_number
from likewise.cli import inputs
from likewise.cli.flags import (
    Choice,
    Items,
    Reading,
    Repeating,
    Resources,
    Source,
    flag,
)
lazy from likewise.server import hosting


def serve(
    source: Source,
    *,
    port: Annotated[int, flag("8000 by default; 0 picks a free one.")] = 8000,
    host: Annotated[str, flag("127.0.0.1 by default. Any address but loopback needs an API key.")] = "127.0.0.1",
    api_key: Annotated[str | None, typer.Option(envvar="LIKEWISE_API_KEY", help="What clients must send.")] = None,
    allow_host: Annotated[list[str] | None, flag("Another name for the Host header; repeatable.")] = None,
    workers: Annotated[int, flag("How many processes; 1 by default.")] = 1,
    events: Annotated[
        str | None,
        typer.Option(
            envvar="LIKEWISE_EVENTS",
            metavar="URL",
            help="Take events, and keep them in sqlite:///events.db or postgresql://...",
        ),
    ] = None,
    accept_any: Annotated[bool, flag("Serve a new file however little it is like the last.", "--accept-any")] = False,
    items: Items,
    choice: Choice,
    repeating: Repeating,
    reading: Reading,
    resources: Resources,
) -> None:
    """Answer over HTTP, with a page to explore. Given data, fit first; given a saved file, follow its replacements."""
    for module in ("fastapi", "uvicorn"):
        optional_import(module, 'pip install ".[serve]"')
    address = hosting.Address(host, port, api_key, allow_host or [])
    workers = whole_number("workers", workers)
    table = inputs.items_table(items)

    def fit() -> lw.Model:
        return inputs.recommender(inputs.fitted(inputs.read(source, reading), table, choice, repeating, resources))

    saved = inputs.saved(source, choice, repeating, reading)
    origin, later_table = (fit, None) if saved is None else (Path(source), table)
    hosting.serve(origin, later_table, address, workers, resources.threads, events, accept_any)
