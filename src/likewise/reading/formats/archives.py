"""Files under zip, bzip2, xz or Zstandard, which are unpacked as they are read. `File` itself undoes gzip."""

import io
import re
import zipfile
import zlib
from collections.abc import Buffer, Callable
from compression import bz2, lzma, zstd
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa

from likewise.errors import LikewiseError, listing
from likewise.reading.formats.text import BLOCK, File

type Source = Path | io.BytesIO
type Stream = io.BufferedIOBase | IO[bytes]

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
_WORKBOOK_PARTS = ("[Content_Types].xml", "META-INF/manifest.xml")
_BESIDE_THE_DATA = re.compile(r"(^|/)(__MACOSX/|\.[^/]+$|(readme|licen[cs]e)(\.\w+)?$)", re.IGNORECASE)


@dataclass(kw_only=True)
class _Packed(File):
    """A file whose content is packed."""

    unpack: Callable[[Source], Stream]
    inner_name: str

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.inner_name.lower()).suffix

    def open(self) -> pa.NativeFile:
        return pa.PythonFile(io.BufferedReader(_Checked(self.unpack(_source_of(self)))), mode="r")

    def whole(self) -> io.BytesIO:
        with self.open() as stream:
            return io.BytesIO(b"".join(iter(lambda: stream.read(BLOCK), b"")))


class _Checked(io.RawIOBase):
    """A stream that reports damage as an `OSError`, where each library has an error of its own."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        try:
            block = self._stream.read(len(view))
        except _DAMAGE as error:
            raise OSError(str(error)) from None
        view[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._stream.close()
        super().close()


def unpacked(file: File) -> File:
    """Return the file inside a compressed one or an archive. Workbooks and NumPy's archives stay as they are."""
    with pa.input_stream(_source_of(file), compression=None) as stream:
        start = stream.read(10)
    inner_name = Path(file.name).stem
    unpack: Callable[[Source], Stream]
    if re.match(rb"BZh\d1AY&SY", start):
        unpack = partial(bz2.BZ2File)
    elif start.startswith(b"\xfd7zXZ\x00"):
        unpack = lzma.open
    elif start.startswith(b"\x28\xb5\x2f\xfd"):
        unpack = zstd.open
    elif start.startswith(b"PK\x03\x04") and (member := _only_member(file)):
        inner_name = member
        unpack = partial(_open_member, name=member)
    else:
        return file
    return _Packed(**vars(file), unpack=unpack, inner_name=inner_name)


def _source_of(file: File) -> Source:
    return io.BytesIO(file.content) if isinstance(file.content, bytes) else file.content


def _open_member(source: Source, name: str) -> Stream:
    with zipfile.ZipFile(source) as archive:  # the member keeps it open
        return archive.open(name)


def _only_member(file: File) -> str | None:
    """Return the name of the one data file in a zip archive, or None if the archive is a format of its own."""
    with zipfile.ZipFile(_source_of(file)) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        if any(name in _WORKBOOK_PARTS for name in names) or file.suffix == ".npz":
            return None
        names = [name for name in names if not _BESIDE_THE_DATA.search(name)]
        if len(names) != 1:
            raise LikewiseError(f"{file.name} holds {listing(names) or 'no data'}. Unpack it, and name what to read.")
        try:
            archive.open(names[0]).close()
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise LikewiseError(f"Cannot read {file.name}: {error}. Unpack it first.") from None
    return names[0]
