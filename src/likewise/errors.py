"""The one exception and the one warning that likewise raises, and checks for arguments."""

import importlib
import math
import numbers
import os
import warnings
from collections.abc import Collection, Iterable
from typing import Any


class LikewiseError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class LikewiseWarning(UserWarning):
    """Something was skipped or approximated, and the caller should know."""


def notice(message: str) -> None:
    """Warn, pointing at the caller's line rather than ours."""
    import inspect

    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LikewiseWarning, stacklevel=level)


def listing(values: Iterable[Any], most: int = 8) -> str:
    """The first few values, quoted, for a message."""
    values = list(values)
    shown = ", ".join(repr(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def whole_number(name: str, value: Any, least: int = 1) -> int:
    is_whole = type(value) is int or (isinstance(value, numbers.Integral) and not isinstance(value, bool))
    if not is_whole or value < least:
        raise LikewiseError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def real_number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise LikewiseError(f"{name} must be a finite number, not {value!r}.")
    if not least <= float(value) <= most:
        limits = f"at least {least:g}" if most == math.inf else f"between {least:g} and {most:g}"
        raise LikewiseError(f"{name} must be {limits}, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise LikewiseError(f"{name} must be one of {listing(choices, 20)}, not {value!r}.")


def optional_import(module: str, command: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise LikewiseError(f"This needs {module.partition('.')[0]}. Install it with: {command}") from None
