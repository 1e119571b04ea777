"""The server's private folder, which holds the copy of the model that workers map, and their metrics.

The user's own file may be overwritten in place, which would crash a process that had mapped it. Each copy has a new
number, since Windows refuses to rename or replace a mapped file. The system may clean the folder out at any time.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def is_ours(folder: Path) -> bool:
    """Return whether the folder is there and this user's. Once it has been cleaned away, anyone may take its name."""
    try:
        owner = folder.lstat().st_uid
    except OSError:
        return False
    return not hasattr(os, "geteuid") or owner == os.geteuid()


def newest_copy(folder: Path) -> Path | None:
    """Return the latest copy that is whole and checked."""
    marks = list(folder.glob("*.ready")) if is_ours(folder) else []
    return max(marks, key=lambda mark: int(mark.stem)).with_suffix(".likewise") if marks else None


class Copies:
    """Writes numbered copies, marks each once it is ready, and removes the older ones."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._number = 0
        self._served: tuple[Path, BinaryIO] | None = None  # while the file is open, its bytes outlive its name

    def _make_folder(self) -> None:
        if not is_ours(self._folder):
            self._folder.parent.mkdir(parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700)

    def add(self, write: Callable[[Path], None]) -> None:
        """Offer the workers what `write` puts at a new path, unless it raises."""
        self._make_folder()
        self._number += 1
        copy = self._folder / f"{self._number}.likewise"
        write(copy)
        file = copy.open("rb")
        self.close()
        self._served = (copy, file)
        copy.with_suffix(".ready").touch()

    def tidy(self) -> None:
        """Remove what is no longer served, and put back what is, if it has been cleaned away."""
        if self._served is None:
            return
        self._make_folder()
        copy, file = self._served
        mark = copy.with_suffix(".ready")
        for path in self._folder.glob("[0-9]*"):
            if path not in (copy, mark):
                with suppress(OSError):  # on Windows, until the last worker has let go of it
                    path.unlink()
        if not copy.exists():
            draft = copy.with_suffix(".part")
            file.seek(0)
            with draft.open("wb") as out:
                shutil.copyfileobj(file, out)
            draft.replace(copy)
            self.close()
            self._served = (copy, copy.open("rb"))
        if not mark.exists():
            mark.touch()

    def close(self) -> None:
        if self._served is not None:
            self._served[1].close()
