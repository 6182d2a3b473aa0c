"""Units that learn from the described tracks."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, pairwise

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of, spread
from earmark_core.features.discriminant import Discriminant, Scatter, fit_discriminant
from earmark_core.features.front_end import FRONT_ENDS
from earmark_core.models.embedding import Embedding
from earmark_core.models.gated import GatedExperts
from earmark_core.models.mixture import Mixtures, fit_mixture
from earmark_core.models.text_clusters import cluster_texts
from earmark_core.models.word_models import Bag
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_json, read_npz, to_json, to_npz
from earmark_core.storage.store import Store
from earmark_workers.packs import Packed, unpack
from earmark_workers.units import unit

Runs = list[Packed]  # the windows of one track

_GATE_ROWS = 8192  # windows that the gate learns from, unless that leaves a track fewer than four


@dataclass(frozen=True)
class Samples:
    frames: Floats
    edges: Integers  # track i is frames[edges[i]:edges[i + 1]]

    @classmethod
    def of(cls, tracks: list[Floats]) -> "Samples":
        return cls(np.concatenate(tracks), edges_of([len(frames) for frames in tracks]))

    def __iter__(self) -> Iterator[Floats]:
        return (self.frames[start:stop] for start, stop in pairwise(self.edges))


@dataclass(frozen=True)
class Shard:
    """Some described tracks: a sample of each one's frames, its mixture, and its vectors."""

    samples: Samples
    mixtures: Mixtures
    vectors: Samples
    windows: Integers  # the samples' edges, and those between the windows of an unthinned track


@dataclass(frozen=True)
class PairBlock:
    fit: Floats  # (tracks, mixtures): the mean log-likelihood per frame
    windows: Floats  # the same for each of their windows, if that was asked for


@unit(version=1)
def text_labels(store: Store, *, bags: str, size: int) -> bytes:
    return to_json(cluster_texts(read_json(store, bags, list[Bag]), size=size))


@unit(version=1)
def scatter(
    store: Store, *, tracks: list[Runs], labels: list[int], classes: int, recipe: Recipe
) -> bytes:
    front_end = FRONT_ENDS[recipe.front_end]
    samples = (unpack(store, runs).sample(front_end, recipe.sample) for runs in tracks)
    first = next(samples)
    labelled = zip(labels, chain([first], samples), strict=True)
    return to_npz(Scatter.of(labelled, classes=classes, width=first.shape[1]))


@unit(version=1)
def discriminant(store: Store, *, scatters: list[str], dims: int) -> bytes:
    whole = reduce(operator.add, (read_npz(store, key, Scatter) for key in scatters))
    return to_npz(fit_discriminant(whole, dims=dims))


@unit(version=1)
def track_mixtures(
    store: Store, *, tracks: list[Runs], projection: str, background: str, recipe: Recipe
) -> bytes:
    project = read_npz(store, projection, Discriminant).project
    embed = read_npz(store, background, Embedding, "embedding").vectors
    samples, summaries, edges = [], [], [np.zeros(1, np.int64)]
    for runs in tracks:
        windows = unpack(store, runs)
        samples.append(project(windows.sample(FRONT_ENDS[recipe.front_end], recipe.sample)))
        summaries.append(windows.summaries)
        own = windows.edges[1:] if len(windows.frames) <= recipe.sample else [recipe.sample]
        edges.append(edges[-1][-1] + own)
    vectors = Samples.of(summaries)
    vectors = Samples(embed(vectors.frames).astype(np.float32), vectors.edges)
    return to_npz(
        Shard(Samples.of(samples), _fit_each(samples, recipe), vectors, np.concatenate(edges))
    )


@unit(version=1)
def pair_block(store: Store, *, rows: list[str], columns: list[str], by_window: bool) -> bytes:
    """The tracks of some shards under the mixtures of others."""
    mixtures = Mixtures.join([read_npz(store, key, Mixtures, "mixtures") for key in columns])
    fits, windows = [], []
    for key in rows:
        samples = read_npz(store, key, Samples, "samples")
        edges = read_npz(store, key, np.ndarray, "windows") if by_window else samples.edges
        windows.append(mixtures.score(samples.frames, edges))
        totals, firsts = windows[-1] * np.diff(edges)[:, None], edges.searchsorted(samples.edges)
        fits.append(np.add.reduceat(totals, firsts[:-1]) / np.diff(samples.edges)[:, None])
    every = np.vstack(windows)
    return to_npz(PairBlock(np.vstack(fits, dtype=np.float32), every if by_window else every[:0]))


@unit(version=1)
def cluster_mixtures(store: Store, *, members: str, shards: list[str], recipe: Recipe) -> bytes:
    """A mixture for each list of tracks, on frames evenly spread over them."""
    edges = [read_npz(store, key, np.ndarray, "samples.edges") for key in shards]
    lengths = np.concatenate([np.diff(shard) for shard in edges])
    starts = edges_of(lengths)
    wanted = []
    for tracks in map(np.array, read_json(store, members, list[list[int]])):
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


@unit(version=1)
def gate(
    store: Store, *, texts: str, shards: list[str], sounds: str, projection: str, recipe: Recipe
) -> bytes:
    """`texts` holds the tracks' bags and the acoustic clusters, and `sounds` their mixtures."""
    from earmark_core.models.gate_fitting import Lessons, fit_gate  # SciPy is slow to import

    bags, clusters = read_json(store, texts, tuple[list[Bag], list[list[int]]])
    most = max(4, _GATE_ROWS // len(bags))
    own = [read_npz(store, key, Samples, "vectors") for key in shards]
    vectors = Samples.of([rows[spread(len(rows), most)] for shard in own for rows in shard])

    def frames_of(tracks: list[int]) -> list[Floats]:
        every = (rows for key in shards for rows in read_npz(store, key, Samples, "samples"))
        wanted = set(tracks)
        return [rows[spread(len(rows), 128)] for n, rows in enumerate(every) if n in wanted]

    lessons = Lessons(vectors.frames.astype(np.float64), vectors.edges, bags, clusters)
    panel, fitted = fit_gate(lessons, read_npz(store, sounds, Mixtures), frames_of, recipe)
    return to_npz(GatedExperts(read_npz(store, projection, Discriminant), panel, fitted))


def _fit_each(samples: Iterable[Floats], recipe: Recipe) -> Mixtures:
    return Mixtures.join([fit_mixture(x, parts=recipe.parts, floor=recipe.floor) for x in samples])
