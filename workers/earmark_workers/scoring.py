"""Units that place packed windows in the background, and score them with the experts."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.features.front_end import FRONT_ENDS
from earmark_core.models.background import Background
from earmark_core.models.embedding import to_bytes
from earmark_core.models.scorer import Scorer, experts_type, pooled
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_npz, to_npz
from earmark_core.storage.store import Store
from earmark_workers.packs import Packed, marks_of, unpack
from earmark_workers.units import unit


@dataclass(frozen=True)
class Embedded:
    spans: Floats  # (windows, 2)
    vectors: Integers
    topics: Integers
    prints: Integers  # one for each run


@dataclass(frozen=True)
class Described:
    scores: Floats  # (tracks, words)


@unit(version=1)
def embed(store: Store, *, runs: list[Packed], background: str, recipe: Recipe) -> bytes:
    windows, learnt = unpack(store, runs), _read(store, background, Background)
    return to_npz(
        Embedded(
            windows.spans,
            to_bytes(learnt.embedding.vectors(windows.summaries)),
            to_bytes(learnt.topic_vectors(windows, FRONT_ENDS[recipe.front_end])),
            np.array([marks_of(store, run).prints for run in runs]),
        )
    )


@unit(version=1)
def score(
    store: Store, *, runs: list[Packed], background: str, experts: str, recipe: Recipe
) -> bytes:
    return to_npz(_scorer(store, background, experts, recipe).scored(unpack(store, runs)))


@unit(version=1)
def describe(
    store: Store, *, tracks: list[list[Packed]], background: str, experts: str, recipe: Recipe
) -> bytes:
    """Each track's scores as `tag` would give them."""
    scorer, found = _scorer(store, background, experts, recipe), []
    every = [unpack(store, runs) for runs in tracks]
    for track, scores in zip(every, scorer.word_scores(every), strict=True):
        means = np.average(scores, axis=0, weights=track.spans[:, 1] - track.spans[:, 0])
        found.append(pooled(scores.max(axis=0), means, recipe))
    return to_npz(Described(np.array(found, np.float32)))


def _scorer(store: Store, background: str, experts: str, recipe: Recipe) -> Scorer:
    kind: type = experts_type(recipe)
    learnt = _read(store, experts, kind)
    return Scorer(_read(store, background, Background), learnt, recipe)


@lru_cache(maxsize=3)
def _read(store: Store, key: str, kind: type) -> Any:
    return read_npz(store, key, kind)
