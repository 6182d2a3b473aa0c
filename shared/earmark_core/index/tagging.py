"""Put words to a file, whole or stretch by stretch. A long file's pieces are predicted apart."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of, split_at
from earmark_core.classifier.interface import pool
from earmark_core.encoders.extraction import AudioInfo
from earmark_core.encoders.windows import Windows
from earmark_core.index.model import Model
from earmark_core.index.options import TagOptions
from earmark_core.index.pooling import top_indices

BATCH = 128  # windows: enough to share the reading of the classifier, and few enough to hold
MAX_QUERY_SECONDS = 120  # of a file. A longer one is tagged by a job, so that no query waits long.
_SPARE = 32  # words that a piece reports beyond those asked for, since pieces differ
_GENERIC_WEIGHT = 0.1  # in the order of tags, so that specific words come first


@dataclass(frozen=True)
class Tag:
    word: str
    score: float


@dataclass(frozen=True)
class Tagged:
    path: str
    tags: list[Tag]  # best first; none for silence, for a file that failed, or if none is likely
    start: float | None = None  # seconds, if it is one stretch of the file
    end: float | None = None
    error: str | None = None
    warning: str | None = None
    seconds: float | None = None  # the file's length, or the end of the part that was asked for
    high_hz: float | None = None  # the top of what was heard in it


class WordTotal(NamedTuple):
    peak: float
    score_seconds: float  # the sum over windows of score times duration


@dataclass(frozen=True)
class Prediction:
    """What the classifier made of one piece of a file."""

    info: AudioInfo
    seconds: float  # that are not silent
    words: dict[str, WordTotal]  # its best
    windows: list[Tagged]  # if segments were asked for


def predict_proba(model: Model, tracks: Sequence[Windows]) -> list[Floats]:
    """For each track, (n_windows, n_words) probabilities. Tracks share batches."""
    classifier, projection = model.classifier, model.projection
    scores = [np.empty((0, len(classifier.vocabulary)), np.float32)]
    for batch in Windows.concatenate(tracks).batches(BATCH):
        scores.append(classifier.predict_proba(batch, projection.transform(batch.features)))
    return split_at(np.vstack(scores), edges_of([len(track) for track in tracks]))


def pool_track(model: Model, scores: Floats, windows: Windows) -> Floats:
    """(n_words,) from a track's (n_windows, n_words)."""
    means = windows.durations @ scores / windows.durations.sum()
    return pool(scores.max(axis=0), means, model.classifier)


def summarize(
    model: Model, scores: Floats, windows: Windows, info: AudioInfo, options: TagOptions
) -> Prediction:
    """scores: (n_windows, n_words)."""
    if not len(windows):
        return Prediction(info, 0.0, {}, [])
    taggable, spellings = model.classifier.taggable, model.classifier.vocabulary.words

    def candidates(own: Floats) -> Integers:
        return taggable[top_indices(own[taggable], options.top + _SPARE)]

    def window_line(own: Floats, span: Floats) -> Tagged:
        tags = _shown(model, [Tag(spellings[n], float(own[n])) for n in candidates(own)], options)
        return Tagged("", tags, start=round(float(span[0]), 3), end=round(float(span[1]), 3))

    best = candidates(pool_track(model, scores, windows))
    peaks, sums = scores[:, best].max(axis=0), windows.durations @ scores[:, best]
    totals = map(WordTotal, peaks.tolist(), sums.tolist())
    words = dict(zip((spellings[word] for word in best), totals, strict=True))
    lines = list(map(window_line, scores, windows.spans)) if options.segments else []
    return Prediction(info, float(windows.durations.sum()), words, lines)


def top_words(model: Model, scores: Floats) -> Integers:
    """(n_sounds,): the first tag of each row of (n_sounds, n_words), however unlikely it is."""
    classifier = model.classifier
    weights = [_weight(model, classifier.vocabulary.words[word]) for word in classifier.taggable]
    best: Integers = classifier.taggable[(scores[:, classifier.taggable] * weights).argmax(axis=1)]
    return best


def _weight(model: Model, word: str) -> float:
    return _GENERIC_WEIGHT if word in model.classifier.generic_words else 1.0


def _shown(model: Model, tags: Iterable[Tag], options: TagOptions) -> list[Tag]:
    least = model.classifier.believed_from if options.min_score is None else options.min_score
    likely = (tag for tag in tags if tag.score >= least)
    return sorted(likely, key=lambda tag: -tag.score * _weight(model, tag.word))[: options.top]


def tag_lines(
    model: Model, path: str, pieces: Sequence[Prediction], options: TagOptions
) -> list[Tagged]:
    """A file's results: at least one line, so that every file is accounted for."""
    warning = next((piece.info.warning for piece in reversed(pieces) if piece.info.warning), None)
    whole = Tagged(
        path,
        [],
        warning=warning,
        seconds=max(piece.info.reached for piece in pieces),
        high_hz=model.features.highest_hz(pieces[0].info.sample_rate),
    )
    if options.segments:
        windows = (own for piece in pieces for own in piece.windows if own.tags)
        segments = _segments(model, windows, options)
        return [replace(whole, tags=s.tags, start=s.start, end=s.end) for s in segments] or [whole]
    totals: dict[str, WordTotal] = {}
    for piece in pieces:
        for word, own in piece.words.items():
            before = totals.get(word, WordTotal(0.0, 0.0))
            score_seconds = own.score_seconds + before.score_seconds
            totals[word] = WordTotal(max(own.peak, before.peak), score_seconds)
    peaks, sums = np.reshape([*totals.values()], (-1, 2)).T
    means = sums / (sum(piece.seconds for piece in pieces) or 1)
    scores = pool(peaks, means, model.classifier).clip(max=1).tolist()
    return [replace(whole, tags=_shown(model, map(Tag, totals, scores), options))]


def too_long(length: float, longest: float | None) -> str | None:
    """Why a file of so many seconds fails, if it does."""
    if longest is None or length <= longest:
        return None
    return f"it is longer than {longest / 3600:g} hours, the limit"


def _segments(model: Model, windows: Iterable[Tagged], options: TagOptions) -> Iterator[Tagged]:
    """Windows that touch are one segment while their best word stays, and is believed or not."""

    def verdict(line: Tagged) -> tuple[str, bool]:
        return line.tags[0].word, line.tags[0].score >= model.classifier.believed_from

    held = None
    for window in windows:
        if held and held.end == window.start and verdict(held) == verdict(window):
            ascending = sorted(held.tags + window.tags, key=lambda tag: tag.score)
            peaks = {tag.word: tag for tag in ascending}
            held = replace(held, tags=_shown(model, peaks.values(), options), end=window.end)
        else:
            if held:
                yield held
            held = window
    if held:
        yield held
