"""A track whose features are packed, and the lesson that its description makes of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from earmark_core.arrays import edges_of
from earmark_core.text.words import Language
from earmark_workers.packs import Packed

T = TypeVar("T")
Terms = list[tuple[str, str]]  # as `Language.terms` gives them


@dataclass(frozen=True)
class Track:
    """A whole track, or a described stretch of one."""

    id: str
    whole: str  # the id of the track that it is, or is part of
    runs: list[Packed]  # none if it is silent
    seconds: float
    paths: list[str]
    description: str
    labels: tuple[str, ...]
    category: str
    collection: str

    @property
    def windows(self) -> int:
        return sum([run.stop - run.first for run in self.runs])

    def sample(self, most: int) -> list[Packed]:
        """At most so many windows, evenly spread, so that length earns a track no weight."""
        if self.windows <= most:
            return self.runs
        edges = edges_of([run.windows for run in self.runs])
        chosen = np.arange(most) * self.windows // most
        found = []
        for window, n in zip(chosen, edges.searchsorted(chosen, "right") - 1, strict=True):
            run, at = self.runs[n], int(window - edges[n])
            found.append(
                Packed(run.pack, run.first + at, run.first + at + 1, -1 if at else run.marks)
            )
        return found


@dataclass(frozen=True)
class Lesson:
    track: Track
    own: Terms  # of its description and labels
    terms: Terms  # with those of its collection


def lessons_of(tracks: Iterable[Track], language: Language) -> list[Lesson]:
    """In order of id. Silence and empty descriptions teach nothing."""
    return [
        Lesson(track, own, own + language.terms(track.collection) if track.collection else own)
        for track in sorted(tracks, key=lambda track: track.id)
        if track.runs and (track.description or track.labels)
        if (own := language.terms(track.description, track.labels))
    ]


def evenly(items: Sequence[T], most: int) -> list[list[T]]:
    """As few runs of at most `most` as will do, of nearly equal length."""
    runs = -(-len(items) // most)
    return [
        list(items[a * len(items) // runs : b * len(items) // runs])
        for a, b in pairwise(range(runs + 1))
    ]
