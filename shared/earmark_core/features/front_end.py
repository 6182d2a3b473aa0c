"""What a front end is, and the features that one makes of a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO, Protocol, Self

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of, spread
from earmark_core.audio.decode import RATE, decode
from earmark_core.audio.windows import is_silent, windows
from earmark_core.features import mfcc


class FrontEnd(Protocol):
    """A module that turns one window into frames, looking at no other window.

    Stored features and published models know it by name, so one that changes needs a new name.
    """

    WIDTH: int

    def extract(self, samples: Floats) -> Floats:
        """The (frames, WIDTH) float32 that are stored."""

    def expand(self, frames: Floats) -> Floats:
        """What the discriminant sees, made from the stored frames of one window."""


FRONT_ENDS: dict[str, FrontEnd] = {"mfcc": mfcc}


@dataclass(frozen=True)
class Features:
    """The frames of some windows, end to end. Silent windows are left out."""

    frames: Floats  # (frames, width)
    edges: Integers  # window i is frames[edges[i]:edges[i + 1]]
    spans: Floats  # (windows, 2): start and end, in seconds from the start of the file

    def __len__(self) -> int:
        return len(self.spans)

    def __iter__(self) -> Iterator[Floats]:
        return (self.frames[start:stop] for start, stop in pairwise(self.edges))

    def cut(self, first: int, stop: int) -> "Features":
        edges = self.edges[first : stop + 1]
        return Features(self.frames[edges[0] : edges[-1]], edges - edges[0], self.spans[first:stop])

    @classmethod
    def join(cls, pieces: Sequence["Features"]) -> Self:
        return cls(
            np.concatenate([piece.frames for piece in pieces]),
            edges_of(np.concatenate([np.diff(piece.edges) for piece in pieces])),
            np.concatenate([piece.spans for piece in pieces]),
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


def listen(file: BinaryIO, front_end: FrontEnd) -> tuple[Features, float]:
    """A file's features, and its length in seconds."""
    frames, spans, position = [], [], 0
    for window in windows(decode(file)):
        if not is_silent(window):
            frames.append(front_end.extract(window))
            spans.append((position, position + len(window)))
        position += len(window)
    features = Features(
        np.concatenate([np.empty((0, front_end.WIDTH), np.float32), *frames]),
        edges_of([len(window) for window in frames]),
        np.reshape(spans, (-1, 2)) / RATE,
    )
    return features, position / RATE
