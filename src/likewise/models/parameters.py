"""A parameter is declared once. The declaration checks values, and yields a flag, a search space and a saved field."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from likewise.checks import one_of, real_number, whole_number
from likewise.errors import LikewiseError, Option

type SearchSpace = tuple[float, float] | list[object]
"""A (low, high) range, which is searched by ratio if it spans a factor of 20, or a list of choices."""

_WORDS = {"none": None, "true": True, "false": False}


class Spec(NamedTuple):
    """What `parameter` was told."""

    kind: type
    help: str
    least: float
    most: float
    choices: Sequence[str]
    optional: bool
    search: SearchSpace | None

    def checked(self, name: str, value: object) -> object:
        """Return the value in the parameter's own type, if it is a possible one."""
        if value is None and self.optional:
            return None
        if self.kind is int:
            return whole_number(name, value, int(max(self.least, -(2**63))))
        if self.kind is float:
            return real_number(name, value, self.least, self.most)
        if self.kind is tuple:
            return tuple(real_number(name, each) for each in (value if isinstance(value, Sequence) else [value]))
        if self.kind is list:
            if not isinstance(value, Sequence) or not value:
                raise LikewiseError(t"{Option(name, bare=True)} must be a list of models, not {value!r}.")
            return list(value)
        if self.kind is str:
            one_of(name, value, self.choices)
        elif value not in (True, False):
            raise LikewiseError(t"{Option(name, bare=True)} must be True or False, not {value!r}.")
        return self.kind(value)

    def parsed(self, name: str, text: str) -> object:
        """Return the value that a word on a command line stands for."""
        if text.lower() in _WORDS or self.kind in (str, bool):
            return _WORDS.get(text.lower(), text)
        try:
            return tuple(map(float, text.split(","))) if self.kind is tuple else self.kind(text)
        except ValueError:
            wanted = "a whole number" if self.kind is int else "a number"
            raise LikewiseError(t"{Option(name, bare=True)} must be {wanted}, not {text!r}.") from None


def parameter(
    default: object,
    kind: type,
    help: str,
    *,
    least: float = -math.inf,
    most: float = math.inf,
    choices: Sequence[str] = (),
    optional: bool = False,
    search: SearchSpace | None = None,
) -> Any:
    """Declare a model's parameter.

    Parameters
    ----------
    default
        Its value unless another is given.
    kind
        int, float, bool, str, tuple for several floats, or list for models.
    help
        A sentence for `--help` and the reference.
    least, most, choices
        The bounds of a number, or the possible values of a str.
    optional
        Whether it may be None although its default is not.
    search
        What `tune` tries: a (low, high) range or a list of choices. Without it, `tune` leaves the parameter alone.
    """
    spec = Spec(kind, help, least, most, choices, optional or default is None, search)
    return dataclasses.field(default=default, metadata={"spec": spec})
