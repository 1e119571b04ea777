"""The terms of folded texts, as 63-bit keys. Words are separated by single spaces."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.jit import inline, kernel

TERMS_PER_BYTE = 3  # with one byte more for each text, no text has more
SPACE = 32
IDEOGRAPHS = 0x2E80  # from here on a character says as much as a syllable, and words have no spaces between them
KEY = (1 << 63) - 1
WORD = 0x243F6A8885A308D3  # where the hash of a word starts
NUMBER = 0x13198A2E03707344


@inline
def _mixed(state: int, character: int) -> int:
    state = (state ^ character) * 0x2545F4914F6CDD1D
    return (state ^ ((state >> 29) & (KEY >> 28))) & KEY


@inline
def _decoded(text: Array, at: int) -> tuple[int, int]:
    """Return the character that starts at a byte of UTF-8, and where the next one starts."""
    first = np.int64(text[at])
    if first < 0x80:
        return int(first), at + 1
    length = 2 + (first >= 0xE0) + (first >= 0xF0)
    character = first & (0x7F >> length)
    for later in range(1, length):
        character = character << 6 | text[at + later] & 0x3F
    return int(character), int(at + length)


@kernel
def list_terms(text: Array, offsets: Array, indptr: Array, keys: Array) -> None:
    """Write each text's terms: every three characters in a row, every word, and every run of digits."""
    count = 0
    indptr[0] = 0
    for row in range(len(offsets) - 1):
        at = offsets[row]
        stop = offsets[row + 1]
        recent = SPACE  # the last three characters, 21 bits each
        word = WORD
        number = NUMBER
        while at <= stop and stop > offsets[row]:
            character, at = _decoded(text, at) if at < stop else (SPACE, at + 1)
            recent = (recent << 21 | character) & KEY
            if recent >> 42:
                keys[count] = recent
                count += 1
            if character >= IDEOGRAPHS:
                keys[count] = character
                keys[count + 1] = recent & ((1 << 42) - 1)
                count += 2
            if 48 <= character < 58:
                number = _mixed(number, character)
            elif number != NUMBER:
                keys[count] = number
                keys[count + 1] = number  # another number usually means another thing, so it counts twice
                count += 2
                number = NUMBER
            if character == SPACE:
                keys[count] = word
                count += 1
                word = WORD
            else:
                word = _mixed(word, character)
        indptr[row + 1] = count
