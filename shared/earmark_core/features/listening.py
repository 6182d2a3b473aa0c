"""From a stretch of a file to its windows' features, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import BinaryIO

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of
from earmark_core.audio import RATE
from earmark_core.audio.windows import WINDOW, windows
from earmark_core.features import prints
from earmark_core.features.front_end import FRONT_ENDS, Features, FrontEnd
from earmark_core.text.embedded import human_text

_HISS = (25, 50)  # decibels below a window's loudest moment
_NARROWED = 0.25  # the share of twins that have a low sample rate instead


@dataclass(frozen=True)
class Hearing:
    """All that a file's features depend on, besides the file."""

    front_end: str
    expansion: float = 1


@dataclass(frozen=True)
class Reading:
    """What reading a stretch showed of its file."""

    reached: float  # seconds from the start of the file
    length: float | None  # if the file goes on, the length that it seems to have, or else 0
    text: str
    warning: str | None


@dataclass(frozen=True)
class Marks:
    """Of each stretch's first window."""

    twins: Floats  # (stretches, summary): its summary from a worse recorder, or else NaN
    prints: Integers


class Listener:
    def __init__(self, file: BinaryIO, hearing: Hearing, start: float, end: float | None) -> None:
        from earmark_core.audio.decode import Decoding  # a search never needs the decoders

        self._decoding = Decoding(file, start, end, hearing.expansion)
        self._front_end, self._start = FRONT_ENDS[hearing.front_end], start
        self._rate = RATE * hearing.expansion
        self._first: tuple[int, Floats] | None = None

    def __iter__(self) -> Iterator[Features]:
        """One window at a time."""
        for at, window in windows(self._decoding):
            frames, summary = self._front_end.extract(window)
            self._first = self._first or (at, window)
            span = self._start + np.array([[at, at + len(window)]]) / self._rate
            yield Features(frames, edges_of([len(frames)]), span, summary[None])

    def features(self) -> Features:
        return Features.join([*self] or [silence(self._front_end)])

    @property
    def reading(self) -> Reading:
        decoding, header = self._decoding, self._decoding.header
        length = (header.seconds or 0) if decoding.more else None
        return Reading(decoding.reached, length, human_text(header.texts), decoding.warning)

    def marks(self, *, twinned: bool) -> Marks:
        at, window = self._first or (0, np.zeros(1, np.float32))
        twin: Floats = np.full(sum(self._front_end.GROUPS.values()), np.nan, np.float32)
        if twinned:
            twin = self._front_end.extract(worsened(window))[1]
        return Marks(twin[None], prints.print_of(window, at)[None])


@cache
def silence(front_end: FrontEnd) -> Features:
    frames, summary = front_end.extract(np.zeros(1, np.float32))
    return Features(frames[:0], edges_of([]), np.zeros((0, 2)), summary[None][:0])


def worsened(window: Floats) -> Floats:
    """The same sound from a worse recorder. How it is worse depends on the samples alone."""
    import soxr

    chance = np.random.default_rng(int(np.float32(np.abs(window).max()).view(np.uint32)))
    if chance.random() < _NARROWED:
        rate = chance.uniform(8000, 13_000)
        return np.append(soxr.resample(soxr.resample(window, RATE, rate), rate, RATE), window[-1:])
    peak = np.sqrt(np.add.reduceat(window**2, np.arange(0, len(window), 480)).max() / 480)
    return window + _hiss()[: len(window)] * np.float32(peak * 10 ** (-chance.uniform(*_HISS) / 20))


@cache
def _hiss() -> Floats:
    return np.random.default_rng(0).standard_normal(2 * WINDOW, np.float32)
