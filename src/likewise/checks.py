"""Checks for arguments. Each raises a `LikewiseError` that carries the argument's name."""

import importlib
import math
import numbers
from collections.abc import Collection
from types import ModuleType

from likewise.errors import LikewiseError, Option, listing


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Return the value as an int, if it is a whole number of at least `least`."""
    if type(value) is int and value >= least:
        return value
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= least:
        return int(value)
    raise LikewiseError(t"{Option(name, bare=True)} must be a whole number of at least {least}, not {value!r}.")


def real_number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Return the value as a float, if it is finite and within the bounds."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise LikewiseError(t"{Option(name, bare=True)} must be a finite number, not {value!r}.")
    if not least <= float(value) <= most:
        limits = f"at least {least:g}" if most == math.inf else f"between {least:g} and {most:g}"
        raise LikewiseError(t"{Option(name, bare=True)} must be {limits}, not {value!r}.")
    return float(value)


def boolean(name: str, value: object) -> bool:
    """Return the value as a bool, if it is True or False, be it Python's or NumPy's."""
    if value is True or value is False:
        return value
    if type(value).__module__ == "numpy" and type(value).__name__ == "bool":  # By name, so as not to import NumPy.
        return bool(value)
    raise LikewiseError(t"{Option(name, bare=True)} must be True or False, not {value!r}.")


def one_of(name: str, value: object, choices: Collection[str | None]) -> None:
    """Raise unless the value is one of the choices."""
    if not isinstance(value, str | None) or value not in choices:
        raise LikewiseError(t"{Option(name, bare=True)} must be one of {listing(choices, 20)}, not {value!r}.")


def optional_import(module: str, command: str) -> ModuleType:
    """Return a module that an extra provides, or raise an error that gives the command to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise LikewiseError(f"This needs {module.partition('.')[0]}. Install it with: {command}") from None
