"""Compare a query with every window's stored vector."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from earmark_core.arrays import Floats, Integers

LARGE = 100_000  # rows, from which the compiled loop is used on several threads
_AT_ONCE = 2048  # rows, which then stay in the cache
_THREADS = min(os.cpu_count() or 1, 8)


def dot_products(pairs: Sequence[tuple[Integers, Floats]]) -> Floats:
    """For each row, the sum over the pairs of its int8 vector's product with the query's."""
    total = np.zeros(len(pairs[0][0]), np.float32)
    if len(total) >= LARGE:
        edges = np.linspace(0, len(total), _THREADS + 1).astype(int)
        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(lambda a, b: _compiled(pairs, slice(a, b), total), edges, edges[1:]))
        return total
    for rows, query in pairs:
        query = (query / 127).astype(np.float32)
        for first in range(0, len(rows), _AT_ONCE):
            total[first : first + _AT_ONCE] += rows[first : first + _AT_ONCE] @ query
    return total


def _compiled(pairs: Sequence[tuple[Integers, Floats]], part: slice, total: Floats) -> None:
    from earmark_core.models.scan_kernel import WIDTHS, add_products

    for rows, query in pairs:
        assert rows.flags.c_contiguous and rows.shape[1] == len(query) in WIDTHS
        scale = float(np.abs(query).max()) / 32767 or 1.0
        add_products(
            rows[part],
            (query / scale).round().astype(np.int16),
            np.float32(scale / 127),
            total[part],
        )
