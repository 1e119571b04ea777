"""Files and folders that are put in place only once they are whole."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from likewise.aliases import FilePath
from likewise.errors import LikewiseError


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.part")


def _unwritable(path: FilePath, error: OSError) -> LikewiseError:
    return LikewiseError(f"Cannot write {path}: {error.strerror or error}.")


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A new file that takes the path's place on success. Until then, and on failure, the old one is untouched."""
    target = Path(path).expanduser().resolve()
    draft = _beside(target)
    try:
        if target.exists() and not target.is_file():
            raise LikewiseError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def part_name(number: int) -> str:
    return f"part-{number:06}.parquet"


def names_parts(path: FilePath) -> bool:
    """Whether, for a cluster, this path means a folder of Parquet files."""
    return Path(path).suffix.lower() in ("", ".parquet")


@contextmanager
def replacing_parts(path: FilePath) -> Iterator[Path]:
    """`replacing`, for a folder of parts. It replaces only a Parquet file or another such folder."""
    target = Path(path).expanduser().resolve()
    draft, retired = _beside(target), _beside(target)

    def strangers(folder: Path) -> list[Path]:
        return [each for each in folder.iterdir() if not re.fullmatch(r"part-\d{6}\.parquet", each.name)]

    def check() -> None:
        if target == Path.cwd():
            raise LikewiseError(
                "The folder of lists is replaced whole, so it cannot be the working one. Name a new folder."
            )
        if strangers(target) if target.is_dir() else target.exists() and not target.suffix:
            raise LikewiseError(f"{path} holds something else than earlier lists. Name a new folder.")

    try:
        check()
        draft.mkdir()
        yield draft
        for unfinished in strangers(draft):  # a killed worker's
            unfinished.unlink()
        check()
        retired.mkdir()
        if target.exists():
            if target.is_dir():
                shutil.copymode(target, draft)
            target.rename(retired / target.name)
        draft.rename(target)
        shutil.rmtree(retired)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
