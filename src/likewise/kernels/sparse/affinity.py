"""How close each candidate lies to a history, and to the other candidates, in a space of unit vectors."""

import math

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import indices_of, on_stack, values_of
from likewise.kernels.jit import Csr, helper, kernel
from likewise.kernels.simd import four_products
from likewise.kernels.sparse.least_squares import add_weighted_rows, dot


@helper
def _direction(rows: Csr, row: int, vectors: Array, out: Array) -> float:
    """Write the weighted sum of a row's vectors, and return the factor that gives it unit length."""
    for at in range(len(out)):
        out[at] = 0
    add_weighted_rows(indices_of(rows, row), values_of(rows, row), vectors, out)
    return 1 / math.sqrt(dot(out, out) + 1e-30)


@kernel
def affinities(histories: Csr, candidates: Csr, start: int, stop: int, vectors: Array, sums: Array, out: Array) -> None:
    """Write five features of each candidate, as (feature, candidate), for the rows from `start` to `stop`.

    They are its largest and its mean cosine with the history's items, a soft count of the close ones, and its cosines
    with the history's centroid and with the candidates' own. `sums` is scratch for two vectors.
    """
    cosines = on_stack(np.float32(0), (4,))
    for row in range(start, stop):
        items = indices_of(histories, row)
        weights = values_of(histories, row)
        history_scale = _direction(histories, row, vectors, sums[0])
        candidates_scale = _direction(candidates, row, vectors, sums[1])
        weight = 1e-30
        for each in weights:
            weight += each
        for at in range(candidates.indptr[row], candidates.indptr[row + 1]):
            vector = vectors[candidates.indices[at]]
            nearest = 0.0
            close = 0.0
            for first in range(0, len(items), 4):
                four_products(items[first:], 0, vectors, vector, cosines)
                for entry in range(min(4, len(items) - first)):
                    cosine = cosines[entry] if cosines[entry] > 0 else np.float32(0)
                    fourth = cosine * cosine * cosine * cosine
                    nearest = max(nearest, float(cosine))
                    close += weights[first + entry] * fourth * fourth
            along = dot(vector, sums[0])
            out[0, at] = nearest
            out[1, at] = along / weight
            out[2, at] = close
            out[3, at] = along * history_scale
            out[4, at] = dot(vector, sums[1]) * candidates_scale
