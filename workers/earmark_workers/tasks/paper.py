"""The tasks of the `paper` recipe. Examples come in groups, whose pairs make the O(n²) blocks."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from earmark_core.arrays import Array, Floats, Integers, edges_of, evenly_spaced, split_at
from earmark_core.encoders import mfcc
from earmark_core.encoders.windows import Windows
from earmark_core.gmm.discriminant import Discriminant, Scatter, fit_discriminant
from earmark_core.gmm.mixture import Mixtures, fit_mixture
from earmark_core.mpesar.acoustic_clusters import cluster_tracks, track_distances
from earmark_core.mpesar.experts import MpesarClassifier
from earmark_core.mpesar.text_clusters import cluster_texts
from earmark_core.store import Store
from earmark_core.store.objects import Ref, load, save_array
from earmark_core.text.vocabulary import Bag
from earmark_workers.tasks.base import task
from earmark_workers.tasks.packs import WindowRun, read_windows

N_DIMS, N_COMPONENTS, MIN_VARIANCE = 10, 10, 0.01
MAX_FRAMES = 5000  # that a GMM is fitted on

Members = list[list[int]]  # for each cluster, its examples


@dataclass(frozen=True)
class GroupGmms:
    """The part of a `Group` that can be read without its frames."""

    gmms: Mixtures  # one for each example
    edges: Integers  # example i has frames[edges[i]:edges[i + 1]]
    is_complete: list[bool]  # whether those are all its frames, or an even sample


@dataclass(frozen=True)
class Group(GroupGmms):
    frames: Floats  # (n_frames, N_DIMS)
    window_edges: Integers  # `edges`, and those between the windows of a complete example


@dataclass(frozen=True)
class PairScores:
    by_example: Floats  # (n_examples, n_gmms): the mean log-likelihood per frame


@dataclass(frozen=True)
class PairBlock(PairScores):
    by_window: Floats  # the same for each run of `window_edges`, if that was asked for


class Placement(NamedTuple):
    """Where some columns of a part belong among a shard's windows."""

    source: int
    target: int
    n_windows: int


@task(version=1)
def cluster_descriptions(store: Store, *, bags: Ref[list[Bag]], n_clusters: int) -> list[int]:
    return cluster_texts(load(store, bags, list[Bag]), n_clusters=n_clusters)


@task(version=1)
def sum_scatter(
    store: Store, *, examples: list[list[WindowRun]], classes: list[int], n_classes: int
) -> Scatter:
    frames = (_sample_frames(read_windows(store, runs)) for runs in examples)
    n_dims = mfcc.N_STACKED * mfcc.N_MFCC
    return Scatter.of(zip(classes, frames, strict=True), n_classes=n_classes, n_dims=n_dims)


@task(version=1)
def solve_discriminant(store: Store, *, scatters: list[Ref[Scatter]]) -> Discriminant:
    whole = reduce(operator.add, (load(store, part, Scatter) for part in scatters))
    return fit_discriminant(whole, n_components=N_DIMS)


@task(version=1)
def fit_track_gmms(
    store: Store, *, examples: list[list[WindowRun]], discriminant: Ref[Discriminant]
) -> Group:
    transform = load(store, discriminant, Discriminant).transform
    samples, is_complete, lengths = [], [], list[int]()
    for runs in examples:
        windows = read_windows(store, runs)
        samples.append(transform(_sample_frames(windows)))
        is_complete.append(len(windows.frames) <= MAX_FRAMES)
        lengths.extend(np.diff(windows.frame_edges) if is_complete[-1] else [MAX_FRAMES])
    return Group(
        gmms=_fit_each(samples),
        edges=edges_of([len(frames) for frames in samples]),
        is_complete=is_complete,
        frames=np.concatenate(samples),
        window_edges=edges_of(lengths),
    )


@task(version=1)
def score_pairs(
    store: Store, *, rows: list[Ref[Group]], columns: list[Ref[Group]], by_window: bool
) -> PairBlock:
    """The examples of some groups under the GMMs of others."""
    gmms = Mixtures.concatenate([load(store, group, GroupGmms).gmms for group in columns])
    by_example, by_run = [], []
    for group in (load(store, ref, Group) for ref in rows):
        edges = group.window_edges if by_window else group.edges
        by_run.append(gmms.score(group.frames, edges))
        totals = by_run[-1] * np.diff(edges)[:, None]
        sums = np.add.reduceat(totals, edges.searchsorted(group.edges[:-1]))
        by_example.append(sums / np.diff(group.edges)[:, None])
    runs = np.vstack(by_run)
    return PairBlock(np.vstack(by_example, dtype=np.float32), runs if by_window else runs[:0])


@task(version=1)
def link_tracks(
    store: Store, *, blocks: list[list[Ref[PairBlock]]], sizes: list[int], max_leaves: int
) -> Members:
    """The nodes of the tree. `sizes` are the numbers of examples in the rows of blocks."""

    def block(row: int, column: int) -> Floats:
        return load(store, blocks[row][column], PairScores).by_example

    if sum(sizes) == 1:
        return [[0]]
    return cluster_tracks(track_distances(block, edges_of(sizes)), max_leaves=max_leaves)


@task(version=1)
def fit_cluster_gmms(store: Store, *, members: Ref[Members], groups: list[Ref[Group]]) -> Mixtures:
    """A GMM for each cluster, on frames evenly spread over its examples."""
    lengths = np.concatenate([np.diff(load(store, ref, GroupGmms).edges) for ref in groups])
    starts = edges_of(lengths)
    wanted = []  # for each cluster, frames as numbered through all the groups
    for examples in map(np.array, load(store, members, Members)):
        own = edges_of(lengths[examples])
        chosen = evenly_spaced(own[-1], MAX_FRAMES)
        shifts = np.repeat(starts[examples] - own[:-1], np.diff(chosen.searchsorted(own)))
        wanted.append(chosen + shifts)

    # One group in memory at a time, however large the archive.
    gathered: list[list[Floats]] = [[] for _ in wanted]
    first = 0
    for frames in (load(store, ref, Group).frames for ref in groups):
        for rows, own_frames in zip(wanted, gathered, strict=True):
            low, high = rows.searchsorted([first, first + len(frames)])
            own_frames.append(frames.take(rows[low:high] - first, axis=0))
        first += len(frames)
    return _fit_each(map(np.concatenate, gathered))


@task(version=1)
def score_windows(
    store: Store, *, runs: list[WindowRun], classifier: Ref[MpesarClassifier]
) -> Floats:
    """(n_text_clusters, n_windows): a part of a score cache."""
    model, windows = _load_classifier(store, classifier), read_windows(store, runs)
    fits = model.textual.gmms.score(model.frames_of(windows), windows.frame_edges)
    return model.cached_posteriors(fits)


@task(version=1)
def score_paired_windows(
    store: Store,
    *,
    groups: list[Ref[Group]],
    blocks: list[Ref[PairBlock]],
    classifier: Ref[MpesarClassifier],
) -> Floats:
    """`score_windows` for the runs of some groups' `window_edges`, from their row of pair blocks.

    The first text clusters are the examples themselves, so the blocks hold most of the scores.
    """
    model = _load_classifier(store, classifier)
    paired = np.hstack([load(store, block, PairBlock).by_window for block in blocks])
    others = model.textual.gmms.take(np.arange(paired.shape[1], len(model.textual.gmms)))
    loaded = (load(store, ref, Group) for ref in groups)
    rest = np.vstack([others.score(group.frames, group.window_edges) for group in loaded])
    return model.cached_posteriors(np.hstack([paired, rest]))


Parts = list[tuple[Ref[Floats], list[Placement]]]


@task(version=1, saves_objects=True)
def gather_posteriors(store: Store, *, parts: Ref[Parts], n_windows: int) -> list[Ref[Array]]:
    """One shard's score cache. The windows of its removed tracks are left at zero."""
    cache = None
    for part, placements in load(store, parts, Parts):
        columns = load(store, part, Array)
        cache = np.zeros((len(columns), n_windows), columns.dtype) if cache is None else cache
        for source, target, count in placements:
            cache[:, target : target + count] = columns[:, source : source + count]
    assert cache is not None
    return [save_array(store, cache)]


@lru_cache(maxsize=2)
def _load_classifier(store: Store, ref: Ref[MpesarClassifier]) -> MpesarClassifier:
    return load(store, ref, MpesarClassifier)


def _sample_frames(windows: Windows) -> Floats:
    """At most MAX_FRAMES stacked frames, evenly spread over all the windows."""
    chosen = evenly_spaced(len(windows.frames), MAX_FRAMES)
    by_window = split_at(chosen, np.searchsorted(chosen, windows.frame_edges))
    stacked = map(mfcc.stack_frames, windows.frames_by_window())
    parts = zip(stacked, by_window, windows.frame_edges, strict=False)
    return np.concatenate([frames[rows - start] for frames, rows, start in parts])


def _fit_each(samples: Iterable[Floats]) -> Mixtures:
    return Mixtures.concatenate(
        [fit_mixture(x, n_components=N_COMPONENTS, min_variance=MIN_VARIANCE) for x in samples]
    )
