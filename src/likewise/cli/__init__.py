"""The command line: a thin layer over the public API. Heavy modules load only once a command runs."""

import gc
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from likewise.errors import LikewiseError, LikewiseWarning

_ARGUMENTS = (
    "layout|[a-z]+_col|item_id_col|columns|values|missing|scale|liked|same_set|header|delimiter|encoding|time_format|items|"
    "decimal|sheet|event_weights|m[a-z]+_user_items|min_item_users|device|client|memory|measure|shrink|alpha|beta|standardize|rank|l2|neighbors|effort|by|test|out"
)


def in_flags(message: str) -> str:
    """The library names its remedies as arguments, such as layout="lists". Here they are flags."""

    def flag(match: re.Match[str]) -> str:
        value = {None: "", "True": "", "False": " none", "(low, high)": " LOW HIGH"}.get(match[2], f" {match[2]}")
        return "--" + {"out": "output", "client": "cluster"}.get(match[1], match[1].replace("_", "-")) + value

    return re.sub(rf"""(?<![\w'"-])({_ARGUMENTS})=("[^"]*"|'[^']*'|\(low, high\)|-?\w+)?""", flag, message)


def _show_notice(message: Any, *_: Any, **__: Any) -> None:
    from likewise.cli.output import say

    say(f"Note: {in_flags(str(message))}")


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(50_000)  # imports and compiling make many objects and little garbage
    from likewise.cli.commands import build
    from likewise.cli.output import say

    arguments = sys.argv[1:] if arguments is None else list(arguments)
    try:
        with warnings.catch_warnings(action="always", category=LikewiseWarning):
            warnings.showwarning = _show_notice
            build(arguments)(arguments, prog_name="likewise")
    except (LikewiseError, MemoryError) as error:
        say(f"Error: {in_flags(str(error)) or 'Out of memory.'}")
        sys.exit(2)
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
