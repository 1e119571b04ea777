"""`likewise serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from likewise.checks import optional_import, whole_number
from likewise.cli.options import Choice, Items, Reading, Resources, Source, flag


def serve(
    source: Source,
    *,
    port: Annotated[int, flag("8000 by default; 0 picks a free one.")] = 8000,
    host: Annotated[str, flag("127.0.0.1 by default. Any address but loopback needs an API key.")] = "127.0.0.1",
    api_key: Annotated[str | None, typer.Option(envvar="LIKEWISE_API_KEY", help="What clients must send.")] = None,
    allow_host: Annotated[list[str] | None, flag("Another name for the Host header; repeatable.")] = None,
    workers: Annotated[int, flag("How many processes; 1 by default.")] = 1,
    items: Items,
    choice: Choice,
    settings: Any,
    reading: Reading,
    resources: Resources,
) -> None:
    """Answer over HTTP, with a page to explore. Given data, fit first; given a model file, follow its replacements."""
    for module in ("fastapi", "uvicorn"):
        optional_import(module, 'pip install ".[serve]"')
    from likewise.cli import steps
    from likewise.server import hosting

    def fit() -> Any:
        return steps.fitted(reading.read(source), None, choice, settings, resources)

    subject, catalogue = Path(source) if steps.open_model(source, choice, reading) else fit, steps.catalogue_from(items)
    workers = whole_number("--workers", workers)
    hosting.serve(subject, catalogue, host, port, api_key, allow_host or [], workers, resources.threads)
