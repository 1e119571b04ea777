"""A file's content, decompressed and as UTF-8, a block of whole lines at a time."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
lazy import charset_normalizer

from likewise.errors import LikewiseError, Option, joined

BLOCK = 2**21
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # strictest first
OTHER_ENCODINGS = frozendict(
    cp1251="Cyrillic", gb18030="Chinese", cp932="Japanese", cp949="Korean", cp1252="Western European"
)
MOST_CHAOS = 0.5  # by charset_normalizer's measure
SAMPLE = 2**16
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{3,}")  # among a table's digits and ids, these would be lost
CODECS = frozendict({b"\x1f\x8b": "gzip"})  # Arrow's name for each compression, by a file's first bytes


@dataclass
class File:
    """A file that can be read again and again. What came through a pipe is therefore held as bytes."""

    content: Path | bytes
    name: str
    encoding: str | None = None
    skip: int = 0  # lines at the top
    comment: str | None = None  # what starts any other line to pass over

    @property
    def suffix(self) -> str:
        """The suffix of the name in lower case, under that of any compression."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def open(self) -> pa.NativeFile:
        """Return a stream of the decompressed bytes."""
        source = pa.py_buffer(self.content) if isinstance(self.content, bytes) else self.content
        with pa.input_stream(source, compression=None) as stream:
            start = stream.read(max(map(len, CODECS)))
        codec = next((name for magic, name in CODECS.items() if start.startswith(magic)), None)
        return pa.input_stream(source, compression=codec)

    def start(self) -> bytes:
        """Return enough of the first bytes to tell the format."""
        with self.open() as stream:
            return stream.read(64)

    def whole(self) -> io.BytesIO:
        """Return all the bytes, for a format that is not read from start to end."""
        with self.open() as stream:
            return io.BytesIO(stream.read())

    def blocks(self) -> Iterator[bytes]:
        """Yield the text as UTF-8, in blocks that each end with a line. Lines to pass over are left blank."""
        if not self.skip and self.comment is None:
            yield from self._whole_lines()
            return
        skip = self.skip
        blank = b""
        for block in self._whole_lines():
            if skip:
                block, count = re.subn(rb"[^\r\n]*(?:\r\n?|\n)", b"\n", block, count=skip)
                skip -= count
            if self.comment is not None and self.comment.encode() in block:
                block = re.sub(rb"(?<![^\r\n])%b[^\r\n]*" % re.escape(self.comment.encode()), b"", block)
            if block.isspace():
                blank += block
            else:
                yield blank + block
                blank = b""

    def _whole_lines(self) -> Iterator[bytes]:
        pending: list[bytes] = []
        for number, block in enumerate(self._decoded()):
            if number == 0:
                block = block.removeprefix(codecs.BOM_UTF8)
            is_last = len(block) < BLOCK // 4  # it goes out with its unfinished line
            end = 0 if is_last else _end_of_lines(block)
            if end:
                yield b"".join([*pending, memoryview(block)[:end]])
                pending = []
                block = block[end:]
            pending.append(block)
        if rest := b"".join(pending):
            yield rest if rest.endswith(b"\n") else rest + b"\n"

    def _decoded(self) -> Iterator[bytes]:
        """Yield blocks of UTF-8. ASCII is the same in each of `ENCODINGS`, so the first block with more decides."""
        encoding = self.encoding
        decoder = None
        try:
            with self.open() as stream:
                while block := stream.read(BLOCK):
                    if decoder is None and (encoding or not block.isascii()):
                        encoding = encoding or self._encoding_of(block)
                        decoder = codecs.getincrementaldecoder(encoding)()
                    yield decoder.decode(block).encode() if decoder else block
            yield decoder.decode(b"", final=True).encode() if decoder else b""
        except (LookupError, UnicodeError) as error:
            raise LikewiseError(
                t"Cannot read {self.name} as {encoding}: {error}. Name its encoding with {Option('encoding')}."
            ) from None
        except OSError as error:
            raise LikewiseError(f"Cannot read {self.name}: {error}.") from None

    def _encoding_of(self, block: bytes) -> str:
        sample = _telling_sample(block)
        words = b"" if b"\0" in sample else b" ".join(_FOREIGN_WORD.findall(sample))
        matches = charset_normalizer.from_bytes(
            words or sample, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=math.inf
        )
        # Almost any bytes decode as Windows-1252, so under it such words must also look like text.
        names = [
            name
            for match in matches
            for name in match.could_be_from_charset
            if name != "cp1252" or not words or match.chaos < MOST_CHAOS
        ]
        if not names:
            choices = joined(t"{Option('encoding', name)} for {script}" for name, script in OTHER_ENCODINGS.items())
            raise LikewiseError(
                t"{self.name} does not look like text in UTF-8, UTF-16 or Windows-1252. "
                t"Name its encoding, such as {choices}."
            )
        return min(names, key=ENCODINGS.index)


def _telling_sample(block: bytes) -> bytes:
    """Return a part of a block from where its ASCII ends. It neither starts nor ends inside a character."""
    first = int((np.frombuffer(block, np.uint8) > 127).argmax())
    start = max(first - first % 2 - 64, 0)
    end = min(start + SAMPLE, len(block))
    may_be_cut = end < len(block) or len(block) >= BLOCK
    while may_be_cut and end > first + 2 and not block[end - 2 : end].isascii():
        end -= 2
    return block[start : end if end > first + 2 else None]


def _end_of_lines(block: bytes) -> int:
    """Return where the last whole line ends, or 0. A final carriage return may be half of a line end."""
    return block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
