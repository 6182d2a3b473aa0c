"""Array types, and the index arithmetic that ragged arrays share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Arrays = dict[str, NDArray[Any]]


def edges_of(lengths: Sequence[int] | Integers) -> Integers:
    """Where runs of these lengths lie end to end: run i is edges[i]:edges[i + 1]."""
    edges = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=edges[1:])
    return edges


def spread(total: int, most: int) -> Integers:
    """At most `most` indices below `total`, evenly spread and in order."""
    count = min(total, most)
    return (2 * np.arange(count) + 1) * total // (2 * count or 1)
