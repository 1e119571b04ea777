"""What likewise raises and warns of.

A message is a template string in which each argument that it names is an `Option`. So every interface can spell the
argument in its own way, and none has to search the text.
"""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from string.templatelib import Template, convert
from typing import NamedTuple

type Text = str | Template


class Option(NamedTuple):
    """An argument in a message: `encoding=`, with a value `layout="lists"`, or if it is bare just `layout`."""

    name: str
    value: object = ...
    bare: bool = False

    def __str__(self) -> str:
        if self.bare:
            return self.name
        if self.value is ...:
            return f"{self.name}="
        text = repr(self.value)
        if type(self.value) is str and '"' not in text and "'" not in self.value:
            text = f'"{text[1:-1]}"'
        return f"{self.name}={text}"


class Placeholder(str):
    """A value that the user has to fill in, such as (low, high). It is shown without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _flatten(text: Text) -> Iterator[str | Option]:
    for part in [text] if isinstance(text, str) else text:
        if isinstance(part, str):
            yield part
        elif isinstance(part.value, Option):
            yield part.value
        elif isinstance(part.value, Template):
            yield from _flatten(part.value)
        elif isinstance(part.value, Message):
            yield from part.value.parts
        else:
            yield format(convert(part.value, part.conversion), part.format_spec)


def without_passwords(text: str) -> str:
    """Return a text with stars for the password of any URL in it."""
    text = re.sub(r"(://[^/:@\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)([?&;]\w*(?:password|pwd)=)[^&;\s]+", r"\1***", text)


class Message(Exception):
    """Words and options. `str` spells the options as Python's keywords."""

    def __init__(self, text: Text = "") -> None:
        self.parts = tuple(without_passwords(part) if isinstance(part, str) else part for part in _flatten(text))
        super().__init__(self.spelled(str))

    @property
    def options(self) -> list[Option]:
        """The arguments that the message names, in order."""
        return [part for part in self.parts if isinstance(part, Option)]

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """Return the message with each option as `spell` writes it."""
        return "".join(part if isinstance(part, str) else spell(part) for part in self.parts)


class LikewiseError(Message, ValueError):
    """Bad input. The message names the cause and the remedy."""


class DatabaseError(LikewiseError):
    """A database cannot be reached, or could not do what was asked. Nothing was changed, unless it says otherwise."""


class LikewiseWarning(Message, UserWarning):
    """Something was skipped or approximated, and the caller should know."""


class UnknownItemsWarning(LikewiseWarning):
    """A history names items that the model has never met. `Ranking.unknown` lists them too."""


def notice(text: Text, category: type[LikewiseWarning] = LikewiseWarning) -> None:
    """Warn, pointing at the caller's line rather than ours."""
    warnings.warn(category(text), skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))


def listing(values: Iterable[object], most: int = 8) -> str:
    """Return the first few values, quoted, for a message."""
    values = list(values)
    shown = ", ".join(repr(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def joined(parts: Iterable[Text | Option], separator: str = ", ") -> Template:
    """Return the parts as one text, in which options are still options."""
    text = t""
    for number, part in enumerate(parts):
        text += t"{separator}{part}" if number else t"{part}"
    return text
