"""Decode a stretch of a file and encode its windows, holding only a few of them as samples."""

from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of
from earmark_core.audio.windows import split_windows
from earmark_core.encoders import load_encoder
from earmark_core.encoders.base import Encoder
from earmark_core.encoders.outlines import band_energies, outline
from earmark_core.encoders.windows import Windows
from earmark_core.labels.embedded import read_embedded
from earmark_core.store.sources import SourceFile

_BATCH = 16  # windows
_OPENING = 5  # seconds


@dataclass(frozen=True)
class FeatureConfig:
    """All that a file's features depend on, besides the file."""

    encoder_name: str
    time_expansion: float = 1

    @property
    def encoder(self) -> Encoder:
        return load_encoder(self.encoder_name)

    def highest_hz(self, sample_rate: int) -> float:
        """The top of what is heard in a file of that rate, which is 0 if it is not known."""
        return min(self.encoder.highest_hz * self.time_expansion, sample_rate / 2 or np.inf)


@dataclass(frozen=True)
class AudioInfo:
    """What decoding a stretch showed of its file."""

    reached: float  # seconds from the start of the file
    length: float | None  # None if the file ended. Else the length that it claims, or 0
    embedded_text: str
    warning: str | None
    embedded_fields: dict[str, str] = field(default_factory=dict)
    sample_rate: int = 0
    joins: tuple[int, ...] = ()  # offsets of other files within it


@dataclass(frozen=True)
class Extraction:
    windows: Windows
    info: AudioInfo
    first_window: Floats | None  # samples
    opening: Floats | None  # the same, or more of them if that is short, to fingerprint
    first_offset: int  # samples from the start of the stretch to both
    outline: Integers  # from the start of the stretch; empty unless it was asked for


def extract(
    file: BinaryIO, config: FeatureConfig, stretch: SourceFile, *, with_outline: bool = False
) -> Extraction:
    """`file` is `stretch`, opened. Raises AudioError if it holds no usable audio."""
    from earmark_core.audio.decode import Decoder  # a search never needs the decoders

    encoder, expansion, start = config.encoder, config.time_expansion, stretch.start
    rate = encoder.sample_rate
    decoder = Decoder(file, start, stretch.end, expansion=expansion, rate=rate, joins=stretch.joins)
    stream = split_windows(decoder, rate=rate, seconds=encoder.window_seconds)
    parts: list[Windows] = []
    energies = []
    first_offset, first_window, opening = 0, None, None
    while batch := list(islice(stream, _BATCH)):
        if not parts:
            (first_offset, first_window), opening = batch[0], _opening(batch, rate)
        if with_outline:
            energies += [band_energies(samples, rate, offset) for offset, samples in batch]
        features, frames = encoder.encode_with_frames([samples for _, samples in batch])
        _check(features, (len(batch), encoder.n_features))
        offsets = np.array([(offset, offset + len(samples)) for offset, samples in batch])
        spans = start + offsets / (rate * expansion)
        edges = edges_of([len(own) for own in frames])
        parts.append(
            Windows(spans, np.asarray(features, encoder.dtype), np.concatenate(frames), edges)
        )
    embedded = read_embedded(decoder.header.texts, decoder.header.guano)
    info = AudioInfo(
        reached=decoder.reached,
        length=(decoder.header.seconds or 0) if decoder.more else None,
        embedded_text=embedded.text,
        warning=decoder.warning,
        embedded_fields=embedded.fields,
        sample_rate=decoder.sample_rate,
        joins=decoder.joins,
    )
    windows = Windows.concatenate(parts)
    return Extraction(windows, info, first_window, opening, first_offset, outline(energies))


def _opening(windows: list[tuple[int, Floats]], rate: int) -> Floats:
    """The first windows, for as long as they touch and until they last _OPENING seconds."""
    first_offset, samples = windows[0]
    for offset, more in windows[1:]:
        if len(samples) < _OPENING * rate and offset == first_offset + len(samples):
            samples = np.concatenate([samples, more])
    return samples


def _check(features: Floats, shape: tuple[int, int]) -> None:
    if np.shape(features) != shape:
        raise ValueError(f"the encoder gave features of shape {np.shape(features)}, not {shape}")
    if not np.isfinite(features).all():
        raise ValueError("the encoder gave features that are NaN or infinite")


def check_encoder(encoder: Encoder) -> None:
    """Try it on noise, so that a fault of its own is not blamed on every file."""
    n_samples = round(encoder.window_seconds * encoder.sample_rate)
    noise = np.random.default_rng(0).uniform(-1, 1, n_samples).astype(np.float32)
    _check(encoder.encode_with_frames([noise, noise[:1]])[0], (2, encoder.n_features))
