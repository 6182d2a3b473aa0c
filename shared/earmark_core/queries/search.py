"""Search a published model: by the words of tracks' text, by their sound, or by both."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NoReturn

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.errors import UnknownWordsError
from earmark_core.models.mpesar import find
from earmark_core.storage.catalogue import Entry
from earmark_core.storage.published import Model
from earmark_core.text.porter import stem
from earmark_core.text.sheet import join_texts
from earmark_core.text.words import all_words, stop_words

By = Literal["both", "sound", "words"]

# A described track is one of the experts, so it always matches its own words. At full weight such
# tracks would fill the list, above every sound that only listening can find.
TAUGHT = 0.5


@dataclass(frozen=True)
class Hit:
    path: str
    score: float
    start: float  # seconds: the window that fits best, or the whole track if found by its words
    end: float
    description: str | None
    found_by: Literal["sound", "words"]


@dataclass(frozen=True)
class Found:
    hits: list[Hit]  # best first
    unknown: list[str]  # words of the query that were left out


def search(model: Model, query: str, *, by: By, top: int) -> Found:
    typed = all_words(query)
    words = [word for word in typed if word not in stop_words()] or typed
    layout = model.layout
    scores = np.full(len(layout.edges) - 1, -np.inf)
    known: set[str] = set()

    windows: Floats = np.zeros(0)
    if by == "sound" or (by == "both" and model.has_experts):
        clusters, vocabulary = model.experts.textual, model.vocabulary
        known = {word for word in words if vocabulary.bag(word)}
        if known:
            windows = find(vocabulary.bag(query), clusters.words, model.places)
            audible = np.flatnonzero(np.diff(layout.edges))
            scores[audible] = np.maximum.reduceat(windows, layout.edges[audible])
            scores[layout.described] *= TAUGHT

    by_words = np.zeros(len(scores), bool)
    if by != "sound":
        matches = {word: found for word in words if (found := model.catalogue.tracks_with(word))}
        known |= set(matches)
        share, weight = _word_scores({stem(w): m for w, m in matches.items()}.values(), len(scores))
        by_words = share > 0
        scores[layout.described] = -np.inf  # Their own words speak for them.
        # Tracks with all the words come above 1, and so before any that only sound like them.
        scores[by_words] = np.where(share == 1, 1 + weight, share * weight)[by_words]
    if not known:
        _refuse(model, words, by)

    best = _best(scores, top)
    paths = model.catalogue.entries_of(best.tolist())
    hits = []
    for track, entries in paths.items():
        span = (0.0, entries[0].seconds or 0.0)
        if not by_words[track]:
            first, stop = layout.edges[track : track + 2]
            span = layout.spans[first + windows[first:stop].argmax()]
        hits.append(_hit(entries, scores[track], span, by_words[track]))
    return Found(hits, [word for word in dict.fromkeys(words) if word not in known])


def _word_scores(matches: Iterable[dict[int, float]], tracks: int) -> tuple[Floats, Floats]:
    """Each track's share of the words, and its BM25 weight as a share of the best."""
    matches = list(matches)
    count, weight = np.zeros(tracks), np.zeros(tracks)
    for found in matches:
        count[list(found)] += 1
        weight[list(found)] += list(found.values())
    return count / max(len(matches), 1), weight / (weight.max(initial=0) or 1)


def _best(scores: Floats, top: int) -> Integers:
    least = np.partition(scores, -top)[-top] if top < len(scores) else -np.inf
    contenders = np.flatnonzero((scores >= least) & (scores > -np.inf))
    return contenders[np.argsort(-scores[contenders], kind="stable")[:top]]


def _hit(entries: list[Entry], score: float, span: tuple[float, float], by_words: bool) -> Hit:
    description = join_texts(entry.text.description for entry in entries) or None
    start, end = (round(float(time), 3) for time in span)
    found_by: Literal["sound", "words"] = "words" if by_words else "sound"
    return Hit(entries[0].file.path, float(score), start, end, description, found_by)


def _refuse(model: Model, words: list[str], by: By) -> NoReturn:
    if not words:
        raise UnknownWordsError("The query has no words in it.", [])
    words = list(dict.fromkeys(words))
    spellings = model.vocabulary.words if by == "sound" else model.catalogue.spellings()
    near = [match for word in words[:8] for match in difflib.get_close_matches(word, spellings)]
    near = list(dict.fromkeys(near))
    message = f"Archive {model.archive!r} knows none of these words: {', '.join(words)}."
    if by == "sound" and any(map(model.catalogue.tracks_with, words)):
        message += " Some are in its text but were not learnt as sounds: try --by words."
    if near:
        message += f"\nDid you mean: {', '.join(near)}?"
    elif examples := model.vocabulary.words[:8]:
        message += f"\nIt knows words such as: {', '.join(examples)}."
    raise UnknownWordsError(message, near)
