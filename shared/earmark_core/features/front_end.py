"""What a front end is, and the features that one makes."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, Self

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of, spread
from earmark_core.features import mfcc, texture


class FrontEnd(Hashable, Protocol):
    """A module that turns one window into frames and a summary, looking at no other window.

    Stored features and published models know it by name, so one that changes needs a new name.
    """

    GROUPS: dict[str, int]  # the parts of a summary, each with its size

    def extract(self, samples: Floats) -> tuple[Floats, Floats]:
        """The frames that are stored, of which there is at least one, and a float32 summary."""

    def expand(self, frames: Floats) -> Floats:
        """What the discriminant sees, made from the stored frames of one window."""


FRONT_ENDS: dict[str, FrontEnd] = {"mfcc": mfcc, "texture": texture}


@dataclass(frozen=True)
class Features:
    """The frames of some windows, end to end. Silent windows are left out."""

    frames: Floats  # (frames, width)
    edges: Integers  # window i is frames[edges[i]:edges[i + 1]]
    spans: Floats  # (windows, 2): start and end, in seconds from the start of the file
    summaries: Floats  # (windows, size)

    def __len__(self) -> int:
        return len(self.spans)

    def __iter__(self) -> Iterator[Floats]:
        return (self.frames[start:stop] for start, stop in pairwise(self.edges))

    def cut(self, first: int, stop: int) -> "Features":
        edges = self.edges[first : stop + 1]
        frames = self.frames[edges[0] : edges[-1]]
        return Features(
            frames, edges - edges[0], self.spans[first:stop], self.summaries[first:stop]
        )

    def runs(self, most: int) -> Iterator["Features"]:
        return (self.cut(first, first + most) for first in range(0, len(self), most))

    @classmethod
    def join(cls, pieces: Sequence["Features"]) -> Self:
        return cls(
            np.concatenate([piece.frames for piece in pieces]),
            edges_of(np.concatenate([np.diff(piece.edges) for piece in pieces])),
            np.concatenate([piece.spans for piece in pieces]),
            np.concatenate([piece.summaries for piece in pieces]),
        )

    def sample(self, front_end: FrontEnd, most: int) -> Floats:
        """At most `most` expanded frames, evenly spread over all the windows."""
        chosen = spread(len(self.frames), most)
        by_window = np.split(chosen, np.searchsorted(chosen, self.edges[1:-1]))
        return np.concatenate(
            [
                front_end.expand(window)[rows - start]
                for window, rows, start in zip(self, by_window, self.edges[:-1], strict=True)
                if len(rows)
            ]
        )
