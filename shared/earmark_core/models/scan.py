"""Compare a query with every window's stored vector."""

from collections.abc import Sequence

import numpy as np

from earmark_core.arrays import Floats, Integers

_AT_ONCE = 2048  # rows, which then stay in the cache


def dot_products(pairs: Sequence[tuple[Integers, Floats]]) -> Floats:
    """For each row, the sum over the pairs of its int8 vector's product with the query's."""
    total = np.zeros(len(pairs[0][0]), np.float32)
    for rows, query in pairs:
        query = (query / 127).astype(np.float32)
        for first in range(0, len(rows), _AT_ONCE):
            total[first : first + _AT_ONCE] += rows[first : first + _AT_ONCE] @ query
    return total
