"""Decode a stretch of a file as a stream of mono blocks."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

import numpy as np
import soxr

from earmark_core.arrays import Floats
from earmark_core.audio import RATE
from earmark_core.audio.header import Block, Header
from earmark_core.audio.joins import find_joins
from earmark_core.audio.readers import read_blocks
from earmark_core.errors import AudioError

LOWEST_RATE, HIGHEST_RATE = 1_000, 1_536_000
_LOUDEST = 1e10  # above full scale even for floats saved on the scale of 32-bit integers
# A file is reported if less of its energy is heard. At an ordinary rate it is only a bright sound,
# unless next to nothing is left.
_MIN_KEPT_ULTRASONIC, _MIN_KEPT_ORDINARY, _ORDINARY_RATE = 1 / 3, 1 / 1000, 48_000
_AUDIBLE = 1e-8  # the mean square of the faintest sound worth reporting


class Decoder:
    """Iterate once for the blocks. It raises AudioError if the file holds no usable audio.

    With an `expansion` the file plays so many times slower. Times stay as in the file.
    `joins` are an earlier decoder's, to spare looking for them again.
    """

    def __init__(
        self,
        file: BinaryIO,
        start: float = 0,
        end: float | None = None,
        *,
        expansion: float = 1,
        rate: int = RATE,
        joins: tuple[int, ...] | None = None,
    ) -> None:
        self._file, self._expansion, self._rate = file, expansion, rate
        self._start, self._end = start, math.inf if end is None else end
        self.joins = find_joins(file) if joins is None else joins
        self.header = Header()
        self.sample_rate = 0  # the file's own, or its highest
        self.reached = 0.0  # seconds from the file's start; 0 if the stretch is past its end
        self.more = False  # whether the file goes on after `end`
        self._energy_in = self._energy_out = 0.0

    def __iter__(self) -> Iterator[Floats]:
        for rate, blocks in groupby(self.stretch(), key=itemgetter(0)):
            slowed = rate / self._expansion
            resampler = soxr.ResampleStream(slowed, self._rate, 1)
            for _, channels in blocks:
                mono = mix_down(channels)
                self._energy_in += _energy(mono) / slowed
                yield self._counted(resampler.resample_chunk(mono))
            yield self._counted(resampler.resample_chunk(np.empty(0, np.float32), last=True))
        if not (self.reached or self._start):
            raise AudioError("it is empty: there is a header but no audio")

    @property
    def warning(self) -> str | None:
        """Once it has been read: what the user should know of a file that still gave sound."""
        header = self.header
        if self.reached and not self.more and header.truncated:
            return f"it is truncated or damaged: only {self.reached:.1f} s of it could be read"
        if header.missing:
            return f"{header.missing:.1f} s within it cannot be decoded, and count as silence"
        if header.is_triggered:
            return (
                "it is a triggered AudioMoth recording, whose silences are left out, so its times "
                "are not the clock's. Expand it with the AudioMoth Configuration App"
            )
        if header.unfinished:
            return (
                "its header was never finished, as when a recorder loses power. All of it was read"
            )
        return self._unheard()

    def _unheard(self) -> str | None:
        seconds = (self.reached - self._start) * self._expansion
        least = _MIN_KEPT_ULTRASONIC if self.sample_rate > _ORDINARY_RATE else _MIN_KEPT_ORDINARY
        is_audible = self._energy_in > _AUDIBLE * seconds > 0
        if not is_audible or self._energy_out >= least * self._energy_in:
            return None
        advice = "For ultrasound, index an archive with --time-expansion"
        if self._expansion != 1:
            advice = f"It needs an expansion of more than {self._expansion:g}"
        highest = self._rate * self._expansion / 2000
        return f"most of its energy is above {highest:g} kHz, and is not heard. {advice}"

    def _counted(self, block: Floats) -> Floats:
        self._energy_out += _energy(block) / self._rate
        return block

    def stretch(self) -> Iterator[Block]:
        """The blocks as the file has them."""
        elapsed = 0.0
        with closing(read_blocks(self._file, self._start, self.joins, self.header)) as blocks:
            for rate, channels in blocks:
                if not LOWEST_RATE <= rate <= HIGHEST_RATE:
                    raise AudioError(f"its header gives an impossible sample rate, {rate} Hz")
                at, count = self.header.first + elapsed, channels.shape[1]
                low = max(0, round((self._start - at) * rate)) if self._start else 0
                high = round(min(count, (self._end - at) * rate))
                if low < high:
                    self.reached = round(at + high / rate, 6)
                    self.sample_rate = max(self.sample_rate, rate)
                    yield rate, channels[:, low:high]
                if high < count:
                    self.more = True
                    return
                elapsed += count / rate


def _energy(samples: Floats) -> float:
    """Without any constant offset."""
    return max(float(samples @ samples) - float(samples.sum()) ** 2 / max(len(samples), 1), 0)


def mix_down(channels: Floats) -> Floats:
    if not -_LOUDEST < channels.min() <= channels.max() < _LOUDEST:
        raise AudioError("it holds non-finite samples (NaN, infinite or absurdly large)")
    if len(channels) == 1:
        return np.ascontiguousarray(channels[0])
    mono: Floats = np.full(len(channels), 1 / len(channels), np.float32) @ channels
    # Unrelated channels keep 1/n of their power in the mean. Far less, and they cancel.
    if _energy(mono) >= 0.1 * _energy(channels.ravel("K")) / len(channels) ** 2:
        return mono
    return np.ascontiguousarray(channels[channels.var(axis=1).argmax()])
