"""A shard: some tracks' vectors, spans and catalogue rows, with numbers that are local to it.

A row is one path, and copies are several rows of one track. A track has windows.

Its files never change. What has happened since they were written is laid over them as they are
read: the manifest's tombstones, and the label log.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from earmark_core.arrays import Array, Floats, Integers, Mask
from earmark_core.encoders.outlines import Outlines
from earmark_core.errors import DamageError
from earmark_core.index.catalogue import Catalogue, SearchableText, negated
from earmark_core.index.manifest import ShardLayout, ShardRecord, WindowClusters
from earmark_core.index.pooling import MaxPooling, top_indices
from earmark_core.labels.entry import Entry
from earmark_core.labels.label import Label
from earmark_core.labels.log import LabelLog
from earmark_core.labels.resolution import span_within
from earmark_core.store.objects import ObjectCache
from earmark_core.text.tokenizer import Tokenizer

_UNDESCRIBED_LENGTH = 8  # words, so that a match by name alone ranks below a short description


@dataclass(frozen=True)
class Scores:
    """How well a shard fits a query. Minus infinity keeps a track off the list."""

    tracks: Floats  # (n_tracks,), by sound
    windows: Floats  # (n_windows,), which tell where in a track the sound is
    text_rows: Integers = field(default_factory=lambda: np.empty(0, np.int64))  # matched by words
    text_scores: Floats = field(default_factory=lambda: np.empty(0))


Scorer = Callable[["Shard"], Scores]
RowFilter = Callable[["Shard"], Mask]  # the live rows that a query may return


class Candidate(NamedTuple):
    score: float
    shard: "Shard"
    track: int
    window_scores: Floats  # the track's own
    allowed_rows: Mask
    text_row: int | None  # the row whose words gave the score, if its sound did not


@dataclass(frozen=True)
class _Contents:
    entries: list[Entry]


class LoggedRow(NamedTuple):
    entry: Entry
    labels: Sequence[Label]
    text: SearchableText


def text_length(labels: Iterable[Label]) -> int:
    words = sum(len(label.text.split()) for label in labels if label.present and not label.span)
    return words or _UNDESCRIBED_LENGTH


def is_described(entry: Entry, labels: Sequence[Label], tokenizer: Tokenizer) -> bool:
    """Whether a text claims to tell all that the file holds, as a verdict does not."""
    return any(
        (label.is_phrase or tokenizer.terms(label.text))
        and not span_within(label, labels, entry.seconds or 0)
        for label in labels
        if label.origin != "verdict"
    )


class Shard:
    def __init__(
        self, objects: ObjectCache, record: ShardRecord, log: LabelLog, tokenizer: Tokenizer
    ) -> None:
        self.record, self._files = record, record.files
        self._objects, self._log, self._tokenizer = objects, log, tokenizer
        self.catalogue = Catalogue(lambda: objects.path(record.files.catalogue))

    def top_k(
        self, scorer: Scorer, row_filter: RowFilter, k: int, *, above: float
    ) -> list[Candidate]:
        """Its best tracks that score `above`, by their sound or a row's words. Best first."""
        scores, allowed = scorer(self), row_filter(self)
        totals = self.best_of(scores, allowed)
        contenders = np.flatnonzero(totals > above)
        candidates = []
        for track in contenders[top_indices(totals[contenders], k)].tolist():
            text_row = None
            if totals[track] > scores.tracks[track]:
                rows = scores.text_rows[scores.text_scores == totals[track]]
                text_row = int(rows[allowed[rows] & (self.layout.track_of_row[rows] == track)][0])
            own = scores.windows[self.windows_of(track)]
            candidates.append(Candidate(float(totals[track]), self, track, own, allowed, text_row))
        return candidates

    def best_of(self, scores: Scores, allowed: Mask) -> Floats:
        """(n_tracks,): each one's better score, among the allowed rows."""
        totals = scores.tracks.astype(np.float64)
        if not allowed.all():
            totals[~self.tracks_of(allowed)] = -np.inf
        kept = allowed[scores.text_rows]
        tracks = self.layout.track_of_row[scores.text_rows[kept]]
        np.maximum.at(totals, tracks, scores.text_scores[kept])
        return totals

    @cached_property
    def layout(self) -> ShardLayout:
        return self._objects.record(self._files.layout, ShardLayout)

    @property
    def spans(self) -> Floats:
        return self._objects.array(self._files.spans)

    @property
    def vectors(self) -> Integers:
        return self._objects.array(self._files.vectors)

    @property
    def topics(self) -> Integers:
        return self._objects.array(self._files.topics)

    @property
    def clusters(self) -> WindowClusters:
        return self._objects.record(self._files.clusters, WindowClusters)

    @property
    def fingerprints(self) -> Integers:
        return self._objects.array(self._files.fingerprints)

    @property
    def outlines(self) -> Outlines:
        return self._objects.record(self._files.outlines, Outlines)

    @property
    def score_cache(self) -> list[Array]:
        return [self._objects.array(ref) for ref in self.record.score_cache]

    @cached_property
    def pooling(self) -> MaxPooling:
        return MaxPooling(self.layout.window_edges)

    def windows_of(self, track: int) -> slice:
        return slice(*self.layout.window_edges[track : track + 2])

    def tracks_of(self, rows: Mask | Integers) -> Mask:
        """(n_tracks,): those that have any of the rows."""
        has_row = np.zeros(len(self.layout.seconds) + 1, bool)  # The last is for failed files.
        has_row[self.layout.track_of_row[rows]] = True
        return has_row[:-1]

    @cached_property
    def live_rows(self) -> Mask:
        live = np.ones(len(self.layout.track_of_row), bool)
        live[list(self.record.tombstones)] = False
        return live

    @cached_property
    def has_live_windows(self) -> bool:
        """A shard without any has no score cache."""
        return bool(self.tracks_of(self.live_rows)[self.pooling.audible].any())

    @cached_property
    def row_seconds(self) -> Floats:
        return np.append(self.layout.seconds, np.nan)[self.layout.track_of_row]

    def entries(self, allowed: Mask, after: str = "") -> Iterator[Entry]:
        """In order of path."""
        return (entry for row, entry in self.catalogue.entries(after) if allowed[row])

    @cached_property
    def live_entries(self) -> dict[int, Entry]:
        """By row, for a job that goes through all of them more than once."""
        try:
            rows = list(self.catalogue.entries())
        except DamageError:
            rows = list(enumerate(self._objects.record(self._files.contents, _Contents).entries))
        tombstones = set(self.record.tombstones)
        return {row: entry for row, entry in rows if row not in tombstones}

    def entries_of(self, tracks: Sequence[int], allowed: Mask) -> dict[int, dict[int, Entry]]:
        """Each track's entries, by row."""
        rows = np.flatnonzero(np.isin(self.layout.track_of_row, tracks) & allowed)
        found: dict[int, dict[int, Entry]] = {track: {} for track in tracks}
        for row, entry in self.catalogue.entries_at(rows.tolist()):
            found[self.layout.track_of_row[row]][row] = entry
        return found

    @cached_property
    def logged_rows(self) -> dict[int, LoggedRow]:
        """The live rows that have corrections or verdicts, which the catalogue knows nothing of."""
        rows, file_ids = {}, self._log.by_file
        for row, entry in self.catalogue.entries_with_ids(file_ids) if file_ids else ():
            if self.live_rows[row]:
                labels = self._log.labels_of(entry)
                rows[row] = LoggedRow(entry, labels, SearchableText(entry, labels, self._tokenizer))
        return rows

    def rows_with(self, stems: Sequence[str]) -> Mask:
        """The live rows whose text or name has these stems in a run."""
        has = np.zeros(len(self.live_rows), bool)
        has[self.catalogue.rows_with(stems)] = True
        for row, logged in self.logged_rows.items():
            has[row] = not logged.entry.error and logged.text.has(stems)
        return has & self.live_rows

    def rows_affirming(self, stems: Sequence[str]) -> Mask:
        """The same, less those that negate the run, unless it begins with the negator."""
        has = self.rows_with(stems)
        negators = map(self._tokenizer.stem, self._tokenizer.grammar.negators)
        if not has.any() or stems[0] in negators:
            return has
        return has & ~self.rows_with([negated(stems[0])])

    @cached_property
    def text_lengths(self) -> Integers:
        lengths = self.layout.text_lengths.copy()
        for row, logged in self.logged_rows.items():
            lengths[row] = text_length(logged.labels)
        return lengths

    @cached_property
    def described_tracks(self) -> Mask:
        described = self.layout.is_described & self.live_rows
        for row, logged in self.logged_rows.items():
            described[row] = is_described(logged.entry, logged.labels, self._tokenizer)
        return self.tracks_of(described)
