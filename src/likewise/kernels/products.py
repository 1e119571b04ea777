"""Plain products and rearrangements of sparse matrices."""

import numpy as np

from likewise.kernels.intrinsics import add_product, indices_of, like, values_of
from likewise.kernels.jit import Array, Csr, kernel


@kernel
def add_sparse_times_dense(rows: Csr, start: int, dense: Array, out: Array) -> None:
    """out += rows[start:start + len(out)] @ dense, four rows of `dense` at a time to spare the stores."""
    for row in range(len(out)):
        columns, values, total = indices_of(rows, start + row), values_of(rows, start + row), out[row]
        whole = len(columns) // 4 * 4
        for at in range(0, whole, 4):
            a, b, c, d = dense[columns[at]], dense[columns[at + 1]], dense[columns[at + 2]], dense[columns[at + 3]]
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for j in range(len(total)):
                first = add_product(add_product(total[j], p, a[j]), q, b[j])
                total[j] = add_product(add_product(first, r, c[j]), s, d[j])
        for at in range(whole, len(columns)):
            a, p = dense[columns[at]], like(out, values[at])
            for j in range(len(total)):
                total[j] = add_product(total[j], p, a[j])


@kernel
def transpose(rows: Csr, indptr: Array, indices: Array, data: Array) -> None:
    """`indptr` starts as width + 2 zeros; all but its last entry are the result."""
    for column in rows.indices:
        indptr[column + 2] += 1
    for column in range(rows.width):
        indptr[column + 2] += indptr[column + 1]
    for row in range(len(rows.indptr) - 1):
        for at in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            column = rows.indices[at] + 1
            slot = np.uint64(indptr[column])
            indices[slot], data[slot] = row, rows.data[at]
            indptr[column] += 1
