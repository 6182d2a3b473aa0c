"""From scores of tracks and windows to the hits that a user sees."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.queries.filters import Filters, Mask, allowed_entries
from earmark_core.storage.entries import Entry, join_texts
from earmark_core.storage.published import Model


@dataclass(frozen=True)
class Hit:
    path: str
    score: float
    start: float  # seconds: where it fits best, or all that its words describe
    end: float
    description: str | None
    found_by: Literal["sound", "words"]
    track: str
    seconds: float
    fields: dict[str, str]


@dataclass(frozen=True)
class Found:
    hits: list[Hit]  # best first
    unknown: list[str] = field(default_factory=list)  # words of the query that were left out
    substituted: dict[str, str] = field(default_factory=dict)  # others, each with its stand-in


@dataclass(frozen=True)
class Wanted:
    top: int = 10
    all_hits: bool = False  # whether a track may be listed once for each place
    min_score: float | None = None
    filters: Filters = field(default_factory=Filters)


def best_hits(
    model: Model,
    scores: Floats,
    windows: Floats,
    wanted: Wanted,
    by_words: Mask | None = None,
    stems: Collection[str] = (),
    shown: Callable[[Floats], Floats] = np.asarray,
) -> list[Hit]:
    """`scores` is for tracks. `by_words` marks those that have some of `stems` in their text.

    `shown` turns scores into what users see, in the same order. It is spent on the hits alone.
    """
    allowed = allowed_entries(model, wanted.filters)
    if allowed is not None:
        passed = np.zeros(len(scores) + 1, bool)
        passed[model["entry_tracks"][allowed]] = True
        scores = np.where(passed[:-1], scores, -np.inf)
    hits = []
    for track, rows in model.catalogue.entries_of(_best(scores, wanted.top).tolist()).items():
        entries = [e for row, e in rows.items() if allowed is None or allowed[row - 1]]
        entry = min(entries, key=lambda entry: not entry.said)
        said = join_texts(entry.said for entry in rows.values()) or None
        in_text = by_words is not None and by_words[track]
        if in_text:
            places = [(1.0, *span) for span in _described_places(model, entry, stems)]
        else:
            own = shown(windows[slice(*model["edges"][track : track + 2])])
            places = _heard_places(model, track, own, wanted.top if wanted.all_hits else 1)
        score = float(shown(scores[track]))
        hits += [
            Hit(
                *(entry.file.path, score * share, round(start, 3), round(end, 3)),
                *(said, "words" if in_text else "sound", entry.track or "", entry.seconds or 0),
                entry.text.fields,
            )
            for share, start, end in places[: None if wanted.all_hits else 1]
        ]
    hits.sort(key=lambda hit: -hit.score)
    return [
        h for h in hits[: wanted.top] if wanted.min_score is None or h.score >= wanted.min_score
    ]


def _best(scores: Floats, top: int) -> Integers:
    # The best of a sample bounds the best of all from below, and few scores pass that bound.
    sample = scores[:: max(1, len(scores) // (256 * top))]
    least = np.sort(sample)[-top] if top < len(sample) else -np.inf
    above = np.flatnonzero(scores > least)
    tied = (
        np.flatnonzero(scores == least)[:top] if len(above) < top and least > -np.inf else above[:0]
    )
    contenders = np.concatenate([above, tied])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:top]]


def _described_places(
    model: Model, entry: Entry, stems: Collection[str]
) -> list[tuple[float, float]]:
    language = model.manifest.recipe.tongue

    def matches(text: str) -> int:
        return len(set(map(language.stem, language.words(text))).intersection(stems))

    found = [(matches(" ".join([s.description, *s.labels])), s) for s in entry.text.stretches]
    most = max((count for count, _ in found), default=0)
    places = [(s.start, min(s.end, entry.seconds or 0)) for count, s in found if count == most > 0]
    return places or [(0.0, entry.seconds or 0.0)]


def _heard_places(
    model: Model, track: int, own: Floats, most: int
) -> list[tuple[float, float, float]]:
    """The best windows that do not touch, each with its share of the best one's score.

    A sound may straddle two windows, so each is widened by half a window to either side.
    """
    spans = model["spans"][slice(*model["edges"][track : track + 2])]
    margin = 2.5 / model.manifest.recipe.expansion if len(own) > 1 else 0
    seconds, places = float(model["seconds"][track]), list[tuple[float, float, float]]()
    for n in np.argsort(-own, kind="stable")[: 3 * most]:
        start, end = spans[n].tolist()
        if len(places) < most and not any(start < to and at < end for _, at, to in places):
            share = float(own[n] / own.max()) if own.max() > 0 else 1.0
            places.append((share, max(0.0, start - margin), min(seconds, end + margin)))
    return places
