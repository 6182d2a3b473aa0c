"""A stretch of a file as people take it in: as plain WAV, a waveform, or a spectrogram."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

import numpy as np
import soxr

from earmark_core.arrays import Floats, Integers
from earmark_core.audio.decode import Decoder, mix_down
from earmark_core.audio.spectra import hann, mel_filters, power_spectra

_HEADER, _FRAME = 44, 4  # bytes: 16-bit stereo
_BANDS, _RANGE = 128, 75


@dataclass(frozen=True)
class Wav:
    """A file as a WAV that is never stored. Any of its bytes can be made, so it can be seeked."""

    seconds: float
    expansion: float
    joins: tuple[int, ...] | None = None

    @property
    def rate(self) -> int:
        room = (2**32 - 99) / _FRAME / max(self.seconds * self.expansion, 1)  # the format's limit
        return int(min(44_100, room))

    @property
    def size(self) -> int:
        return _HEADER + _FRAME * round(self.seconds * self.expansion * self.rate)

    def read(self, file: BinaryIO, first: int, stop: int) -> Iterator[bytes]:
        """Bytes first:stop, exactly."""
        shape = struct.pack("<IHHIIHH", 16, 1, 2, self.rate, self.rate * _FRAME, _FRAME, 16)
        sizes = (struct.pack("<I", self.size - before) for before in (8, _HEADER))
        yield b"".join([b"RIFF", next(sizes), b"WAVEfmt ", shape, b"data", next(sizes)])[first:stop]
        frame, skip = divmod(max(first - _HEADER, 0), _FRAME)
        left = stop - max(first, _HEADER)
        for block in self._blocks(file, frame / self.rate / self.expansion) if left > 0 else ():
            data = (block.clip(-1, 1) * 32767).round().astype("<i2").tobytes()[skip : skip + left]
            skip, left = 0 if len(block) else skip, left - len(data)
            yield data
            if not left:
                return
        yield bytes(max(left, 0))

    def _blocks(self, file: BinaryIO, start: float) -> Iterator[Floats]:
        decoder = Decoder(file, start, joins=self.joins)
        for rate, blocks in groupby(decoder.stretch(), key=itemgetter(0)):
            resampler = soxr.ResampleStream(rate / self.expansion, self.rate, 2)
            for _, channels in blocks:
                pair = channels if len(channels) == 2 else np.tile(mix_down(channels), (2, 1))
                yield resampler.resample_chunk(np.ascontiguousarray(pair.T))
            yield resampler.resample_chunk(np.empty((0, 2), np.float32), last=True)


def waveform(samples: Floats, columns: int) -> Integers:
    """The peak of each column, where 255 is the highest."""
    peaks = np.maximum.reduceat(np.abs(samples), np.arange(columns) * len(samples) // columns)
    return np.asarray(255 * peaks / (peaks.max() or 1), np.uint8)


def spectrogram(samples: Floats, columns: int) -> Integers:
    """(columns, bands) levels up to 255, lowest band first."""
    power = power_spectra(samples, hann(1024), int(np.clip(len(samples) // columns, 16, 512)))
    power = np.maximum.reduceat(power, np.arange(columns) * len(power) // columns)
    filters = mel_filters(1024, _BANDS, 20)
    decibels = 10 * np.log10(power @ (filters / filters.sum(axis=0)) + 1e-20)
    return np.asarray(255 * (1 + (decibels - decibels.max()) / _RANGE).clip(0), np.uint8)
