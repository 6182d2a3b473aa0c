"""Regions: a few dozen acoustic clusters that between them cover an archive, as its map."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.models.embedding import from_bytes, unit
from earmark_core.models.word_models import Bag

MOST, NAME_WORDS = 60, 4


@dataclass(frozen=True)
class Regions:
    centres: Floats  # (regions, dims)
    words: Integers  # (regions, NAME_WORDS): those that mark each out, padded with -1

    def nearest(self, vectors: Integers) -> tuple[Integers, Floats]:
        """Each stored vector's region, and its cosine to that region's centre."""
        cosines = from_bytes(vectors) @ self.centres.T
        return cosines.argmax(axis=1).astype(np.int8), cosines.max(axis=1).astype(np.float16)


def find_regions(
    clusters: Sequence[Sequence[int]], vectors: Floats, bags: Sequence[Bag]
) -> Regions:
    """Split the largest cluster again and again. `clusters` are trees' nodes, finest first."""
    children: dict[int, list[int]] = {}
    top: dict[int, int] = {}  # for each track, the coarsest node so far that holds it
    for node, tracks in enumerate(clusters):
        children[node] = sorted({top[track] for track in tracks if track in top})
        top.update(dict.fromkeys(tracks, node))
    waiting, final = sorted((-len(clusters[node]), node) for node in set(top.values())), list[int]()
    while waiting and len(waiting) + len(final) < min(MOST, round(1.2 * len(bags) ** 0.5)):
        node = heapq.heappop(waiting)[1]
        final += [node] * (not children[node])
        for child in children[node]:
            heapq.heappush(waiting, (-len(clusters[child]), child))
    chosen = [list(clusters[node]) for node in final + [node for _, node in sorted(waiting)]][:MOST]

    everywhere = np.bincount([word for bag in bags for word in set(bag)])
    words = np.full((len(chosen), NAME_WORDS), -1, np.int32)
    for row, tracks in zip(words, chosen, strict=True):
        uses = np.bincount([w for n in tracks for w in set(bags[n])], minlength=len(everywhere))
        marks = uses * np.log1p(len(bags) / everywhere)
        best = [
            n for n in np.argsort(-marks, kind="stable")[:NAME_WORDS] if marks[n] > marks.max() / 2
        ]
        row[: len(best)] = best
    return Regions(unit(np.array([vectors[tracks].mean(axis=0) for tracks in chosen])), words)
