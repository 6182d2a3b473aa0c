"""The O(n²) stages: score every track under every track's mixture, and cluster by that."""

from collections.abc import Sequence

import numpy as np

from earmark.jobs.driver import Driver
from earmark.stages.scoring import embed_tracks
from earmark.stages.tracks import Lesson
from earmark_core.arrays import Floats, edges_of
from earmark_core.models.acoustic_clusters import cluster_tracks, halve, track_distances
from earmark_core.models.embedding import DIMS
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import digest, read_json, read_npz, to_json
from earmark_workers import learning

BLOCK_SHARDS = 4  # along each side of a pair block

Members = list[list[int]]  # for each cluster, its tracks' places among the lessons
Side = dict[str, int]  # the keys of some shards, each with its number of tracks
Blocks = list[list[str]]  # the keys of one part's pair blocks, by row and column


def partition(
    driver: Driver, lessons: list[Lesson], background: str, recipe: Recipe
) -> list[list[Lesson]]:
    """One part, if all pairs are affordable. Else parts of like sounds, a quarter of that size."""
    if len(lessons) <= recipe.exact:
        return [lessons]
    embedded = embed_tracks(driver, [lesson.track for lesson in lessons], background, recipe)
    sums = np.zeros((len(lessons), DIMS))
    for windows, part in embedded:
        np.add.at(sums, embedded.edges.searchsorted(windows, "right") - 1, part.vectors)
    return [[lessons[n] for n in part] for part in halve(sums, most=max(2, recipe.exact // 4))]


def score_pairs(
    driver: Driver, parts: Sequence[Sequence[Side]], *, by_window: bool
) -> list[Blocks]:
    units = [
        learning.pair_block(rows=list(rows), columns=list(columns), by_window=by_window)
        for sides in parts
        for rows in sides
        for columns in sides
    ]
    keys = iter(driver.run("pairs", units))
    return [[[next(keys) for _ in sides] for _ in sides] for sides in parts]


def acoustic_clusters(
    driver: Driver, parts: Sequence[Sequence[Side]], pairs: list[Blocks], recipe: Recipe
) -> Members:
    """Each part's tree, with its share of the leaves."""
    total = sum(sum(side.values()) for sides in parts for side in sides)
    clusters, first = [], 0
    with driver.stage("acoustic clusters", len(parts)) as stage:
        for sides, blocks in zip(parts, pairs, strict=True):
            sizes = [sum(side.values()) for side in sides]
            leaves = max(1, recipe.leaves * sum(sizes) // total)
            key = f"units/linkage-1/{digest(to_json([blocks, leaves]))}"
            driver.used.add(key)
            if driver.store.exists(key):
                stage.reused += 1
            else:
                driver.store.write(key, to_json(_link(driver, blocks, sizes, leaves)))
            clusters += [[first + n for n in own] for own in read_json(driver.store, key, Members)]
            first += sum(sizes)
            stage.done += 1
            driver.report()
    return clusters


def _link(driver: Driver, blocks: Blocks, sizes: list[int], leaves: int) -> Members:
    def block(row: int, column: int) -> Floats:
        return read_npz(driver.store, blocks[row][column], np.ndarray, "fit")

    if sum(sizes) == 1:
        return [[0]]
    return cluster_tracks(track_distances(block, edges_of(sizes)), leaves=leaves)
