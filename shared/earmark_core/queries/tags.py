"""Put words to a file, whole or stretch by stretch. A long file's pieces are heard apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.models.scorer import pooled
from earmark_core.storage.published import Model

BRIEF = 120  # seconds of a file that a query hears. A longer one is a job, so that none waits long.
_SPARE = 32  # words that a piece reports beyond those asked for, since pieces differ


@dataclass(frozen=True)
class Tag:
    word: str
    score: float


@dataclass(frozen=True)
class Tagged:
    path: str
    tags: list[Tag]  # best first; none for silence, or for a file that failed
    start: float | None = None  # seconds, if it is one stretch of the file
    end: float | None = None
    error: str | None = None
    warning: str | None = None


@dataclass(frozen=True)
class Asked:
    top: int = 5
    min_score: float = 0.0
    segments: bool = False
    longest: float | None = None  # seconds; a longer file fails

    def refusal(self, length: float) -> str | None:
        too_long = self.longest is not None and length > self.longest
        return (
            f"it is longer than {(self.longest or 0) / 3600:g} hours, the limit"
            if too_long
            else None
        )


@dataclass(frozen=True)
class Heard:
    """One piece of a file."""

    seconds: float = 0.0  # of sound
    words: dict[str, tuple[float, float]] = field(default_factory=dict)  # peak, and score-seconds
    windows: list[Tagged] = field(default_factory=list)
    length: float | None = None  # as in a Reading
    warning: str | None = None


def hear(model: Model, scores: Floats, spans: Floats, asked: Asked, *, whole: bool) -> Heard:
    if not len(scores):
        return Heard()
    words, telling = model.vocabulary.words, model["telling"]
    scores, lengths = scores[:, telling], spans[:, 1] - spans[:, 0]
    peaks, sums = scores.max(axis=0), lengths @ scores
    overall = pooled(peaks, sums / lengths.sum(), model.manifest.recipe)
    best = {
        words[telling[n]]: (float(peaks[n]), float(sums[n]))
        for n in _best(overall, asked.top + (0 if whole else _SPARE))
    }
    windows = [
        Tagged("", [Tag(words[telling[n]], float(row[n])) for n in _best(row, asked.top)], *span)
        for row, span in zip(scores, spans.round(3).tolist(), strict=True)
        if asked.segments
    ]
    return Heard(float(lengths.sum()), best, windows)


def lines_of(model: Model, path: str, pieces: Sequence[Heard], asked: Asked) -> list[Tagged]:
    """At least one line, so that every file is accounted for."""
    warning = next((piece.warning for piece in reversed(pieces) if piece.warning), None)
    if asked.segments:
        lines = [replace(line, tags=_cut(line.tags, asked)) for line in _stretches(pieces)]
        lines = [line for line in lines if line.tags] or [Tagged(path, [])]
        return [replace(line, path=path, warning=warning) for line in lines]
    seconds, totals = sum(piece.seconds for piece in pieces), dict[str, tuple[float, float]]()
    for piece in pieces:
        for word, (peak, total) in piece.words.items():
            before = totals.get(word, (0.0, 0.0))
            totals[word] = max(peak, before[0]), total + before[1]
    peaks, sums = np.reshape([*totals.values()], (-1, 2)).T
    scores = pooled(peaks, sums / (seconds or 1), model.manifest.recipe).clip(max=1).tolist()
    return [Tagged(path, _cut([*map(Tag, totals, scores)], asked), warning=warning)]


def _best(scores: Floats, top: int) -> list[int]:
    some = np.argpartition(-scores, top)[:top] if top < len(scores) else np.arange(len(scores))
    return sorted(some.tolist(), key=lambda n: (-scores[n], n))


def _cut(tags: list[Tag], asked: Asked) -> list[Tag]:
    best = sorted(tags, key=lambda tag: -tag.score)[: asked.top]
    return [tag for tag in best if tag.score >= asked.min_score]


def _stretches(pieces: Sequence[Heard]) -> Iterator[Tagged]:
    """Windows that touch are one stretch, for as long as their best word stays the same."""
    held = None
    for window in (window for piece in pieces for window in piece.windows):
        if held and held.end == window.start and held.tags[0].word == window.tags[0].word:
            both = sorted(held.tags + window.tags, key=lambda tag: tag.score)
            tags = sorted({tag.word: tag for tag in both}.values(), key=lambda tag: -tag.score)
            held = replace(held, tags=tags, end=window.end)
        else:
            if held:
                yield held
            held = window
    if held:
        yield held
