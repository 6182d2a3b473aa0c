"""The paper's encoder: MFCCs, RASTA, and seven frames stacked (Slaney 2002)."""

from collections.abc import Sequence

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.audio import RATE
from earmark_core.audio.spectra import cosines, hann, mel_filters, power_spectra
from earmark_core.encoders.base import Encoder

N_FFT = 400  # 25 ms
N_MELS, N_MFCC, N_STACKED = 40, 13, 7
# Decibels heard below a window's loudest band. Deeper, RASTA rings at every edge of digital
# silence, and those frames outweigh the sound.
TOP_DB = 50
_RASTA_TAPS, _RASTA_POLE = (0.2, 0.1, 0.0, -0.1, -0.2), 0.98
_TAPER = hann(N_FFT)
_MEL = mel_filters(N_FFT, N_MELS)
_TO_CEPSTRA = 10 * cosines(N_MELS, N_MFCC)


def mfcc(samples: Floats) -> Floats:
    """(n_frames, N_MFCC) float32, in decibels."""
    power = power_spectra(samples, _TAPER) @ _MEL
    floor = power.max() * 10 ** (-TOP_DB / 10) + 1e-30
    return np.log10(np.maximum(power, floor)) @ _TO_CEPSTRA


def rasta(cepstra: Floats) -> Floats:
    """Band-pass one window along time, starting at rest on the first frame (Hermansky 1994)."""
    count, delay = len(cepstra), len(_RASTA_TAPS) - 1
    moved = np.zeros((count + delay, cepstra.shape[1]))
    moved[delay:] = cepstra - cepstra[0]
    slope = sum(tap * moved[delay - lag :][:count] for lag, tap in enumerate(_RASTA_TAPS) if tap)
    # y[n] = pole * y[n - 1] + slope[n] in closed form, which float64 holds for 30,000 frames.
    decay = _RASTA_POLE ** np.arange(count)[:, None]
    return (np.cumsum(slope / decay, axis=0) * decay).astype(np.float32)


def stack_frames(frames: Floats) -> Floats:
    """(n_frames, N_STACKED * N_MFCC): each with its neighbours. The first and the last repeat."""
    near = np.arange(len(frames))[:, None] + np.arange(N_STACKED) - N_STACKED // 2
    return frames.take(near, axis=0, mode="clip").reshape(len(frames), -1)


class MfccEncoder(Encoder):
    sample_rate = RATE
    window_seconds = 5.0
    feature_groups = {"means": N_MFCC, "deviations": N_MFCC, "changes": N_MFCC}  # noqa: RUF012

    def encode(self, windows: Sequence[Floats]) -> Floats:
        return self.encode_with_frames(windows)[0]

    def encode_with_frames(self, windows: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
        features, frames = [], []
        for cepstra in map(mfcc, windows):
            frames.append(rasta(cepstra))
            means = cepstra.mean(axis=0)
            means[0] -= cepstra[:, 0].max()  # or it would be the level
            features.append(np.concatenate([means, cepstra.std(axis=0), frames[-1].std(axis=0)]))
        return np.array(features), frames


ENCODER = MfccEncoder()
