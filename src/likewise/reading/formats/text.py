"""A file's content, unzipped and as UTF-8, a block of whole lines at a time."""

import codecs
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from likewise.errors import LikewiseError

BLOCK = 2**21
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # strictest first


@dataclass
class File:
    """It can be read again and again, so what came through a pipe is held as bytes."""

    content: Path | bytes
    name: str
    encoding: str | None = None

    def _open(self, compression: str | None) -> Any:
        return pa.input_stream(
            pa.py_buffer(self.content) if isinstance(self.content, bytes) else self.content, compression
        )

    def open(self) -> Any:
        with self._open(None) as stream:
            return self._open("gzip" if stream.read(2) == b"\x1f\x8b" else None)

    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(64)

    def _encoding_of(self, block: bytes) -> str:
        from charset_normalizer import from_bytes

        end = len(block)
        while len(block) >= BLOCK and end > 2 and not block[end - 2 : end].isascii():  # not inside a character
            end -= 2
        # With no limit on how odd the text may look, only what cannot be decoded is turned down.
        matches = from_bytes(block[:end], cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=math.inf)
        if not matches:
            raise LikewiseError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with encoding=."
            )
        return min((name for match in matches for name in match.could_be_from_charset), key=ENCODINGS.index)

    def _decoded(self) -> Iterator[bytes]:
        """ASCII is the same in each encoding that is recognised, so the first block with more than that decides."""
        encoding, decoder = self.encoding, None
        try:
            with self.open() as stream:
                while block := stream.read(BLOCK):
                    if encoding or not block.isascii():
                        encoding = encoding or self._encoding_of(block)
                        decoder = decoder or codecs.getincrementaldecoder(encoding)()
                    yield decoder.decode(block).encode() if decoder else block
            yield decoder.decode(b"", final=True).encode() if decoder else b""
        except (LookupError, UnicodeError) as error:
            raise LikewiseError(
                f"Cannot read {self.name} as {encoding}: {error}. Name its encoding with encoding=."
            ) from None
        except OSError as error:
            raise LikewiseError(f"Cannot read {self.name}: {error}.") from None

    def blocks(self) -> Iterator[bytes]:
        pending: list[Any] = []
        for number, block in enumerate(self._decoded()):
            block = block if number else block.removeprefix(codecs.BOM_UTF8)
            # A short block is the last, and goes out with its unfinished line.
            if len(block) >= BLOCK // 4 and (end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1):
                yield b"".join([*pending, memoryview(block)[:end]])
                pending, block = [], block[end:]
            pending.append(block)
        if rest := b"".join(pending):
            yield rest + b"\n" * (not rest.endswith(b"\n"))
