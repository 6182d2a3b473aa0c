"""Cluster tracks by how well each one's mixture explains the other's frames."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from earmark_core.arrays import Floats, Integers, normalize


def track_distances(block: Callable[[int, int], Floats], edges: Integers) -> Floats:
    """Symmetric distances from cross-likelihoods, in SciPy's condensed form.

    block(i, j)[a, b] is the mean log-likelihood per frame of track edges[i] + a under the mixture
    of track edges[j] + b. The square matrix is never held whole.
    """
    count = int(edges[-1])
    distances, filled = np.empty(count * (count - 1) // 2), 0
    for i, (first, stop) in enumerate(pairwise(edges)):
        band = np.hstack([block(i, j) + block(j, i).T for j in range(i, len(edges) - 1)]) / -2
        for a in range(stop - first):
            row = band[a, a + 1 :]
            distances[filled : filled + len(row)] = row
            filled += len(row)
    return distances


def cluster_tracks(distances: Floats, *, max_leaves: int) -> list[list[int]]:
    """The tracks under each node of the complete-linkage tree, leaves included, finest first.

    With more than `max_leaves` tracks, the tree is cut where it has that many branches.
    """
    from scipy.cluster.hierarchy import linkage  # slow to import, and only this stage needs it

    # Log-likelihoods can be positive. Complete linkage sees only their order, so a shift is free.
    distances -= distances.min()
    merges = linkage(distances, "complete")[:, :2].astype(int).tolist()
    count = len(merges) + 1
    nodes = {track: [track] for track in range(count)}
    for step, (left, right) in enumerate(merges):
        nodes[count + step] = sorted(nodes[left] + nodes[right])
        if count - step > max_leaves:
            del nodes[left], nodes[right]
    return list(nodes.values())


def bisect(vectors: Floats, *, max_size: int) -> list[list[int]]:
    """Split by 2-means, again and again, until no part has more than `max_size` rows.

    Unlike in plain 2-means, no side of a split gets less than a quarter, so it always ends soon.
    """
    points, parts, waiting = normalize(vectors), [], [np.arange(len(vectors))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= max_size:
            parts.append(sorted(rows.tolist()))
            continue
        own = points[rows] - points[rows].mean(axis=0)
        along, cut = own @ np.linalg.eigh(own.T @ own).eigenvectors[:, -1], 0.0
        for _ in range(10):
            order = np.argsort(along, kind="stable")
            size = np.clip((along < cut).sum(), len(rows) // 4 or 1, len(rows) * 3 // 4)
            low, high = own[order[:size]].mean(axis=0), own[order[size:]].mean(axis=0)
            along, cut = own @ (high - low), (high @ high - low @ low) / 2
        waiting += [rows[order[:size]], rows[order[size:]]]
    return parts
