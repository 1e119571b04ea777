"""Plain products and rearrangements of sparse matrices."""

import numpy as np

from likewise.aliases import Array
from likewise.kernels.intrinsics import add_product, indices_of, like, values_of
from likewise.kernels.jit import Csr, helper, inline, kernel
from likewise.kernels.simd import add_square_transposed, add_strip


@kernel
def add_sparse_times_dense(rows: Csr, start: int, dense: Array, out: Array) -> None:
    """Add rows[start:start + len(out)] @ dense to `out`. All three hold floats of one width."""
    width = out.shape[1]
    group = 8 if width > 256 else 1 << 62  # long rows of `dense` are read a few at a time, as streams
    for row in range(len(out)):
        all_columns = indices_of(rows, start + row)
        all_values = values_of(rows, start + row)
        total = out[row]
        for first in range(0, len(all_columns), group):
            columns = all_columns[first : first + group]
            values = all_values[first : first + group]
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
    """Do `add_transpose` for a caller in Python."""
    add_transpose(source, out)


@helper
def add_transpose(source: Array, out: Array) -> None:
    """Add source.T to `out`."""
    rows = len(out) // 16 * 16
    columns = len(source) // 16 * 16
    for row in range(0, rows, 16):
        for column in range(0, columns, 16):
            add_square_transposed(source, out, row, column)
    for row in range(len(out)):
        for column in range(columns if row < rows else 0, len(source)):
            out[row, column] += source[column, row]


@kernel
def transpose(rows: Csr, indptr: Array, indices: Array, data: Array) -> None:
    """Write the transpose, by a counting sort. `indptr` starts as width + 2 zeros, and its last entry is spare."""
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
def counting_sort(buckets: Array, edges: Array, order: Array) -> None:
    """Write the stable order of the buckets. `edges` starts as zeros, and ends as where each begins in `order`."""
    for bucket in buckets:
        edges[bucket + 1] += 1
    begin = 0
    for bucket in range(1, len(edges)):
        edges[bucket], begin = begin, begin + edges[bucket]
    for at in range(len(buckets)):
        order[np.uint64(edges[buckets[at] + 1])] = at
        edges[buckets[at] + 1] += 1


@kernel
def gather_sorted(keys: Array, values: Array, indptr: Array, indices: Array, data: Array) -> None:
    """Write sparse rows from sorted rows of keys, each an id << 32 | its position among the values, if there are any.

    A negative id is none, and of a repeated one the first is kept.
    """
    end = indptr[0] = 0
    for row in range(len(keys)):
        last = -1
        for key in keys[row]:
            if key >> 32 > last:
                last = indices[end] = key >> 32
                if len(values):
                    data[end] = values[row, key & 0xFFFFFFFF]
                end += 1
        indptr[row + 1] = end


@kernel
def add_rows(a: Csr, b: Csr, indptr: Array, indices: Array, data: Array) -> None:
    """Write a + b, with an entry wherever either has one."""
    end = indptr[0] = 0
    for row in range(len(indptr) - 1):
        left = a.indptr[row]
        right = b.indptr[row]
        while left < a.indptr[row + 1] or right < b.indptr[row + 1]:
            first = np.int64(a.indices[left]) if left < a.indptr[row + 1] else a.width
            second = np.int64(b.indices[right]) if right < b.indptr[row + 1] else a.width
            indices[end] = min(first, second)
            data[end] = (a.data[left] if first <= second else 0) + (b.data[right] if second <= first else 0)
            left += first <= second
            right += second <= first
            end += 1
        indptr[row + 1] = end


@inline
def find_entry(rows: Csr, row: int, column: int) -> int:
    """Return where an entry is stored, or -1, by binary search."""
    low = rows.indptr[row]
    high = rows.indptr[row + 1]
    end = high
    while low < high:
        middle = (low + high) >> 1
        is_before = rows.indices[np.uint64(middle)] < column
        low = middle + 1 if is_before else low
        high = high if is_before else middle
    return low if low < end and rows.indices[low] == column else -1


@kernel
def find_entries(rows: Csr, row: Array, column: Array, places: Array) -> None:
    """Write where each (row, column) is stored, or -1."""
    for at in range(len(places)):
        places[at] = find_entry(rows, row[at], column[at])


@kernel
def add_sparse_times_sparse(rows: Csr, start: int, matrix: Csr, out: Array) -> None:
    """Add rows[start:start + len(out)] @ matrix to `out`."""
    for row in range(len(out)):
        values = values_of(rows, start + row)
        for entry, middle in enumerate(indices_of(rows, start + row)):
            columns = indices_of(matrix, middle)
            weights = values_of(matrix, middle)
            for at in range(len(columns)):
                out[row, columns[at]] += values[entry] * weights[at]


@kernel
def quadratic_forms(rows: Csr, start: int, matrix: Array, out: Array) -> None:
    """Write x @ matrix @ x for each row x from `start` on."""
    for row in range(len(out)):
        columns = indices_of(rows, start + row)
        values = values_of(rows, start + row)
        total = 0.0
        for i in range(len(columns)):
            for j in range(len(columns)):
                total += np.float64(values[i]) * values[j] * matrix[columns[i], columns[j]]
        out[row] = total


@kernel
def pair_products(a: Array, rows_a: Array, b: Array, rows_b: Array, first: int, last: int, out: Array) -> None:
    """Write the inner product of each pair of rows, over the columns from `first` to `last`."""
    for at in range(len(out)):
        x = a[rows_a[at], first:last]
        y = b[rows_b[at], first:last]
        total = 0.0
        for column in range(len(x)):
            total = add_product(total, x[column], y[column])
        out[at] = total


@kernel
def zeros_to_nan(values: Array) -> None:
    """Replace each zero with NaN."""
    for at in range(len(values)):
        values[at] = values[at] if values[at] else like(values, np.nan)


@kernel
def vote_stats(rows: Csr, start: int, stop: int, matrix: Csr, wanted: Csr, places: Array, out: Array) -> None:
    """Write the sum, the largest and the number of the terms of each wanted entry of rows @ matrix.

    The wanted entries are distinct. `places` is scratch that starts and ends as all -1.
    """
    for row in range(start, stop):
        for at in range(wanted.indptr[row], wanted.indptr[row + 1]):
            places[wanted.indices[at]] = at
            for part in range(3):
                out[part, at] = 0
        values = values_of(rows, row)
        for entry, middle in enumerate(indices_of(rows, row)):
            columns = indices_of(matrix, middle)
            weights = values_of(matrix, middle)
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
    """Write each row over its 2-norm or 1-norm, or for a power of 0 over its largest magnitude."""
    for row in range(len(rows.indptr) - 1):
        values = values_of(rows, row)
        results = out[rows.indptr[row] :]
        peak = 1e-308
        total = 0.0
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
    """Add each value to its column's sum."""
    for at in range(len(values)):
        sums[columns[at]] += values[at]
