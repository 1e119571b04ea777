"""Text labels as offsets and bytes, so that the processes that map a file share them."""

import bisect
import itertools
from collections.abc import Iterable, Sized

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from likewise.aliases import Array
from likewise.arrays.ragged import indptr_of
from likewise.data.labels import Labels, MappedTexts, Reduced, text_buffers
from likewise.persist.validation import require, require_array, require_offsets

FEW_LABELS = 50_000  # a dict of up to this many costs a process little, and is quicker than bisecting
FEW_LOOKUPS = 1000


class StoredTexts(MappedTexts):
    """Label i is the UTF-8 in `utf8[offsets[i]:offsets[i + 1]]`. Python's strings are made only if they are needed."""

    def __init__(self, offsets: Array, utf8: Array, is_sorted: bool) -> None:
        super().__init__(utf8, offsets)
        self.offsets = offsets
        self.utf8 = utf8
        self.is_sorted = is_sorted

    @classmethod
    def of(cls, labels: Labels) -> StoredTexts | None:
        """Return the labels in this form, or None unless all of them are text that UTF-8 can hold."""
        if isinstance(labels, StoredTexts):
            return labels
        if labels.is_text:
            return cls._of_arrow(labels.arrow.cast(pa.large_string()))
        if labels.values.dtype != object or set(map(type, labels.values)) != {str}:
            return None
        try:
            encoded = list(map(str.encode, labels.values))
        except UnicodeEncodeError:
            return None
        offsets = indptr_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
        is_sorted = all(a < b for a, b in itertools.pairwise(encoded))
        return cls(offsets, np.frombuffer(b"".join(encoded), np.uint8), is_sorted)

    @classmethod
    def _of_arrow(cls, texts: pa.Array) -> StoredTexts:
        content, offsets = text_buffers(texts)
        utf8 = content[offsets[0] : offsets[-1]]
        return cls(offsets - offsets[0], utf8, bool(pc.all(pc.less(texts[:-1], texts[1:])).as_py()))

    def require_sound(self) -> None:
        require_array(self.utf8, None, dtype=np.uint8)
        require_offsets(self.offsets, len(self.utf8))
        if self.utf8.max(initial=0) >= 0x80:
            str(self.utf8.data, "utf-8")
            first_bytes = self.utf8[self.offsets[self.offsets < len(self.utf8)]]
            require((first_bytes & 0xC0 != 0x80).all(), "a label that starts inside a character")

    def __reduce__(self) -> Reduced:
        return StoredTexts, (self.offsets, self.utf8, self.is_sorted)

    def find(self, labels: Iterable[object]) -> Array:
        is_few = isinstance(labels, Sized) and len(labels) <= FEW_LOOKUPS
        if len(self) <= FEW_LABELS or not self.is_sorted or not is_few or "_positions" in vars(self):
            return super().find(labels)
        wanted = list(labels)
        if not all(type(label) in (str, int) for label in wanted):
            return super().find(labels)
        return np.array([self._bisect(str(label).encode(errors="surrogatepass")) for label in wanted], np.int64)

    def _bisect(self, wanted: bytes) -> int:
        offsets = self.offsets.data
        utf8 = self.utf8.data

        def text(at: int) -> bytes:
            return utf8[offsets[at] : offsets[at + 1]].tobytes()

        at = bisect.bisect_left(range(len(self) - 1), wanted, key=text)
        return at if text(at) == wanted else -1
