"""Search a published model: by the words of tracks' text, by their sound, or by both."""

import difflib
import re
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal, NoReturn

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.errors import UnknownWordsError
from earmark_core.models import word_index
from earmark_core.queries import synonyms
from earmark_core.queries.filters import Mask, rows_in
from earmark_core.queries.hits import Found, Wanted, best_hits
from earmark_core.storage.published import Model
from earmark_core.text.words import LABEL

By = Literal["both", "sound", "words"]
Term = tuple[str, ...]  # a word, or the words of a phrase

# A described track taught the model, so it always matches its own words. At full weight such
# tracks would fill the list, above every sound that only listening can find.
TAUGHT = 0.5
LONG = 60  # seconds: no description tells all that a longer track holds
_PART = re.compile(r'(-?)(?:["\u201c\u201e]([^"\u201c\u201d]*)["\u201c\u201d]|(\S+))')


@dataclass
class Matches:
    """How well each track and window fits a query, as the logs of their scores."""

    tracks: Floats  # minus infinity for one that must not be listed
    windows: Floats
    by_words: Mask
    stems: set[str] = field(default_factory=set)
    unknown: list[str] = field(default_factory=list)
    substituted: dict[str, str] = field(default_factory=dict)


def search(model: Model, *, words: str, by: By, wanted: Wanted) -> Found:
    found = match(model, words, by)
    hits = best_hits(
        model, found.tracks, found.windows, wanted, found.by_words, found.stems, np.exp
    )
    return Found(hits, found.unknown, found.substituted)


def match(model: Model, query: str, by: By) -> Matches:
    if by == "sound":
        model.require_experts()
    listening, reading = by != "words" and model.has_experts, by != "sound"
    terms, excluded = _parse(model, query)
    in_text = {term: _tracks_with(model, term) for term in terms}
    count = len(model["seconds"])
    found = Matches(np.zeros(0), np.zeros(0), np.zeros(count, bool))

    def is_known(term: Term) -> bool:
        return bool((listening and _meant(model, [term])) or (reading and in_text[term].any()))

    strange = [term[0] for term in terms if len(term) == 1 and not in_text[term].any()]
    found.substituted = synonyms.nearest([w for w in strange if not is_known((w,))], model)
    for word, known in found.substituted.items():
        terms[terms.index((word,))] = term = tuple(model.manifest.recipe.tongue.words(known))
        in_text[term] = _tracks_with(model, term)
    found.unknown = [" ".join(term) for term in terms if not is_known(term)]
    if len(found.unknown) == len(terms):
        _refuse(model, found.unknown, by, in_text=any(mask.any() for mask in in_text.values()))
    terms = list(dict.fromkeys(filter(is_known, terms)))

    if listening and (meant := _meant(model, terms)):
        found.windows = _by_sound(model, meant)
        found.tracks = model.pooling.best(found.windows)
    else:
        found.tracks = np.full(count, -np.inf, np.float32)
    if reading:
        worded, scores = _by_words(model, found, [in_text[term] for term in terms])
    if len(found.windows):
        _hold_back(model, found.tracks, excluded, reading=reading)
    if reading:
        better = scores > found.tracks[worded]
        found.tracks[worded[better]], found.by_words[worded[better]] = scores[better], True
        found.stems = {model.manifest.recipe.tongue.stem(word) for term in terms for word in term}
    for term in excluded:
        found.tracks[_tracks_with(model, term)] = -np.inf
    return found


def _parse(model: Model, query: str) -> tuple[list[Term], list[Term]]:
    """What is wanted, without function words unless it has no others, and what is excluded."""
    language = model.manifest.recipe.tongue
    wanted: list[Term] = []
    excluded: list[Term] = []
    for minus, phrase, bare in _PART.findall(query):
        words = language.words(phrase or bare)
        if minus or phrase:
            (excluded if minus else wanted).extend([tuple(words)] * bool(words))
        else:
            wanted += [(word,) for word in words]
    telling = [term for term in wanted if len(term) > 1 or not language.is_stop_word(term[0])]
    return list(dict.fromkeys(telling or wanted)), excluded


def _meant(model: Model, terms: list[Term]) -> list[list[int]]:
    """For each word that was learnt, the words and whole labels that will do."""
    language, vocabulary, meant = model.manifest.recipe.tongue, model.vocabulary, []
    for term in terms:
        stems = [language.stem(word) for word in term]
        if len(term) > 1 and (label := vocabulary.meant_by(LABEL + " ".join(stems))):
            meant.append(label)
        else:
            telling = (
                s for s, word in zip(stems, term, strict=True) if not language.is_stop_word(word)
            )
            meant += filter(None, map(vocabulary.meant_by, telling))
    return meant


def _by_sound(model: Model, meant: list[list[int]]) -> Floats:
    return word_index.find(model, meant, len(model["spans"]), gated=model.manifest.recipe.gated)


def _tracks_with(model: Model, term: Term) -> Mask:
    rows = model.catalogue.rows_with([*map(model.manifest.recipe.tongue.stem, term)])
    has = np.zeros(len(model["seconds"]), bool)
    has[model["entry_tracks"][rows_in(rows)]] = True
    return has


def _hold_back(model: Model, heard: Floats, excluded: list[Term], *, reading: bool) -> None:
    """Lower the scores by sound of described tracks, and of those that sound like `excluded`."""
    described = model["described"].astype(np.intp)
    if reading:
        long = described[model["seconds"].take(described) > LONG]
        kept, heard[described] = heard[long], -np.inf  # The others' words speak for them.
        heard[long] = kept + np.log(TAUGHT)
    else:
        heard[described] += np.log(TAUGHT)
    for term in excluded:
        heard[model.pooling.best(_by_sound(model, _meant(model, [term]))) > np.log(0.5)] = -np.inf


def _by_words(model: Model, found: Matches, masks: list[Mask]) -> tuple[Integers, Floats]:
    """Tracks with all the words score above 1, and so before any that only sound like them.

    Among them, a shorter text and a better-fitting sound come first. Tracks with only some of the
    words score below a half, by how rare those are.
    """
    tracks = np.flatnonzero(reduce(np.logical_or, masks))
    has = np.array([mask[tracks] for mask in masks])
    rarity = np.log1p(len(found.tracks) / np.maximum(has.sum(axis=1), 1))
    brevity = np.minimum(1, len(masks) / np.maximum(model["text_lengths"][tracks], 1)) ** 0.5
    heard = np.exp(found.tracks[tracks]) if len(found.windows) else brevity
    fit = (3 * brevity + heard) / 4
    scores = np.where(has.all(axis=0), 1 + fit, rarity @ has / rarity.sum() * (3 + fit) / 8)
    return tracks, np.log(scores)


def _refuse(model: Model, words: list[str], by: By, *, in_text: bool) -> NoReturn:
    if not words:
        raise UnknownWordsError("The query has no words to look for.", [])
    spellings = model.vocabulary.words if by == "sound" else model.catalogue.spellings(limit=50_000)
    near = [match for word in words[:8] for match in difflib.get_close_matches(word, spellings)]
    near = list(dict.fromkeys(near))
    message = f"Archive {model.archive!r} knows none of these words: {', '.join(words)}."
    if in_text:
        message += " Some are in its text but were not learnt as sounds: try --by words."
    if near:
        message += f"\nDid you mean: {', '.join(near)}?"
    elif examples := model.vocabulary.words[:8]:
        message += f"\nIt knows words such as: {', '.join(examples)}."
    raise UnknownWordsError(message, near)
