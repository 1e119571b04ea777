"""No call or command writes over what it reads. The readers note each source, and the writers ask before they start."""

import functools
import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from likewise.aliases import FilePath
from likewise.errors import LikewiseError

PARQUET_SUFFIXES = (".parquet", ".pq")

_INPUTS: ContextVar[list[str] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Within the block, refuse to write over any file that was read in it, as every command does.

    Returns
    -------
    context manager
        A block inside another shares its inputs.

    Examples
    --------
    >>> from likewise.writing import check_output, protecting_inputs
    >>> with protecting_inputs():
    ...     club = lw.read("examples/film_club.csv")
    ...     check_output("examples/film_club.csv")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    likewise.errors.LikewiseError: examples/film_club.csv is also an input, and writing there would replace it. ...
    """
    outer = _INPUTS.get()
    token = _INPUTS.set([] if outer is None else outer)
    try:
        yield
    finally:
        _INPUTS.reset(token)


def protects_inputs[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Return the function such that its keyword `out` cannot name a file that it reads, or that an argument maps."""

    @functools.wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> Result:
        if keywords.get("out") is None:
            return function(*arguments, **keywords)
        with protecting_inputs():
            for argument in (*arguments, *keywords.values()):
                if not isinstance(argument, str | os.PathLike):  # a path is noted if and when it is opened
                    note_input(argument)
            return function(*arguments, **keywords)

    return guarded


def note_input(source: object) -> None:
    """Note a path, a glob, "-" or a memory-mapped array, if inputs are being protected. Ignore anything else."""
    inputs = _INPUTS.get()
    if inputs is None:
        return
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else _mapped_file(source)
    if name:
        inputs.append("/dev/stdin" if name == "-" else os.path.expanduser(name))


def check_output(path: FilePath, *inputs: FilePath | None) -> None:
    """Raise a `LikewiseError` if writing at a path would change an input, under whatever name or link.

    Parameters
    ----------
    path
        The file or folder to be written.
    *inputs
        Files, folders or globs that are yet to be read. Under `protecting_inputs`, those read so far count too.

    Examples
    --------
    >>> from likewise.writing import check_output
    >>> check_output("lists.csv", "examples/*.csv")
    """
    with protecting_inputs():
        for source in inputs:
            note_input(source)
        _refuse_noted(path)


def _refuse_noted(path: FilePath) -> None:
    target = Path(os.path.realpath(os.path.expanduser(path)))
    for name in _INPUTS.get() or ():
        matches = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
        for source in (Path(os.path.realpath(match)) for match in matches):
            if _is_lost_with(source, target):
                raise LikewiseError(f"{path} is also an input, and writing there would replace it. Name another file.")
            if source.is_dir() and _is_part_of(target, source):
                raise LikewiseError(f"{path} would be part of {name}, which is also an input. Write outside it.")


def _mapped_file(array: object) -> str | None:
    """Return the file behind a NumPy array or a view of one."""
    while hasattr(type(array), "__array_interface__"):
        if name := getattr(array, "filename", None):
            return str(name)
        array = getattr(array, "base", None)
    return None


def _is_same(first: Path, second: Path) -> bool:
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)


def _is_lost_with(source: Path, target: Path) -> bool:
    return any(_is_same(each, target) for each in (source, *source.parents))


def _is_part_of(target: Path, folder: Path) -> bool:
    """Return whether a folder of Parquet files holds the target, or would the next time that it is read."""
    if target.suffix.lower() not in ("", *PARQUET_SUFFIXES):
        return False
    return _is_lost_with(target, folder) or any(_is_same(part, target) for part in folder.rglob("*"))
