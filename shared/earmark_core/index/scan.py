"""Compare a query with every window's stored vector."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from earmark_core.arrays import Floats, Integers, batches

LARGE = 100_000  # windows, from which the compiled loop is used on several threads
_BATCH = 2048  # windows, which then stay in the CPU's cache
_THREADS = min(os.cpu_count() or 1, 8)


def dot_products(shards: Sequence[Sequence[Integers]], queries: Sequence[Floats]) -> list[Floats]:
    """For each shard, (n_windows,) sums of the products of its int8 arrays with their queries.

    shards[s][i] is (n_windows, n_dims), and queries[i] is (n_dims,).
    """
    if sum(len(arrays[0]) for arrays in shards) < LARGE:
        return [_with_numpy(arrays, queries) for arrays in shards]
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(lambda arrays: _compiled(arrays, queries), shards))


def _with_numpy(arrays: Sequence[Integers], queries: Sequence[Floats]) -> Floats:
    total = np.zeros(len(arrays[0]), np.float32)
    for vectors, query in zip(arrays, queries, strict=True):
        scaled = (query / 127).astype(np.float32)
        for rows in batches(len(vectors), _BATCH):
            total[rows] += vectors[rows] @ scaled
    return total


def _compiled(arrays: Sequence[Integers], queries: Sequence[Floats]) -> Floats:
    from earmark_core.index.scan_kernel import WIDTHS, add_products

    if any(len(query) not in WIDTHS for query in queries):
        return _with_numpy(arrays, queries)
    total = np.zeros(len(arrays[0]), np.float32)
    for vectors, query in zip(arrays, queries, strict=True):
        assert vectors.flags.c_contiguous and vectors.shape[1] == len(query)
        scale = float(np.abs(query).max()) / 32767 or 1.0
        integers = (query / scale).round().astype(np.int16)
        add_products(vectors, integers, np.float32(scale / 127), total)
    return total
