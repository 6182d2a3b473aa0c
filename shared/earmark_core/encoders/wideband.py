"""The default encoder: texture statistics and a small network, from one spectrogram up to 15 kHz.

The statistics describe a window as a whole, and tell materials and steady sounds apart. The network
answers to local shapes, which survive when a sound is short or shares its window with others.
"""

from functools import cached_property
from pathlib import Path

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.audio.spectra import trimmed
from earmark_core.encoders import network
from earmark_core.encoders.base import SpectrogramEncoder
from earmark_core.encoders.spectrogram import BAND_HZ, HIGHEST_HZ, HOP, SAMPLE_RATE, band_power
from earmark_core.store.codec import digest

_TONAL_LAGS, _TONAL_BANDS = np.array([0, 1, 4, 12]), np.array([0, 10, 20, 34, 52, 72, 96])
_HARMONIC_BANDS = 64  # up to about 6 kHz. Higher ones are too wide to part harmonics.
NEGATIVES = Path(__file__).with_name("negatives.npz")


class WidebandEncoder(SpectrogramEncoder):
    sample_rate = SAMPLE_RATE
    window_seconds = 5.0
    band_hz, highest_hz = BAND_HZ, HIGHEST_HZ
    dtype = np.float16
    feature_groups = {  # noqa: RUF012
        "cepstra": 48,
        "tonality": 48,
        "harmonics": 48,
        "time near the peak": 9,
        "modulation": 11,
        "attack and decay": 4,
        "rhythm": 5,
        "coherence": 34,
        "slopes": 144,
        "patterns": 384,
        "middle layers": 1024,
        "last layer": 768,
    }

    @cached_property
    def id(self) -> str:
        return digest(super().id.encode() + network.WEIGHTS.read_bytes())[:16]

    def spectrogram(self, samples: Floats) -> Floats:
        return band_power(trimmed(samples, 10 * HOP))

    def encode_spectrogram(self, power: Floats) -> Floats:
        from earmark_core.encoders.texture_statistics import Texture, ripple_of  # slow to import

        texture = Texture(power, self.loudness(power))
        ripple = ripple_of(texture.level)
        _, second, third, fourth = network.activations(power)
        groups = [
            texture.cepstra(24),
            texture.tonality(ripple, _TONAL_LAGS, _TONAL_BANDS),
            texture.harmonics(ripple[:, :_HARMONIC_BANDS], n_lags=24),
            texture.envelope(),
            texture.coherence(),
            texture.slopes(),
            texture.patterns(n_zones=4),
            _rms(second.reshape(len(second), 4, 4, -1).max(axis=2)),  # in four zones of frequency
            _rms(third),
            _rms(fourth),
            fourth.max(axis=0).ravel(),
        ]
        return np.concatenate(groups, dtype=np.float32)

    def negatives(self) -> Floats:
        """`training/negatives.py` makes them, and keeps each feature as a byte."""
        with np.load(NEGATIVES) as file:
            features: Floats = file["lowest"] + file["step"] * file["n_steps"]
        return features


ENCODER = WidebandEncoder()


def _rms(activations: Floats) -> Floats:
    """Over time. A brief sound keeps more weight in it than in a mean."""
    rows = activations.reshape(len(activations), -1)
    root: Floats = np.sqrt(np.einsum("tn,tn->n", rows, rows) / len(rows))
    return root
