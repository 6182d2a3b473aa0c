"""Array types, and the small operations that many modules share."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def edges_of(lengths: Sequence[int] | Integers) -> Integers:
    """Where runs of these lengths lie end to end: run i is edges[i]:edges[i + 1]."""
    edges = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=edges[1:])
    return edges


def split_at(rows: Array, edges: Integers) -> list[Array]:
    """The runs that `edges_of` describes."""
    return [rows[start:stop] for start, stop in pairwise(edges)]


def batches(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def evenly_spaced(total: int, most: int) -> Integers:
    """At most `most` indices below `total`, in order."""
    count = min(total, most)
    return (2 * np.arange(count) + 1) * total // (2 * count or 1)


def normalize(vectors: Floats) -> Floats:
    """Scale the last axis to unit length. Zero stays zero."""
    unit: Floats = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
    return unit


def quantize(vectors: Floats) -> Integers:
    """Numbers from -1 to 1, as int8."""
    return (vectors * 127).round().astype(np.int8)


def dequantize(vectors: Integers) -> Floats:
    return vectors / np.float32(127)
