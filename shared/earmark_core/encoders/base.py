"""The encoder interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.store.codec import digest, to_json


class Encoder(ABC):
    """Turns each window into a fixed number of features, looking at no other window.

    The features may have any scale, since the projection standardises them.
    """

    version: int = 1  # raise it whenever the same samples would give other features
    sample_rate: int
    window_seconds: float  # from about 0.5 to 30
    # The runs of features that measure one kind of thing, in order, each with its length. The
    # projection gives a long run little more weight than a short one.
    feature_groups: dict[str, int]
    dtype: type[np.floating[Any]] = np.float32  # that its features are kept in

    @property
    def n_features(self) -> int:
        return sum(self.feature_groups.values())

    @property
    def highest_hz(self) -> float:
        """The top of what it hears."""
        return self.sample_rate / 2

    @property
    def id(self) -> str:
        """What stored features know it by. An encoder with weights must add their hash."""
        settings = [self.version, self.sample_rate, self.window_seconds, self.feature_groups]
        return digest(to_json([type(self).__name__, settings]))[:16]

    @abstractmethod
    def encode(self, windows: Sequence[Floats]) -> Floats:
        """Returns (n_windows, n_features), all finite.

        windows: each (n_samples,) mono float32 at `sample_rate`. Most last `window_seconds`, but
        one can be as short as a single sample, or half as long again.
        """

    def encode_with_frames(self, windows: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
        """The features, and each window's (n_frames, n_dims) frames, which most encoders lack.

        Frames are what the `paper` recipe and Gaussian-LDA model.
        """
        return self.encode(windows), [np.empty((0, 0), np.float32)] * len(windows)

    def negatives(self) -> Floats:
        """(n_rows, n_features) of invented sounds and backgrounds, which should get no word.

        An encoder need have none.
        """
        return np.empty((0, self.n_features), np.float32)


class SpectrogramEncoder(Encoder):
    """An encoder whose features all come from one spectrogram, of a hundred frames a second.

    An archive keeps a few of those, so that it can mix sounds with backgrounds without the audio.
    """

    band_hz: Floats  # (n_bands,) centres

    @abstractmethod
    def spectrogram(self, samples: Floats) -> Floats:
        """(n_frames, n_bands) float32 power, in which white noise is level."""

    @abstractmethod
    def encode_spectrogram(self, power: Floats) -> Floats:
        """(n_features,)"""

    def encode(self, windows: Sequence[Floats]) -> Floats:
        return np.array([self.encode_spectrogram(self.spectrogram(own)) for own in windows])

    def loudness(self, power: Floats) -> Floats:
        """(n_frames,): the power of all the bands together."""
        return power @ np.gradient(self.band_hz / self.band_hz[0]).astype(np.float32)
