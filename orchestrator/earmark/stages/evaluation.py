"""The evaluate job: learn from some described tracks, and test on the others by sound alone."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.plan import Plan
from earmark.stages.background import learn_background
from earmark.stages.learning import LESSON_WINDOWS, can_learn, learn
from earmark.stages.listing import list_sources
from earmark.stages.reading import read_tracks
from earmark.stages.scoring import embed_tracks, score_tracks, write_word_index
from earmark.stages.tally import Tally
from earmark.stages.tracks import Lesson, evenly, lessons_of
from earmark_core.arrays import Arrays, Floats
from earmark_core.errors import EarmarkError
from earmark_core.models import word_index
from earmark_core.models.embedding import DIMS
from earmark_core.models.measures import middle_rank, query_stems
from earmark_core.models.pooling import Pooling
from earmark_core.models.word_models import smooth
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_npz
from earmark_core.storage.published import Source
from earmark_core.text.words import Vocabulary
from earmark_workers import scoring
from earmark_workers.scoring import Described

MOST_FOLDS = 20
HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 4000  # of a fold; the rank test grows with the square of it
_FEWEST_TRACKS = 4  # two to learn from, and two to rank


def plan(sources: Sequence[Source]) -> Plan:
    listing = list_sources(sources)
    if (count := len(set(listing.folds.values()))) > MOST_FOLDS:
        raise EarmarkError(f"The fold column has {count:,} values, and the limit is {MOST_FOLDS}.")
    wanted = [entry for entry in listing.entries.values() if entry.said]
    return Plan(wanted, list(sources), folds=listing.folds, notes=listing.notes)


def work(backend: Backend, driver: Driver, plan: Plan) -> None:
    recipe = plan.choices.recipe_after(None)
    read = read_tracks(driver, plan.entries, recipe, set(plan.retried), afresh=True)
    for entry in read.entries:
        driver.note_file(entry.file.path, entry.error, entry.warning)
    lessons = lessons_of(read.tracks + read.stretches, recipe.tongue)
    folds = split(lessons, plan.folds)
    tested = [lesson for fold in folds for lesson in fold[:MOST_HELD_OUT]]
    counts = Counter(stem for lesson in tested for stem in dict(lesson.own))
    spellings = Vocabulary.of(lesson.own for lesson in tested)
    tally = Tally(query_stems(counts), dict(zip(spellings.stems, spellings.words, strict=True)))
    for held_out in folds:
        away = {lesson.track.whole for lesson in held_out}
        taught = [lesson for lesson in lessons if lesson.track.whole not in away]
        _test(driver, taught, held_out[:MOST_HELD_OUT], recipe, tally)
    driver.job.result = msgspec.to_builtins(tally.measures(recipe.name))


def split(lessons: Sequence[Lesson], fold_of: dict[str, str]) -> list[list[Lesson]]:
    """What to hold out in each turn. A track's copies and stretches are never on both sides."""
    wholes = sorted({lesson.track.whole for lesson in lessons})
    if len(wholes) < _FEWEST_TRACKS:
        raise EarmarkError(
            f"Evaluating takes at least {_FEWEST_TRACKS} described sounds, not {len(wholes)}."
        )
    folds: dict[str, list[Lesson]] = {}
    for lesson in lessons:
        if fold := next((fold_of[path] for path in lesson.track.paths if path in fold_of), None):
            folds.setdefault(fold, []).append(lesson)
    if folds:
        return [folds[name] for name in sorted(folds)]
    count = max(2, round(len(wholes) * HELD_OUT_SHARE))
    chosen = set(np.random.default_rng(0).permutation(wholes)[:count])
    return [[lesson for lesson in lessons if lesson.track.whole in chosen]]


def _test(
    driver: Driver, taught: list[Lesson], held_out: list[Lesson], recipe: Recipe, tally: Tally
) -> None:
    if not can_learn(taught):
        raise EarmarkError(
            f"With {len(held_out):,} sounds held out, the other {len(taught):,} do not have two "
            "different descriptions to learn from. Describe more, or give more than one fold."
        )
    background = learn_background(driver, [lesson.track for lesson in taught], recipe)
    learnt = learn(driver, taught, background, recipe)
    vocabulary, tracks = learnt.vocabulary, [lesson.track for lesson in held_out]
    units = [
        scoring.describe(tracks=some, background=background, experts=learnt.experts, recipe=recipe)
        for some in evenly([track.sample(4 * LESSON_WINDOWS) for track in tracks], 32)
    ]
    scores = np.vstack(
        [read_npz(driver.store, k, Described).scores for k in driver.run("tag", units)]
    )
    best = learnt.telling[scores[:, learnt.telling].argmax(axis=1)]
    tally.stems += [list(dict(lesson.own)) for lesson in held_out]
    tally.tags += [
        (vocabulary.stems[n], float(row[n])) for n, row in zip(best, scores, strict=True)
    ]
    tally.spellings = dict(zip(vocabulary.stems, vocabulary.words, strict=True)) | tally.spellings
    fit = _fit_of_descriptions(scores, held_out, vocabulary)
    tally.to_words.append([middle_rank(row, n) for n, row in enumerate(fit)])

    scored = score_tracks(driver, tracks, background, learnt.experts, recipe)
    arrays: Arrays = {"vectors": np.zeros((scored.edges[-1], DIMS), np.int8)}
    for rows, part in embed_tracks(driver, tracks, background, recipe) if recipe.gated else ():
        arrays["vectors"][rows] = part.vectors
    write_word_index(
        *(scored, learnt.experts, len(vocabulary), recipe),
        lambda name, shape, kind: arrays.setdefault(name, np.zeros(shape, kind)),
    )

    pooling = Pooling(scored.edges)

    def search(bag: list[int]) -> Floats:
        found = word_index.find(arrays, [[n] for n in bag], scored.edges[-1], gated=recipe.gated)
        return pooling.best(found)

    tally.to_audio.append(
        [middle_rank(search(vocabulary.bag(lesson.terms)), n) for n, lesson in enumerate(held_out)]
    )
    tally.scores.append(np.array([search(vocabulary.bag([(stem, "")])) for stem in tally.queries]))


def _fit_of_descriptions(scores: Floats, lessons: list[Lesson], vocabulary: Vocabulary) -> Floats:
    """(sounds, descriptions) log-likelihood per word. Smoothing alone covers an untaught word."""
    shares = scores / scores.sum(axis=1, keepdims=True, dtype=np.float64)
    logs = np.log(smooth(np.pad(shares, ((0, 0), (0, 1))), len(vocabulary)))
    bags = [sorted(vocabulary.numbers.get(stem, -1) for stem, _ in own.terms) for own in lessons]
    return np.column_stack([logs[:, bag].mean(axis=1) for bag in bags])
