"""The evaluate job: learn from some described tracks, and test on the others by sound alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import msgspec
import numpy as np

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.plan import Plan
from earmark.jobs.record import Failure, Job
from earmark.stages.learning import can_learn, check_size, learn
from earmark.stages.listing import list_sources
from earmark.stages.reading import Track, read_tracks
from earmark.stages.scoring import describe_tracks, place_tracks
from earmark_core.arrays import Floats
from earmark_core.errors import EarmarkError
from earmark_core.models.measures import average_precision, middle_rank, query_stems
from earmark_core.models.mpesar import find
from earmark_core.models.word_models import WordModels, smooth
from earmark_core.recipes import Recipe, recipe_named
from earmark_core.storage.formats import read_npz
from earmark_core.storage.published import Source
from earmark_core.text.words import Vocabulary, stems

MOST_FOLDS = 20
HELD_OUT_SHARE = 0.2
_FEWEST_TRACKS = 4  # two to learn from, and two to rank


@dataclass(frozen=True)
class Ranks:
    """Where a held-out track's true partner comes among the candidates of its fold; 1 is best."""

    median_rank: float
    mean_rank: float
    candidates: int  # in a fold, on average


@dataclass(frozen=True)
class Evaluation:
    recipe: str
    top_tag_accuracy: float
    mean_average_precision: float
    audio_to_words: Ranks
    words_to_audio: Ranks
    folds: int
    held_out: int  # tracks, over all folds
    queries: int  # stems that the mean average precision is taken over
    job: str
    notes: list[str]
    failed_count: int
    failed: list[Failure]


@dataclass
class _Tally:
    """What the held-out tracks of all folds scored, in the order that they were tested."""

    queries: list[str]
    stems: list[set[str]] = field(default_factory=list)
    right: list[bool] = field(default_factory=list)
    to_words: list[float] = field(default_factory=list)
    to_audio: list[float] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)  # for each fold, (queries, tracks)

    def mean_average_precision(self) -> float:
        precisions = [
            average_precision(np.array([query in own for own in self.stems]), scores)
            for query, scores in zip(self.queries, np.hstack(self.scores), strict=True)
        ]
        return float(np.mean(precisions))


def plan(sources: Sequence[Source], recipe: str) -> Plan:
    recipe_named(recipe)
    listing = list_sources(sources)
    wanted = [entry for entry in listing.entries.values() if entry.text.description]
    check_size(len(wanted))
    if (count := len(set(listing.folds.values()))) > MOST_FOLDS:
        raise EarmarkError(f"The fold column has {count:,} values, and the limit is {MOST_FOLDS}.")
    return Plan(wanted, recipe=recipe, folds=listing.folds, notes=listing.notes)


def work(backend: Backend, driver: Driver, plan: Plan) -> None:
    job, recipe = driver.job, recipe_named(plan.recipe or "default")
    entries, tracks = read_tracks(driver, plan.entries, recipe, set(plan.retried))
    for entry in entries:
        if entry.error:
            driver.fail_file(entry.file.path, entry.error)
    tracks = [track for track in tracks if track.teaches]
    folds = split(tracks, plan.folds)
    counts = Counter(s for fold in folds for t in fold for s in set(stems(t.description)))
    tally = _Tally(query_stems(counts))
    for held_out in folds:
        away = {track.id for track in held_out}
        _test(driver, [t for t in tracks if t.id not in away], held_out, recipe, tally)
    candidates = round(len(tally.right) / len(folds))
    job.result = {
        "recipe": recipe.name,
        "top_tag_accuracy": float(np.mean(tally.right)),
        "mean_average_precision": tally.mean_average_precision(),
        "audio_to_words": asdict(_ranks(tally.to_words, candidates)),
        "words_to_audio": asdict(_ranks(tally.to_audio, candidates)),
        "folds": len(folds),
        "held_out": len(tally.right),
        "queries": len(tally.queries),
    }


def evaluation_of(job: Job) -> Evaluation:
    record = msgspec.to_builtins(job)
    return msgspec.convert(record | job.result | {"job": job.id}, Evaluation)


def split(tracks: Sequence[Track], fold_of: dict[str, str]) -> list[list[Track]]:
    """The tracks to hold out in each turn. Copies are one track, so none is on both sides."""
    if len(tracks) < _FEWEST_TRACKS:
        raise EarmarkError(
            f"Evaluating takes at least {_FEWEST_TRACKS} described sounds, not {len(tracks)}."
        )
    folds: dict[str, list[Track]] = {}
    for track in tracks:
        if fold := next((fold_of[path] for path in track.paths if path in fold_of), None):
            folds.setdefault(fold, []).append(track)
    if folds:
        return [folds[name] for name in sorted(folds)]
    chosen = np.random.default_rng(0).permutation(len(tracks))
    return [[tracks[n] for n in sorted(chosen[: max(2, round(len(tracks) * HELD_OUT_SHARE))])]]


def _test(
    driver: Driver, taught: list[Track], held_out: list[Track], recipe: Recipe, tally: _Tally
) -> None:
    if not can_learn(taught):
        raise EarmarkError(
            f"With {len(held_out):,} sounds held out, the other {len(taught):,} do not have two "
            "different descriptions to learn from. Describe more, or give more than one fold."
        )
    learnt = learn(driver, taught, recipe)
    vocabulary = learnt.vocabulary
    shares = describe_tracks(driver, held_out, learnt.experts, recipe)
    own = [set(stems(track.description)) for track in held_out]
    tally.stems += own
    tally.right += [
        vocabulary.stems[n] in s for n, s in zip(shares.argmax(axis=1), own, strict=True)
    ]
    fit = _fit_of_descriptions(shares, held_out, vocabulary)
    tally.to_words += [middle_rank(row, n) for n, row in enumerate(fit)]

    words = read_npz(driver.store, learnt.experts, WordModels, "textual.words")
    scored = place_tracks(driver, held_out, learnt.experts, recipe)
    windows, parts = zip(*scored, strict=True)
    places = np.hstack([part.places for part in parts])[:, np.argsort(np.concatenate(windows))]
    places = np.ascontiguousarray(places)

    def search(bag: list[int]) -> Floats:
        return np.maximum.reduceat(find(bag, words, places), scored.edges[:-1])

    tally.to_audio += [
        middle_rank(search(vocabulary.bag(track.text)), n) for n, track in enumerate(held_out)
    ]
    known = vocabulary.numbers
    tally.scores.append(np.array([search([known[q]] if q in known else []) for q in tally.queries]))


def _fit_of_descriptions(shares: Floats, tracks: list[Track], vocabulary: Vocabulary) -> Floats:
    """(sounds, descriptions) log-likelihood per word. Smoothing alone covers an untaught word."""
    logs = np.log(smooth(np.pad(shares, ((0, 0), (0, 1))), len(vocabulary)))
    bags = [sorted(vocabulary.numbers.get(stem, -1) for stem in stems(t.text)) for t in tracks]
    return np.column_stack([logs[:, bag].mean(axis=1) for bag in bags])


def _ranks(ranks: list[float], candidates: int) -> Ranks:
    return Ranks(float(np.median(ranks)), float(np.mean(ranks)), candidates)
