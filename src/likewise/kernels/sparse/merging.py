"""Fold a log's repeated pairs into the entries of a matrix."""

from likewise.aliases import Array
from likewise.kernels.jit import kernel


@kernel
def merge_duplicates(
    pairs: Array,
    order: Array,
    values: Array,
    times: Array,
    width: int,
    are_ratings: bool,
    indptr: Array,
    indices: Array,
    data: Array,
    last_times: Array,
) -> int:
    """Write a sparse matrix with one entry for each pair, and return how many pairs are distinct.

    Of ratings the latest is kept. Other values are summed, and dropped if they cancel. `order` sorts `pairs`, which are
    row * width + column. `times` may be empty.
    """
    at = row = count = distinct = indptr[0] = 0
    while at < len(order):
        pair = pairs[order[at]]
        total = 0.0
        gross = 0.0
        last = -1e308
        while at < len(order) and pairs[order[at]] == pair:
            value = values[order[at]]
            time = times[order[at]] if len(times) else 0.0
            if not are_ratings:
                total += value
            elif time >= last:
                total = value
            gross += abs(value)
            last = last if last > time else time
            at += 1
        while pair >= (row + 1) * width:
            row += 1
            indptr[row] = count
        indices[count] = pair - row * width
        data[count] = total
        last_times[count] = last
        # Returns of 0.1 and 0.2 cancel a purchase of 0.3, though their floats do not.
        count += are_ratings or abs(total) > 1e-12 * min(gross, 1e308)
        distinct += 1
    for later in range(row + 1, len(indptr)):
        indptr[later] = count
    return distinct
