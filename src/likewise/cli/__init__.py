"""The command line: flags in, the public API, tables out. Heavy modules load only once a command runs."""

lazy from likewise.cli.app import main

__all__ = ["main"]
