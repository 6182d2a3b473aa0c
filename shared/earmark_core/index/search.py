"""Search a model: by the words of tracks' text, by their sound, or by both."""

import difflib
import re
from functools import cache, cached_property
from itertools import islice
from typing import Literal, NoReturn

import numpy as np

from earmark_core.arrays import Floats, Integers, Mask
from earmark_core.errors import UnknownWordsError
from earmark_core.index import synonyms
from earmark_core.index.hits import Found, Hit, best_hits
from earmark_core.index.model import Model
from earmark_core.index.options import SearchOptions
from earmark_core.index.shard import Scores, Shard
from earmark_core.labels.resolution import windows_in
from earmark_core.text.query import Phrase, parse_query
from earmark_core.text.vocabulary import WordQuery

By = Literal["both", "sound", "words"]

# A described track taught the classifier, so it always matches its own words. At full weight such
# tracks would fill the list, above every sound that only listening can find.
DESCRIBED_WEIGHT = 0.5
_BREVITY_WEIGHT = 0.75  # in the order of matches by words; the rest is their score by sound


def search(model: Model, *, words: str, by: By, options: SearchOptions) -> Found:
    query = Query(model, words, by)
    return query.found(best_hits(model, query.score, options, query.label, query.stems))


class Query:
    """Some words, understood against a whole model. Raises UnknownWordsError if none is known."""

    def __init__(self, model: Model, text: str, by: By, *, use_synonyms: bool = True) -> None:
        self._model, self._tokenizer = model, model.tokenizer
        self._text, self._by_words = text, by != "sound"
        uses_classifier = by == "sound" or (by == "both" and model.has_classifier)
        self._classifier = model.classifier if uses_classifier else None
        self._rows_with = cache(lambda shard, phrase: shard.rows_affirming(self._stems_of(phrase)))

        phrases, self._excluded = self._parse(text)
        self.substituted = self._synonyms(phrases) if use_synonyms else {}
        for word, known in self.substituted.items():
            phrases[phrases.index((word,))] = tuple(model.tokenizer.words(known))
        self.unknown = [" ".join(phrase) for phrase in phrases if not self._is_known(phrase)]
        if len(self.unknown) == len(phrases):
            self._refuse(is_in_text=any(map(self._count, phrases)))
        self._phrases = list(dict.fromkeys(filter(self._is_known, phrases)))
        self.stems = {stem for phrase in self._phrases for stem in self._stems_of(phrase)}

        # What a hit is said to be, which has no place for exclusions.
        wanted = " ".join(word for phrase in self._phrases for word in phrase)
        is_plain = not (self.unknown or parse_query(text, self._tokenizer).excluded)
        self.label = " ".join(text.replace('"', " ").split()) if is_plain else wanted
        # A phrase is known by sound if any of its words is.
        within = (word for phrase in self._phrases if len(phrase) > 1 for word in phrase)
        content = filter(self._tokenizer.is_content_word, within)
        self.unknown += [w for w in content if not (self._is_known((w,)) or model.has_word(w))]

        self._words = self._word_query(self._phrases)
        if self._by_words:
            counts = np.array([max(self._count(phrase), 1) for phrase in self._phrases])
            self._idf = np.log1p(model.manifest.counts["tracks"] / counts)

    def found(self, hits: list[Hit]) -> Found:
        return Found(hits, self.unknown, self.substituted, self._respelt)

    def score(self, shard: Shard) -> Scores:
        windows = self._score_windows(shard, self._words)
        is_barred = self._apply_absent_labels(shard, windows)
        tracks = shard.pooling(windows)
        rows, text_scores = self._score_text(shard, tracks)

        np.multiply(tracks, DESCRIBED_WEIGHT, out=tracks, where=shard.described_tracks)
        for phrases in self._excluded:
            unwanted = self._score_windows(shard, self._word_query(phrases))
            tracks[shard.pooling(unwanted) > 0.5] = -np.inf
            says = np.all([self._rows_with(shard, phrase) for phrase in phrases], axis=0)
            is_barred |= shard.tracks_of(says)
        tracks[is_barred] = -np.inf
        kept = ~is_barred[shard.layout.track_of_row[rows]]
        return Scores(tracks, windows, rows[kept], text_scores[kept])

    def _parse(self, text: str) -> tuple[list[Phrase], list[list[Phrase]]]:
        """What is wanted, and the known words of each thing that is excluded."""
        parsed = parse_query(text, self._tokenizer)
        if parsed.excluded and not parsed.wanted:
            literal = tuple(self._tokenizer.words(text))
            if "-" not in text and self._count(literal):  # The archive says "no entry", perhaps.
                return [literal], []
            raise UnknownWordsError(
                "The query only says what to leave out. Add a word to look for.", []
            )
        known = (
            [phrase for phrase in phrases if self._word_query([phrase]) or self._count(phrase)]
            for phrases in parsed.excluded
        )
        return parsed.wanted, list(filter(None, known))

    def _score_windows(self, shard: Shard, words: WordQuery) -> Floats:
        if self._classifier and words and shard.record.score_cache:
            return self._classifier.search(shard.score_cache, shard.vectors, words)
        return np.full(shard.record.n_windows, -np.inf, np.float32)

    def _apply_absent_labels(self, shard: Shard, windows: Floats) -> Mask:
        """Rule out the windows that are said to lack a word. Returns the whole tracks that are."""
        whole = []
        for row, logged in shard.logged_rows.items():
            track = shard.layout.track_of_row[row]
            for label in logged.labels:
                if label.present or track < 0 or not self._asks_for(label.text):
                    continue
                if label.span:
                    own = shard.windows_of(track)
                    windows[own][windows_in(label.span, shard.spans[own])] = -np.inf
                else:
                    whole.append(row)
        return shard.tracks_of(np.array(whole, np.int64))

    def _asks_for(self, text: str) -> bool:
        stems = [term.stem for term in self._tokenizer.terms(text)] or self._tokenizer.stems(text)
        return self.stems.issuperset(stems)

    def _score_text(self, shard: Shard, by_sound: Floats) -> tuple[Integers, Floats]:
        """Rows with all the words score above 1, and so before any that only sound like them.

        Among them, a shorter text and a better-fitting sound come first. Rows with only some of
        the words score below a half, by how rare those are.
        """
        if not self._by_words:
            return np.empty(0, np.int64), np.empty(0)
        has = np.array([self._rows_with(shard, phrase) for phrase in self._phrases])
        rows = np.flatnonzero(has.any(axis=0))
        has = has.take(rows, axis=1)
        brevity = np.sqrt(np.minimum(1, len(has) / shard.text_lengths[rows]))
        sound = by_sound[shard.layout.track_of_row[rows]].clip(min=0) if self._words else brevity
        fit = _BREVITY_WEIGHT * brevity + (1 - _BREVITY_WEIGHT) * sound
        coverage = self._idf @ has / self._idf.sum()
        partial = coverage * (3 + fit) / 8  # Coverage decides, and the fit adds up to a third.
        return rows, np.where(has.all(axis=0), 1 + fit, partial)

    def _word_query(self, phrases: list[Phrase]) -> WordQuery:
        """For each word that was learnt, the words and whole labels that will do."""
        if self._classifier is None:
            return []
        vocabulary, query = self._classifier.vocabulary, []
        for phrase in phrases:
            if len(phrase) > 1 and (label := vocabulary.matching(" ".join(self._stems_of(phrase)))):
                query.append(label)
            else:
                words = self._tokenizer.affirmed_words(" ".join(phrase))
                content = (word for word in words if not self._tokenizer.is_stop_word(word))
                query += filter(None, map(vocabulary.matching, map(self._tokenizer.stem, content)))
        return query

    def _stems_of(self, phrase: Phrase) -> list[str]:
        return [self._tokenizer.stem(word) for word in phrase]

    def _count(self, phrase: Phrase) -> int:
        masks = (self._rows_with(shard, phrase) for shard in self._model.shards)
        return int(sum(map(np.count_nonzero, masks)))

    def _is_known(self, phrase: Phrase) -> bool:
        return bool(self._word_query([phrase]) or (self._by_words and self._count(phrase)))

    def _synonyms(self, phrases: list[Phrase]) -> dict[str, str]:
        single = (phrase for phrase in phrases if len(phrase) == 1)
        strange = [one[0] for one in single if not (self._is_known(one) or self._count(one))]
        return synonyms.nearest(strange, self._model)

    @cached_property
    def _near_spellings(self) -> dict[str, list[str]]:
        """For each unknown word, the archive's that are spelt most like it."""
        model, words = self._model, " ".join(self.unknown).split()[:8]
        if not (strange := [word for word in words if not self._is_known((word,))]):
            return {}
        spellings = model.spellings(limit=50_000) if self._by_words else self._learnt
        near = {word: difflib.get_close_matches(word, spellings) for word in strange}
        is_usable = model.has_word if self._by_words else bool
        return {word: [*filter(is_usable, own)] for word, own in near.items()}

    @property
    def _respelt(self) -> str | None:
        """The query with the nearest known word for each unknown one, if any has one."""
        best = {word: own[0] for word, own in self._near_spellings.items() if own}
        text = re.sub(r"[^\W_]+", lambda found: best.get(found[0].lower(), found[0]), self._text)
        return text if text != self._text else None

    @property
    def _learnt(self) -> list[str]:
        return self._model.classifier.vocabulary.words if self._model.has_classifier else []

    def _refuse(self, *, is_in_text: bool) -> NoReturn:
        if not self.unknown:
            raise UnknownWordsError("The query has no words to look for.", [])
        near = list(dict.fromkeys(word for own in self._near_spellings.values() for word in own))
        archive = self._model.archive
        message = f"Archive {archive!r} knows none of these words: {', '.join(self.unknown)}."
        if is_in_text:
            message += " Some are in its text but were not learnt as sounds: try --by words."
        if self._respelt and len(" ".join(self.unknown).split()) > 1:
            message += f"\nDid you mean {self._respelt}?"
        elif near:
            message += f"\nDid you mean: {', '.join(near)}?"
        elif self._learnt:
            message += f"\nIt knows words such as: {', '.join(self._learnt[:8])}."
        raise UnknownWordsError(message, near)


def complete_word(model: Model, start: str, *, limit: int = 12) -> list[str]:
    """The archive's commonest words that begin so."""
    words = filter(model.tokenizer.is_content_word, model.spellings(start.lower(), limit=200))
    return list(islice(filter(model.has_word, words), limit))
