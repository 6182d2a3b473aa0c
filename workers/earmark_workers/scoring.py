"""Units that place packed windows in the background, and score them with the experts."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.features.front_end import FRONT_ENDS
from earmark_core.models.background import Background
from earmark_core.models.embedding import to_bytes
from earmark_core.models.mpesar import Experts
from earmark_core.models.scorer import Scorer, experts_type, pooled
from earmark_core.models.word_index import Scored
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_npz, to_npz
from earmark_core.storage.store import Store
from earmark_workers.learning import Shard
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
def score_paired(
    store: Store,
    *,
    shards: list[str],
    blocks: list[str],
    kept: list[bool],
    experts: str,
    recipe: Recipe,
) -> bytes:
    """`score` for the `kept` tracks of some shards, from their row of pair blocks.

    In the paper's recipe the first text clusters are the tracks themselves, so most of it is done.
    """
    learnt: Experts = _read(store, experts, Experts)
    paired = np.hstack([read_npz(store, key, np.ndarray, "windows") for key in blocks])
    others = learnt.textual.sounds.take(np.arange(paired.shape[1], len(learnt.textual.sounds)))
    fits, counts = [], list[int]()
    for shard in (read_npz(store, key, Shard) for key in shards):
        fits.append(others.score(shard.samples.frames, shard.windows))
        counts.extend(np.diff(shard.windows.searchsorted(shard.samples.edges)))
    every = np.hstack([paired, np.vstack(fits)])[np.repeat(kept, counts)]
    return to_npz(Scored.of_places(learnt.place_fits(every, recipe)))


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
