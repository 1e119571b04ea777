"""Fold a log's repeated pairs into the entries of a matrix."""

from likewise.aliases import Array
from likewise.kernels.jit import kernel


@kernel
def fold_pairs(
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
    """`order` sorts `pairs`, which are row * width + column. Returns how many are distinct. `times` may be empty."""
    at = row = count = distinct = indptr[0] = 0
    while at < len(order):
        pair, total, gross, last = pairs[order[at]], 0.0, 0.0, -1e308
        while at < len(order) and pairs[order[at]] == pair:
            value, time = values[order[at]], times[order[at]] if len(times) else 0.0
            total = total + value if not are_ratings else value if time >= last else total
            gross, last, at = gross + abs(value), last if last > time else time, at + 1
        while pair >= (row + 1) * width:
            row += 1
            indptr[row] = count
        indices[count], data[count], last_times[count] = pair - row * width, total, last
        # Returns of 0.1 and 0.2 cancel a purchase of 0.3, though their floats do not.
        count += are_ratings or abs(total) > 1e-12 * min(gross, 1e308)
        distinct += 1
    for later in range(row + 1, len(indptr)):
        indptr[later] = count
    return distinct
