"""Units that learn from the described tracks."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of, spread
from earmark_core.features.discriminant import Discriminant, Scatter, fit_discriminant
from earmark_core.features.front_end import FRONT_ENDS
from earmark_core.models.mixture import Mixtures, fit_mixture
from earmark_core.models.text_clusters import cluster_texts
from earmark_core.models.word_models import Bag
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import from_json, read_npz, to_json, to_npz
from earmark_core.storage.store import Store
from earmark_workers.packs import Packed, unpack
from earmark_workers.units import unit


@dataclass(frozen=True)
class Samples:
    frames: Floats  # projected
    edges: Integers  # track i is frames[edges[i]:edges[i + 1]]


@dataclass(frozen=True)
class Shard:
    """Some described tracks: a bounded sample of each one's frames, and its mixture."""

    samples: Samples
    mixtures: Mixtures


@dataclass(frozen=True)
class PairBlock:
    fit: Floats  # (tracks, mixtures): the mean log-likelihood per frame


@unit(version=1)
def text_labels(store: Store, *, bags: str, size: int) -> bytes:
    return to_json(cluster_texts(from_json(store.read(bags), list[Bag]), size=size))


@unit(version=1)
def scatter(
    store: Store, *, tracks: list[Packed], labels: list[int], classes: int, recipe: Recipe
) -> bytes:
    front_end = FRONT_ENDS[recipe.front_end]
    width = front_end.expand(np.zeros((1, front_end.WIDTH), np.float32)).shape[1]
    labelled = zip(labels, _samples(store, tracks, recipe), strict=True)
    return to_npz(Scatter.of(labelled, classes=classes, width=width))


@unit(version=1)
def discriminant(store: Store, *, scatters: list[str], dims: int) -> bytes:
    whole = reduce(operator.add, (read_npz(store, key, Scatter) for key in scatters))
    return to_npz(fit_discriminant(whole, dims=dims))


@unit(version=1)
def track_mixtures(store: Store, *, tracks: list[Packed], projection: str, recipe: Recipe) -> bytes:
    project = read_npz(store, projection, Discriminant).project
    samples = [project(frames) for frames in _samples(store, tracks, recipe)]
    joined = Samples(np.concatenate(samples), edges_of([len(frames) for frames in samples]))
    return to_npz(Shard(joined, _fit_each(samples, recipe)))


@unit(version=1)
def pair_block(store: Store, *, rows: list[str], columns: list[str]) -> bytes:
    """The tracks of some shards under the mixtures of others."""
    mixtures = Mixtures.join([read_npz(store, key, Mixtures, "mixtures") for key in columns])
    samples = (read_npz(store, key, Samples, "samples") for key in rows)
    return to_npz(PairBlock(np.vstack([mixtures.score(s.frames, s.edges) for s in samples])))


@unit(version=1)
def cluster_mixtures(store: Store, *, members: str, shards: list[str], recipe: Recipe) -> bytes:
    """A mixture for each list of tracks, on frames evenly spread over them."""
    edges = [read_npz(store, key, np.ndarray, "samples.edges") for key in shards]
    lengths = np.concatenate([np.diff(shard) for shard in edges])
    starts = edges_of(lengths)
    wanted = []
    for tracks in map(np.array, from_json(store.read(members), list[list[int]])):
        own = edges_of(lengths[tracks])
        chosen = spread(own[-1], recipe.sample)
        wanted.append(
            chosen + np.repeat(starts[tracks] - own[:-1], np.diff(chosen.searchsorted(own)))
        )

    # One shard in memory at a time, however large the archive.
    pieces: list[list[Floats]] = [[] for _ in wanted]
    first = 0
    for key in shards:
        frames = read_npz(store, key, Samples, "samples").frames
        for rows, found in zip(wanted, pieces, strict=True):
            low, high = rows.searchsorted([first, first + len(frames)])
            found.append(frames.take(rows[low:high] - first, axis=0))
        first += len(frames)
    return to_npz(_fit_each(map(np.concatenate, pieces), recipe))


def _samples(store: Store, tracks: list[Packed], recipe: Recipe) -> Iterator[Floats]:
    front_end = FRONT_ENDS[recipe.front_end]
    return (track.sample(front_end, recipe.sample) for track in unpack(store, tracks))


def _fit_each(samples: Iterable[Floats], recipe: Recipe) -> Mixtures:
    return Mixtures.join([fit_mixture(x, parts=recipe.parts, floor=recipe.floor) for x in samples])
