"""Files and folders that are put in place only once they are whole."""

import os
import re
import shutil
import signal
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from likewise.aliases import FilePath
from likewise.errors import LikewiseError
from likewise.sql.database import is_database
from likewise.writing.inputs import check_output


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Open a new binary file that takes the path's place when the `with` block succeeds.

    Until then, and after a failure, an older file at the path is untouched.

    Parameters
    ----------
    path
        Where the file is to be. An older file there passes on its permissions.

    Returns
    -------
    context manager
        It gives the open file, and turns an `OSError` into a `LikewiseError`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from likewise.writing import replacing
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "note.txt")
    ...     with replacing(path) as file:
    ...         print(file.write(b"whole"), path.exists())
    ...     print(path.read_text())
    5 False
    whole
    """
    with _drafting(path) as (target, draft):
        if target.exists() and not target.is_file():
            raise LikewiseError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)


def names_parts(path: FilePath) -> bool:
    """Return whether a cluster would write a folder of Parquet files at this path, rather than one file.

    Parameters
    ----------
    path
        An output's name.

    Returns
    -------
    bool
        True for a name that ends in .parquet or has no suffix.

    Examples
    --------
    >>> from likewise.writing import names_parts
    >>> names_parts("lists"), names_parts("lists.csv")
    (True, False)
    """
    return not is_database(path) and Path(path).suffix.lower() in ("", ".parquet")


def part_name(number: int) -> str:
    """Return the name of a file in a folder of parts."""
    return f"part-{number:06}.parquet"


@contextmanager
def replacing_parts(path: FilePath) -> Iterator[Path]:
    """Make a new folder for parts, which on success takes the place of a Parquet file or of another such folder."""
    with _drafting(path) as (target, draft):
        _require_replaceable(target, path)
        draft.mkdir()
        yield draft
        for unfinished in _other_than_parts(draft):  # a killed worker's
            unfinished.unlink()
        _require_replaceable(target, path)
        _swap_folder(draft, target)


@contextmanager
def _drafting(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """Give the resolved target and a free name beside it. Whatever is left under that name is removed."""
    check_output(path)
    target = Path(path).expanduser().resolve()
    draft = _beside(target)
    with _unwinding_before_termination():
        try:
            yield target, draft
        except OSError as error:
            raise LikewiseError(f"Cannot write {path}: {error.strerror or error}.") from error
        finally:
            if os.path.isdir(draft):
                shutil.rmtree(draft, ignore_errors=True)
            elif os.path.lexists(draft):
                draft.unlink()


@contextmanager
def _unwinding_before_termination() -> Iterator[None]:
    """Let the block clean up before SIGTERM or SIGHUP ends the process. A program's own handlers stay as they are."""
    received = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # another must not cut the cleaning short
            raise SystemExit(128 + number)

    fatal = []
    if threading.current_thread() is threading.main_thread():
        endings = (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP"))
        fatal = [each for each in endings if signal.getsignal(each) == signal.SIG_DFL]
    try:
        for each in fatal:
            signal.signal(each, unwind)
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.part")


def _other_than_parts(folder: Path) -> list[Path]:
    return [each for each in folder.iterdir() if not re.fullmatch(r"part-\d{6}\.parquet", each.name)]


def _require_replaceable(target: Path, path: FilePath) -> None:
    if target == Path.cwd():
        raise LikewiseError(
            "The folder of lists is replaced whole, so it cannot be the working one. Name a new folder."
        )
    is_other_folder = target.is_dir() and _other_than_parts(target)
    is_other_file = target.exists() and not target.is_dir() and not target.suffix
    if is_other_folder or is_other_file:
        raise LikewiseError(f"{path} holds something else than earlier lists. Name a new folder.")


def _swap_folder(draft: Path, target: Path) -> None:
    """Put the draft in the target's place. A folder cannot be renamed over anything, so the old one moves aside."""
    retired = _beside(target)
    retired.mkdir()
    if target.is_dir():
        shutil.copymode(target, draft)
    if target.exists():
        target.rename(retired / target.name)
    draft.rename(target)
    shutil.rmtree(retired)
