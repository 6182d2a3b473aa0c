"""The stages that learn: from described tracks to experts. They see no other track."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from earmark.jobs.driver import Driver
from earmark.stages.reading import Track
from earmark_core.arrays import Floats, edges_of
from earmark_core.errors import EarmarkError
from earmark_core.features.discriminant import Discriminant
from earmark_core.models.acoustic_clusters import cluster_tracks, track_distances
from earmark_core.models.mixture import Mixtures
from earmark_core.models.mpesar import Clusters, Experts
from earmark_core.models.text_clusters import members_of
from earmark_core.models.word_models import Bag, WordModels
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import digest, from_json, read_npz, to_json, to_npz
from earmark_core.text.words import Vocabulary, all_words, stems
from earmark_workers import learning
from earmark_workers.learning import PairBlock

MOST_DESCRIBED = 20_000  # tracks: linkage then needs 3.2 GB for its distances
SHARD_TRACKS = 128
BLOCK_SHARDS = 4  # along each side of a pair block
UNIT_CLUSTERS = 128

T = TypeVar("T")
Members = list[list[int]]  # for each cluster, its tracks' places among the described ones


@dataclass(frozen=True)
class Learnt:
    experts: str  # a key
    vocabulary: Vocabulary


def check_size(described: int) -> None:
    if described > MOST_DESCRIBED:
        raise EarmarkError(
            f"{described:,} files are described, and the limit is {MOST_DESCRIBED:,}. Give a sheet "
            "that describes fewer: the other files are still indexed, and found by sound."
        )


def can_learn(described: Sequence[Track]) -> bool:
    """Words say nothing about sound until they differ."""
    return len({frozenset(stems(track.text)) for track in described}) > 1


def learn(driver: Driver, described: Sequence[Track], recipe: Recipe) -> Learnt:
    vocabulary = Vocabulary.of(track.text for track in described)
    bags = [vocabulary.bag(track.text) for track in described]
    classes, textual = _text_clusters(driver, described, bags, recipe)
    projection = _discriminant(driver, described, classes, recipe)
    cut = _evenly([track.packed for track in described], SHARD_TRACKS)
    shards = driver.run(
        "track mixtures",
        [learning.track_mixtures(tracks=t, projection=projection, recipe=recipe) for t in cut],
    )
    acoustic = _acoustic_clusters(driver, shards, [len(tracks) for tracks in cut], recipe)

    # A text cluster that several sizes find is one expert, with the prior of all of them.
    found = Counter(map(tuple, textual))
    textual = [list(tracks) for tracks in found]
    weights = np.array([len(tracks) * times for tracks, times in found.items()])
    mixtures = _cluster_mixtures(driver, shards, acoustic + textual, recipe)
    experts = Experts(
        read_npz(driver.store, projection, Discriminant),
        Clusters(
            np.full(len(acoustic), 1 / len(acoustic)),
            mixtures.take(np.arange(len(acoustic))),
            WordModels.of(acoustic, bags),
        ),
        Clusters(
            weights / weights.sum(),
            mixtures.take(np.arange(len(acoustic), len(mixtures))),
            WordModels.of(textual, bags),
        ),
    )
    return Learnt(driver.keep("experts", to_npz(experts)), vocabulary)


def _evenly(items: Sequence[T], most: int) -> list[list[T]]:
    """As few runs of at most `most` as will do, of nearly equal length."""
    runs = -(-len(items) // most)
    return [
        list(items[a * len(items) // runs : b * len(items) // runs])
        for a, b in pairwise(range(runs + 1))
    ]


def _text_clusters(
    driver: Driver, described: Sequence[Track], bags: list[Bag], recipe: Recipe
) -> tuple[list[int], Members]:
    """Each track's broad class for the discriminant, and the clusters for words to audio."""
    distinct = len(set(map(tuple, bags)))
    sizes = {min(size, distinct) for size in recipe.text_cluster_sizes}
    leaves = [[track] for track in range(len(bags))]
    if len(leaves) > recipe.leaves:
        leaves, sizes = [], sizes | {min(recipe.leaves, distinct)}
    key = driver.keep("inputs", to_json(bags))
    broad = recipe.dims + 1  # as many classes as fill the discriminant
    wanted = sorted(sizes | {broad}, reverse=True)
    outputs = driver.run("text clusters", [learning.text_labels(bags=key, size=n) for n in wanted])
    labels = {
        size: from_json(driver.store.read(output), list[int])
        for size, output in zip(wanted, outputs, strict=True)
    }
    clusters = leaves + [tracks for size in sorted(sizes) for tracks in members_of(labels[size])]

    categories = [" ".join(all_words(track.category)) for track in described]
    if len(set(categories) - {""}) > 1:
        return np.unique(categories, return_inverse=True)[1].tolist(), clusters
    return labels[broad], clusters


def _discriminant(
    driver: Driver, described: Sequence[Track], classes: list[int], recipe: Recipe
) -> str:
    packed, count = [track.packed for track in described], max(classes) + 1
    shards = zip(_evenly(packed, SHARD_TRACKS), _evenly(classes, SHARD_TRACKS), strict=True)
    scatters = driver.run(
        "discriminant",
        [learning.scatter(tracks=t, labels=c, classes=count, recipe=recipe) for t, c in shards],
    )
    [key] = driver.run("discriminant", [learning.discriminant(scatters=scatters, dims=recipe.dims)])
    return key


def _acoustic_clusters(
    driver: Driver, shards: list[str], sizes: list[int], recipe: Recipe
) -> Members:
    sides = _evenly(shards, BLOCK_SHARDS)
    blocks = driver.run(
        "pairs", [learning.pair_block(rows=rows, columns=cols) for rows in sides for cols in sides]
    )

    def block(row: int, column: int) -> Floats:
        return read_npz(driver.store, blocks[row * len(sides) + column], PairBlock).fit

    with driver.stage("acoustic clusters", 1) as stage:
        key = f"units/linkage-1/{digest(to_json([blocks, recipe.leaves]))}"
        driver.used.add(key)
        if driver.store.exists(key):
            stage.reused += 1
        else:
            edges = edges_of([sum(side) for side in _evenly(sizes, BLOCK_SHARDS)])
            clusters = cluster_tracks(track_distances(block, edges), leaves=recipe.leaves)
            driver.store.write(key, to_json(clusters))
        stage.done += 1
        return from_json(driver.store.read(key), Members)


def _cluster_mixtures(
    driver: Driver, shards: list[str], clusters: Members, recipe: Recipe
) -> Mixtures:
    """A mixture for each cluster. One track's is its own, and equal clusters share a fit."""
    groups = list(dict.fromkeys(tuple(tracks) for tracks in clusters if len(tracks) > 1))
    inputs = [driver.keep("inputs", to_json(g)) for g in _evenly(groups, UNIT_CLUSTERS)]
    outputs = driver.run(
        "experts",
        [learning.cluster_mixtures(members=key, shards=shards, recipe=recipe) for key in inputs],
    )
    own = Mixtures.join([read_npz(driver.store, key, Mixtures, "mixtures") for key in shards])
    every = Mixtures.join([own, *(read_npz(driver.store, key, Mixtures) for key in outputs)])
    place = {tracks: n for n, tracks in enumerate(groups, len(own))}
    return every.take(np.array([place.get(tuple(tracks), tracks[0]) for tracks in clusters]))
