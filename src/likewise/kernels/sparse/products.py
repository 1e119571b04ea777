"""Plain products and rearrangements of sparse matrices."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import add_product, add_square_transposed, add_strip, indices_of, like, values_of
from likewise.kernels.jit import Csr, inline, kernel


@kernel
def add_sparse_times_dense(rows: Csr, start: int, dense: Array, out: Array) -> None:
    """out += rows[start:start + len(out)] @ dense. All three hold floats of one width."""
    width = out.shape[1]
    group = 8 if width > 256 else 1 << 62  # long rows of `dense` are read a few at a time, as streams
    for row in range(len(out)):
        all_columns, all_values, total = indices_of(rows, start + row), values_of(rows, start + row), out[row]
        for first in range(0, len(all_columns), group):
            columns, values = all_columns[first : first + group], all_values[first : first + group]
            for at in range(0, width - 63, 64):
                add_strip(columns, values, dense, at, total, 64)
            if width % 64 >= 32:
                add_strip(columns, values, dense, width // 64 * 64, total, 32)
            for at in range(width // 32 * 32, width - 7, 8):
                add_strip(columns, values, dense, at, total, 8)
            for at in range(width // 8 * 8, width):
                add_strip(columns, values, dense, at, total, 1)


@kernel
def add_transposed(source: Array, out: Array) -> None:
    """out += source.T."""
    rows, columns = len(out) // 16 * 16, len(source) // 16 * 16
    for row in range(0, rows, 16):
        for column in range(0, columns, 16):
            add_square_transposed(source, out, row, column)
    for row in range(len(out)):
        for column in range(columns if row < rows else 0, len(source)):
            out[row, column] += source[column, row]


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


@kernel
def counting_sort(hands: Array, edges: Array, order: Array) -> None:
    """A stable counting sort. `edges` starts as zeros, and ends as where each hand begins in `order`."""
    for hand in hands:
        edges[hand + 1] += 1
    begin = 0
    for hand in range(1, len(edges)):
        edges[hand], begin = begin, begin + edges[hand]
    for at in range(len(hands)):
        order[np.uint64(edges[hands[at] + 1])] = at
        edges[hands[at] + 1] += 1


@inline
def find_entry(rows: Csr, row: int, column: int) -> int:
    low, high = rows.indptr[row], rows.indptr[row + 1]
    end = high
    while low < high:
        middle = (low + high) >> 1
        is_before = rows.indices[np.uint64(middle)] < column
        low, high = middle + 1 if is_before else low, high if is_before else middle
    return low if low < end and rows.indices[low] == column else -1


@kernel
def find_entries(rows: Csr, row: Array, column: Array, places: Array) -> None:
    for at in range(len(places)):
        places[at] = find_entry(rows, row[at], column[at])


@kernel
def add_sparse_times_sparse(rows: Csr, start: int, matrix: Csr, out: Array) -> None:
    """out += rows[start:start + len(out)] @ matrix."""
    for row in range(len(out)):
        values = values_of(rows, start + row)
        for entry, middle in enumerate(indices_of(rows, start + row)):
            columns, weights = indices_of(matrix, middle), values_of(matrix, middle)
            for at in range(len(columns)):
                out[row, columns[at]] += values[entry] * weights[at]


@kernel
def quadratic_forms(rows: Csr, start: int, matrix: Array, out: Array) -> None:
    """x @ matrix @ x for each row x from `start` on."""
    for row in range(len(out)):
        columns, values, total = indices_of(rows, start + row), values_of(rows, start + row), 0.0
        for i in range(len(columns)):
            for j in range(len(columns)):
                total += np.float64(values[i]) * values[j] * matrix[columns[i], columns[j]]
        out[row] = total


@kernel
def pair_products(a: Array, rows_a: Array, b: Array, rows_b: Array, first: int, last: int, out: Array) -> None:
    for at in range(len(out)):
        x, y, total = a[rows_a[at], first:last], b[rows_b[at], first:last], 0.0
        for column in range(len(x)):
            total = add_product(total, x[column], y[column])
        out[at] = total


@kernel
def blank_zeros(values: Array) -> None:
    for at in range(len(values)):
        values[at] = values[at] if values[at] else like(values, np.nan)


@kernel
def tally_votes(rows: Csr, start: int, stop: int, matrix: Csr, wanted: Csr, places: Array, out: Array) -> None:
    """For the distinct wanted entries of rows @ matrix: the sum, the largest and the number of terms.

    `places` is all -1.
    """
    for row in range(start, stop):
        for at in range(wanted.indptr[row], wanted.indptr[row + 1]):
            places[wanted.indices[at]] = at
            for part in range(3):
                out[part, at] = 0
        values = values_of(rows, row)
        for entry, middle in enumerate(indices_of(rows, row)):
            columns, weights = indices_of(matrix, middle), values_of(matrix, middle)
            for at in range(len(columns)):
                place = places[columns[at]]
                if place >= 0:
                    vote = values[entry] * weights[at]
                    out[0, place] += vote
                    out[1, place] = max(out[1, place], vote)
                    out[2, place] += 1
        for column in indices_of(wanted, row):
            places[column] = -1


@kernel
def normalize_rows(rows: Csr, power: int, out: Array) -> None:
    for row in range(len(rows.indptr) - 1):
        values, results, peak, total = values_of(rows, row), out[rows.indptr[row] :], 1e-308, 0.0
        for value in values:
            peak = abs(np.float64(value)) if abs(value) > peak else peak
        unit = 1 / peak
        for value in values:
            share = abs(value) * unit if value == value else 0.0
            total = add_product(total, share, share if power == 2 else 1.0)
        length = 1.0 if power == 0 or total == 0 else total**0.5 if power == 2 else total
        for at in range(len(values)):
            results[at] = values[at] / peak / length


@kernel
def add_by_column(columns: Array, values: Array, sums: Array) -> None:
    for at in range(len(values)):
        sums[columns[at]] += values[at]
