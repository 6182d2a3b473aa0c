"""The stages that learn from described tracks: from lessons to experts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from earmark.jobs.driver import Driver
from earmark.stages.pairs import BLOCK_SHARDS, Members, acoustic_clusters, partition, score_pairs
from earmark.stages.scoring import Paired
from earmark.stages.tracks import Lesson, Track, evenly
from earmark_core.arrays import Integers
from earmark_core.audio import RATE
from earmark_core.features.discriminant import Discriminant
from earmark_core.features.spectra import HOP
from earmark_core.models.mixture import Mixtures
from earmark_core.models.mpesar import Clusters, Experts
from earmark_core.models.regions import Regions, find_regions
from earmark_core.models.text_clusters import members_of
from earmark_core.models.word_models import Bag, WordModels, telling
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_json, read_npz, to_json, to_npz
from earmark_core.text.words import Vocabulary
from earmark_workers import learning

MOST_LESSONS = 50_000  # beyond it, a fair sample teaches
SHARD_TRACKS = 128
UNIT_CLUSTERS = 128
LESSON_WINDOWS = 64


@dataclass(frozen=True)
class Learnt:
    experts: str  # keys
    discriminant: str
    vocabulary: Vocabulary
    telling: Integers  # the words that can be tags
    regions: Regions
    paired: list[Paired]


def can_learn(lessons: Sequence[Lesson]) -> bool:
    """Words say nothing about sound until they differ."""
    return len({frozenset(stem for stem, _ in lesson.terms) for lesson in lessons}) > 1


def learn(
    driver: Driver, lessons: Sequence[Lesson], background: str, recipe: Recipe, projection: str = ""
) -> Learnt:
    """`projection` is the key of a discriminant to keep, if there is one."""
    if len(lessons) > MOST_LESSONS:
        driver.job.notes.append(f"A sample of {MOST_LESSONS:,} descriptions teaches the model.")
    vocabulary = Vocabulary.of(lesson.terms for lesson in lessons[:MOST_LESSONS])
    lessons = [lesson for lesson in lessons[:MOST_LESSONS] if vocabulary.bag(lesson.terms)]
    parts = [_shards(part) for part in partition(driver, lessons, background, recipe)]
    cut = [shard for part in parts for side in part for shard in side]
    lessons = [lesson for shard in cut for lesson in shard]
    bags = [vocabulary.bag(lesson.terms) for lesson in lessons]
    runs = [[lesson.track.sample(LESSON_WINDOWS) for lesson in shard] for shard in cut]

    projection = projection or _discriminant(driver, lessons, bags, runs, recipe)
    shards = driver.run(
        "track mixtures",
        [
            learning.track_mixtures(
                tracks=t, projection=projection, background=background, recipe=recipe
            )
            for t in runs
        ],
    )
    keys = iter(shards)
    keyed = [[{next(keys): len(shard) for shard in side} for side in part] for part in parts]
    # If each track is a text cluster too, the pairs are most of what scoring them needs.
    reused = not recipe.gated and len(lessons) <= min(recipe.leaves, recipe.exact)
    pairs = score_pairs(driver, keyed, by_window=reused)
    paired = [
        Paired([*own], row, [_if_unthinned(one.track, recipe) for one in chain(*side)])
        for own, row, side in zip(keyed[0], pairs[0], parts[0], strict=True)
        if reused
    ]
    acoustic = acoustic_clusters(driver, keyed, pairs, recipe)
    if recipe.gated:
        sounds = driver.keep("inputs", to_npz(_cluster_mixtures(driver, shards, acoustic, recipe)))
        texts = driver.keep("inputs", to_json([bags, acoustic]))
        unit = learning.gate(
            texts=texts, shards=shards, sounds=sounds, projection=projection, recipe=recipe
        )
        [experts] = driver.run("gate", [unit])
        tags = read_npz(driver.store, experts, np.ndarray, "gate.telling")
    else:
        experts = _paper_experts(driver, bags, shards, acoustic, projection, recipe)
        tags = telling(np.bincount([word for bag in bags for word in set(bag)]) / len(bags))
    own = (read_npz(driver.store, key, learning.Samples, "vectors") for key in shards)
    vectors = np.array([rows.mean(axis=0, dtype=np.float64) for shard in own for rows in shard])
    regions = find_regions(acoustic, vectors, bags)
    return Learnt(experts, projection, vocabulary, tags, regions, paired)


def _if_unthinned(track: Track, recipe: Recipe) -> str | None:
    """Its id, if it is no stretch, and its sample surely holds all its frames."""
    frames = track.seconds * recipe.expansion * RATE / HOP + track.windows + 1
    short = track.windows <= LESSON_WINDOWS and frames <= recipe.sample
    return track.id if short and track.id == track.whole else None


def _shards(lessons: list[Lesson]) -> list[list[list[Lesson]]]:
    """Shards within the sides of pair blocks. Cut by id, so a new lesson changes only its own."""
    count = 1 << ((len(lessons) - 1) // SHARD_TRACKS).bit_length()
    sides: dict[int, dict[int, list[Lesson]]] = {}
    for lesson in lessons:
        shard = int(lesson.track.id[:8], 16) * count >> 32
        sides.setdefault(shard // BLOCK_SHARDS, {}).setdefault(shard, []).append(lesson)
    return [list(side.values()) for side in sides.values()]


def _text_labels(driver: Driver, bags: list[Bag], sizes: list[int]) -> list[list[int]]:
    key = driver.keep("inputs", to_json(bags))
    outputs = driver.run("text clusters", [learning.text_labels(bags=key, size=n) for n in sizes])
    return [read_json(driver.store, output, list[int]) for output in outputs]


def _discriminant(
    driver: Driver,
    lessons: Sequence[Lesson],
    bags: list[Bag],
    runs: list[list[learning.Runs]],
    recipe: Recipe,
) -> str:
    categories = [" ".join(recipe.tongue.words(lesson.track.category)) for lesson in lessons]
    if len(set(categories) - {""}) > 1:
        classes = np.unique(categories, return_inverse=True)[1].tolist()
    else:
        [classes] = _text_labels(driver, bags, [recipe.classes])
    count, labels = max(classes) + 1, iter(classes)
    scatters = driver.run(
        "discriminant",
        [
            learning.scatter(
                tracks=t, labels=[next(labels) for _ in t], classes=count, recipe=recipe
            )
            for t in runs
        ],
    )
    [key] = driver.run("discriminant", [learning.discriminant(scatters=scatters, dims=recipe.dims)])
    return key


def _paper_experts(
    driver: Driver,
    bags: list[Bag],
    shards: list[str],
    acoustic: Members,
    projection: str,
    recipe: Recipe,
) -> str:
    distinct = len(set(map(tuple, bags)))
    sizes = {min(size, distinct) for size in recipe.text_cluster_sizes}
    clusters = [[track] for track in range(len(bags))]
    if len(clusters) > recipe.leaves:
        clusters, sizes = [], sizes | {min(recipe.leaves, distinct)}
    for labels in _text_labels(driver, bags, sorted(sizes, reverse=True)):
        clusters += members_of(labels)
    # A text cluster that several sizes find is one expert, with the prior of all of them.
    found = Counter(map(tuple, clusters))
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
    return driver.keep("experts", to_npz(experts))


def _cluster_mixtures(
    driver: Driver, shards: list[str], clusters: Members, recipe: Recipe
) -> Mixtures:
    """A mixture for each cluster. One track's is its own, and equal clusters share a fit."""
    groups = list(dict.fromkeys(tuple(tracks) for tracks in clusters if len(tracks) > 1))
    inputs = [driver.keep("inputs", to_json(some)) for some in evenly(groups, UNIT_CLUSTERS)]
    outputs = driver.run(
        "experts",
        [learning.cluster_mixtures(members=key, shards=shards, recipe=recipe) for key in inputs],
    )
    own = Mixtures.join([read_npz(driver.store, key, Mixtures, "mixtures") for key in shards])
    every = Mixtures.join([own, *(read_npz(driver.store, key, Mixtures) for key in outputs)])
    place = {tracks: n for n, tracks in enumerate(groups, len(own))}
    return every.take(np.array([place.get(tuple(tracks), tracks[0]) for tracks in clusters]))
