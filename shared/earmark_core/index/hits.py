"""From a query's best tracks to the hits that a user sees."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from earmark_core.index.filters import row_filter
from earmark_core.index.model import Model
from earmark_core.index.options import SearchOptions
from earmark_core.index.shard import Candidate, Scorer
from earmark_core.labels.entry import Entry
from earmark_core.labels.resolution import span_within

_NEARLY = 0.1  # of a window's score
_TOUCHING = 0.01  # seconds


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
    query: str = ""  # what it was found as
    high_hz: float | None = None  # the top of what was heard in it


@dataclass(frozen=True)
class Found:
    hits: list[Hit]  # best first
    unknown: list[str] = field(default_factory=list)  # words of the query that were left out
    substituted: dict[str, str] = field(default_factory=dict)  # others, each with its stand-in
    did_you_mean: str | None = None  # the query, with near spellings for its unknown words


class _Place(NamedTuple):
    start: float
    end: float
    relative_score: float = 1.0  # against the track's best


def best_hits(
    model: Model,
    scorer: Scorer,
    options: SearchOptions,
    query: str = "",
    stems: Collection[str] = (),
) -> list[Hit]:
    """`stems` are the query's, which tell where a track that matched by its words is described."""
    candidates = model.top_k(scorer, row_filter(model, options), options.top)
    least = -np.inf if options.min_score is None else options.min_score
    candidates = [one for one in candidates if one.score >= least]  # spares reading their rows
    hits = hits_of(model, candidates, stems, places=options.top if options.all_hits else 1)
    hits.sort(key=lambda hit: -hit.score)
    return [replace(hit, query=query) for hit in hits[: options.top] if hit.score >= least]


def hits_of(
    model: Model, candidates: Sequence[Candidate], stems: Collection[str] = (), *, places: int = 1
) -> list[Hit]:
    """Up to so many `places` of each candidate."""
    hits = []
    for candidate, entry in zip(candidates, _entries_of(model, candidates), strict=True):
        by_words = candidate.text_row is not None
        if by_words:
            found = _described_places(model, entry, stems)[:places]
        else:
            found = _best_windows(candidate, places)
        hits += [
            Hit(
                path=entry.path,
                score=candidate.score * place.relative_score,
                start=round(place.start, 3),
                end=round(place.end, 3),
                description=model.description_of(entry),
                found_by="words" if by_words else "sound",
                track=entry.track or "",
                seconds=entry.seconds or 0,
                fields=entry.fields,
                high_hz=model.settings.features.highest_hz(entry.sample_rate),
            )
            for place in found
        ]
    return hits


def _entries_of(model: Model, candidates: Sequence[Candidate]) -> list[Entry]:
    """Of a track's copies, the one whose words matched, or else the first that is described."""
    by_shard = defaultdict(list)
    for candidate in candidates:
        by_shard[candidate.shard].append(candidate)
    copies = {
        shard: shard.entries_of([one.track for one in own], own[0].allowed_rows)
        for shard, own in by_shard.items()
    }
    entries = []
    for candidate in candidates:
        own = copies[candidate.shard][candidate.track]
        if candidate.text_row is None:
            entries.append(min(own.values(), key=lambda entry: not model.description_of(entry)))
        else:
            entries.append(own[candidate.text_row])
    return entries


def _described_places(model: Model, entry: Entry, stems: Collection[str]) -> list[_Place]:
    """The spans whose labels have most of the stems, or else the whole file."""
    labels, seconds = model.log.labels_of(entry), entry.seconds or 0.0
    matched: defaultdict[tuple[float, float], set[str]] = defaultdict(set)
    for label in labels:
        if label.present and (span := span_within(label, labels, seconds)) and span[0] < seconds:
            matched[span] |= set(model.tokenizer.stems(label.text)).intersection(stems)
    most = max(map(len, matched.values()), default=0)
    spans = [span for span in sorted(matched) if len(matched[span]) == most > 0]
    return [_Place(start, min(end, seconds)) for start, end in spans] or [_Place(0.0, seconds)]


def _best_windows(candidate: Candidate, most: int) -> list[_Place]:
    """The best that do not touch, each with those beside it that score nearly as well."""
    shard, scores = candidate.shard, candidate.window_scores
    starts, ends = shard.spans[shard.windows_of(candidate.track)].T
    if len(scores) == 1:  # as most are
        return [_Place(float(starts[0]), float(ends[0]))]
    follows = starts[1:] - ends[:-1] < _TOUCHING
    places: list[_Place] = []
    is_free = scores > -np.inf
    while len(places) < most and is_free.any():
        best = int(np.where(is_free, scores, -np.inf).argmax())
        is_close = is_free & (scores >= scores[best] - _NEARLY * abs(scores[best]))
        breaks = np.flatnonzero(~(follows & is_close[1:] & is_close[:-1]))
        first = breaks[breaks < best].max(initial=-1) + 1
        last = breaks[breaks >= best].min(initial=len(scores) - 1)
        relative = float(scores[best] / scores.max()) if scores.max() > 0 else 1.0
        places.append(_Place(float(starts[first]), float(ends[last]), relative))
        is_free &= (ends < starts[first] - _TOUCHING) | (starts > ends[last] + _TOUCHING)
    return places
