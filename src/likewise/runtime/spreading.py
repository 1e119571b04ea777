"""Work that is written once, for a span of rows, and runs here or on a cluster's workers."""

import itertools
from collections.abc import Callable, Iterator
from functools import singledispatch

import numpy as np

from likewise.aliases import Array
from likewise.runtime.context import ExecutionContext
from likewise.runtime.memory import aligned


@singledispatch
def on_spans[Result](
    context: ExecutionContext, function: Callable[..., Result], sizes: Array, *shared: object
) -> Iterator[tuple[slice, Result]]:
    """Yield spans of rows in order, each with `function(span, context, *shared)`. Here one span holds all the rows.

    `sizes` are the bytes, or the like amount of work, of each row. The function must not change what is shared.
    """
    rows = slice(0, len(sizes))
    yield rows, function(rows, context, *shared)


def filled(count: int, parts: Iterator[tuple[slice, Array]]) -> Array:
    """Return the array of `count` rows of which these are the parts. A single part is returned itself."""
    rows, part = next(parts)
    if rows.stop == count:
        return part
    whole = aligned((count, *part.shape[1:]), part.dtype, np.empty)
    for span, values in itertools.chain([(rows, part)], parts):
        whole[span] = values
    return whole
