"""A model's parameters are declared once.

The declaration checks values, and yields flags, a search space and a saved form.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from likewise.checks import one_of, real_number, whole_number
from likewise.errors import LikewiseError


class Spec(NamedTuple):
    kind: type  # int, float, bool, str, tuple for several floats, or list for models
    help: str
    least: float = -math.inf
    most: float = math.inf
    choices: Sequence[Any] = ()
    optional: bool = False
    search: Sequence[Any] = ()
    """What `tune` tries: a (low, high) range, searched by ratio where it spans a factor of 20, or a list of choices."""

    def checked(self, name: str, value: Any) -> Any:
        if value is None and self.optional:
            return None
        if self.kind is int:
            return whole_number(name, value, int(self.least))
        if self.kind is float:
            return real_number(name, value, self.least, self.most)
        if self.kind is tuple:
            return tuple(real_number(name, each) for each in (value if isinstance(value, Sequence) else [value]))
        if self.kind is list:
            if (
                not isinstance(value, Sequence)
                or not value
                or not all(isinstance(each, Parameterised) for each in value)
            ):
                raise LikewiseError(f"{name} must be a list of models, not {value!r}.")
            return list(value)
        if self.kind is str:
            one_of(name, value, self.choices)
        elif value not in (True, False):
            raise LikewiseError(f"{name} must be True or False, not {value!r}.")
        return self.kind(value)

    def parsed(self, name: str, text: str) -> Any:
        """From a command line."""
        words = {"none": None, "true": True, "false": False}
        try:
            if text.lower() in words or self.kind in (str, bool):
                return words.get(text.lower(), text)
            return tuple(map(float, text.split(","))) if self.kind is tuple else self.kind(text)
        except ValueError:
            raise LikewiseError(f"{name} must be a {'whole ' * (self.kind is int)}number, not {text!r}.") from None


def parameter(default: Any, kind: type, help: str, **limits: Any) -> Any:
    spec = Spec(kind, help, optional=limits.pop("optional", default is None), **limits)
    return dataclasses.field(default=default, metadata={"spec": spec})


@dataclasses.dataclass(eq=False, repr=False)
class Parameterised:
    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            setattr(self, name, spec.checked(name, getattr(self, name)))

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        fields = sorted(dataclasses.fields(cls), key=lambda field: field.kw_only is True)
        return {field.name: field.metadata["spec"] for field in fields}

    def changed(self, **values: Any) -> Self:
        """An unfitted copy with other parameters."""
        return dataclasses.replace(self, **values)

    def applies(self, name: str) -> bool:
        """Whether a parameter has a meaning beside the others' values."""
        return True

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.specs()}

    def __repr__(self) -> str:
        """The call that makes it, less defaults."""
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        stated = (
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in self.parameters.items()
            if value != defaults[name]
        )
        return f"{type(self).__name__}({', '.join(stated)})"
