"""How close each candidate lies to a history, and to the other candidates, in a space of unit vectors."""

import math

from likewise.aliases import Array
from likewise.kernels.intrinsics import indices_of, values_of
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.sparse.least_squares import add_mixture, dot

AFFINITIES = 5


@helper
def _direction(rows: Csr, row: int, vectors: Array, out: Array) -> float:
    """Write the weighted sum of a row's vectors, and return the factor that gives it unit length."""
    for at in range(len(out)):
        out[at] = 0
    add_mixture(indices_of(rows, row), values_of(rows, row), vectors, out)
    return 1 / math.sqrt(dot(out, out) + 1e-30)


@kernel
def affinities(histories: Csr, wanted: Csr, start: int, stop: int, vectors: Array, sums: Array, out: Array) -> None:
    """For each wanted entry: its largest and mean cosine with the history's items, a soft count of the close ones,
    and its cosines with the history's centre and with the wanted entries' own. `sums` is scratch for two vectors.
    """
    for row in range(start, stop):
        items, weights = indices_of(histories, row), values_of(histories, row)
        to_taste, to_crowd = _direction(histories, row, vectors, sums[0]), _direction(wanted, row, vectors, sums[1])
        weight = 1e-30
        for each in weights:
            weight += each
        for at in range(wanted.indptr[row], wanted.indptr[row + 1]):
            vector, nearest, close = vectors[wanted.indices[at]], 0.0, 0.0
            for entry in range(len(items)):
                cosine = dot(vector, vectors[items[entry]])
                if cosine > 0:
                    fourth = cosine * cosine * cosine * cosine
                    nearest, close = cosine if cosine > nearest else nearest, close + weights[entry] * fourth * fourth
            along = dot(vector, sums[0])
            out[0, at], out[1, at], out[2, at] = nearest, along / weight, close
            out[3, at], out[4, at] = along * to_taste, dot(vector, sums[1]) * to_crowd
