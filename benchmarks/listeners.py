"""python -m benchmarks.listeners FILE [SHARE]: write a synthetic log shaped like the Million Song taste profile.

It has that set's counts, ids and long tails. Listeners and songs belong to planted taste groups, so accuracy means
something. The same share and seed give the same file.
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from likewise.writing.tables import write_tables

LISTENERS, SONGS, PLAYS = 1_019_318, 384_546, 48_373_586
GROUPS, LOYALTY = 400, 0.7  # the share of a listener's songs that come from their two groups


def _ids(random, count, prefix, alphabet, length):
    letters = np.frombuffer(alphabet, np.uint8)[random.integers(len(alphabet), size=(count, length), dtype=np.uint8)]
    return pc.binary_join_element_wise(prefix, pa.array(letters.view(f"S{length}").ravel()).cast(pa.string()), "")


def tables(share=1.0, seed=0):
    """Arrow tables of user, song and plays. Each holds whole listeners, and no pair comes twice."""
    random, listeners, songs = np.random.default_rng(seed), round(share * LISTENERS), round(share * SONGS)
    users = _ids(random, listeners, "", b"0123456789abcdef", 40)
    titles = _ids(random, songs, "SO", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 16)
    # Songs are stored by group, so a draw within one is a draw from a stretch of the cumulative popularity.
    popularity = random.permutation((np.arange(songs) + 30 * share) ** -0.6 * np.exp(-4 * np.arange(songs) / songs))
    cumulative = np.cumsum(popularity / popularity.sum())
    edges = np.append(0, cumulative[np.linspace(0, songs - 1, max(round(GROUPS * share), 4) + 1).astype(int)[1:]])
    sizes = np.minimum(random.lognormal(0, 1.1, listeners), 200)
    sizes = 10 + np.rint(sizes * (1.135 * PLAYS / LISTENERS - 10) / sizes.mean()).astype(int)  # some draws repeat
    for first in range(0, listeners, 20_000):
        counts = sizes[first : first + 20_000]
        owner = np.repeat(np.arange(len(counts)), counts)
        group = random.integers(len(edges) - 1, size=(len(counts), 2))[owner, random.integers(2, size=len(owner))]
        draw = random.random(len(owner))
        draw = np.where(random.random(len(owner)) < LOYALTY, edges[group] + draw * np.diff(edges)[group], draw)
        pairs = np.unique((first + owner) * songs + cumulative[:-1].searchsorted(draw))
        plays = np.minimum(random.zipf(2.0, len(pairs)), 9667)
        yield pa.table({"user": users.take(pairs // songs), "song": titles.take(pairs % songs), "plays": plays})


if __name__ == "__main__":
    write_tables(tables(*map(float, sys.argv[2:3])), sys.argv[1])
