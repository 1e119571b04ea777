"""A hash table that numbers distinct texts, a block at a time, so that a log's ids are never all held as text.

A slot holds a text's hash above its record's place in `heap`. A record is the text's length and number, then its words.
"""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import prefetch, word_at
from likewise.kernels.jit import inline, kernel

LOW = np.uint64(2**32 - 1)
HALF = np.uint64(32)
AHEAD = 16  # both the slot and the record are fetched before their turn, or the loop would only wait for memory


@inline
def _word(text: Array, at: int, stop: int) -> np.uint64:
    """Return eight bytes, with zeros from `stop` on."""
    if at + 8 <= len(text):
        return word_at(text, at) & (~np.uint64(0) >> np.uint64(8 * max(at + 8 - stop, 0)))
    word = np.uint64(0)
    for place in range(at, stop):
        word |= np.uint64(text[place]) << np.uint64(8 * (place - at))
    return word


@kernel
def hash_texts(text: Array, offsets: Array, hashes: Array) -> None:
    """Write a 32-bit hash of each text."""
    for row in range(len(hashes)):
        state = np.uint64(offsets[row + 1] - offsets[row])
        for at in range(offsets[row], offsets[row + 1], 8):
            state = (state ^ _word(text, at, offsets[row + 1])) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> HALF
        hashes[row] = (state * np.uint64(0xD6E8FEB86659FD93)) >> HALF


@kernel
def number_texts(
    text: Array, offsets: Array, hashes: Array, slots: Array, heap: Array, used: int, count: int, codes: Array
) -> tuple[int, int]:
    """Write each text's number, giving new ones those from `count` on. Return the new `used` and `count`.

    `used` is how much of the heap is taken. Both tables must have room for all. Collisions are probed linearly.
    """
    mask = np.uint64(len(slots) - 1)
    last = len(codes) - 1
    for row in range(len(codes)):
        prefetch(slots, np.int64(hashes[min(row + 2 * AHEAD, last)] & mask))
        likely = np.int64(slots[hashes[min(row + AHEAD, last)] & mask] & LOW)
        prefetch(heap, likely)
        prefetch(heap, likely + 5)
        start = np.int64(offsets[row])
        stop = np.int64(offsets[row + 1])
        tag = np.uint64(hashes[row])
        slot = tag & mask
        length = np.uint64(stop - start)
        words = (stop - start + 7) // 8
        while slots[slot]:
            record = np.int64(slots[slot] & LOW)
            if slots[slot] >> HALF == tag and heap[record] >> HALF == length:
                differences = np.uint64(0)
                for word in range(words):
                    differences |= heap[record + 1 + word] ^ _word(text, start + 8 * word, stop)
                if not differences:
                    break
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            slots[slot] = tag << HALF | np.uint64(used)
            heap[used] = length << HALF | np.uint64(count)
            for word in range(words):
                heap[used + 1 + word] = _word(text, start + 8 * word, stop)
            used += 1 + int(words)
            count += 1
        codes[row] = heap[slots[slot] & LOW] & LOW
    return used, count


@kernel
def move_slots(old: Array, new: Array) -> None:
    """Rehash the slots into a larger table, which starts as zeros."""
    mask = np.uint64(len(new) - 1)
    for entry in old:
        slot = entry >> HALF & mask
        while entry and new[slot]:
            slot = (slot + np.uint64(1)) & mask
        new[slot] |= entry
