"""The program: its commands, and how errors and notices reach the user."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import likewise as lw
from likewise.cli.commands import columns, evaluate, files, index, recommend, records, serve, similar
from likewise.cli.output import say
from likewise.cli.spelling import as_flag
from likewise.cli.wiring import expanded, named_model, with_only_repeats
from likewise.errors import LikewiseError, LikewiseWarning, Message
from likewise.writing import protecting_inputs

COMMANDS = (
    recommend.recommend,
    similar.similar,
    index.index,
    records.match,
    records.duplicates,
    columns.correlate,
    columns.pca,
    files.fit,
    evaluate.evaluate,
    evaluate.compare,
    evaluate.report,
    files.inspect,
    files.convert,
    serve.serve,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"likewise {lw.__version__}")
        raise typer.Exit


def build(arguments: Sequence[str]) -> typer.Typer:
    """Return the program. If the arguments name a model, its parameters are flags too."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

    @app.callback()
    def likewise(
        version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
    ) -> None:
        """Which rows are alike, and what should this row get next?"""

    model = named_model(arguments)
    for command in COMMANDS:
        app.command()(expanded(command, model))
    return app


def _in_flags(message: object) -> str:
    return message.spelled(as_flag) if isinstance(message, Message) else str(message)


def _show_notice(message: Warning | str, *_: object, **__: object) -> None:
    say(f"Note: {_in_flags(message)}")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with 2."""
    gc.set_threshold(50_000)  # imports and compiling make many objects and little garbage
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    try:
        with warnings.catch_warnings(action="always", category=LikewiseWarning), protecting_inputs():
            warnings.showwarning = _show_notice
            build(arguments)(with_only_repeats(arguments), prog_name="likewise")
    except (LikewiseError, MemoryError) as error:
        say(f"Error: {_in_flags(error) or 'Out of memory.'}")
        sys.exit(2)
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
