"""The paper's front end: MFCCs, RASTA, and seven frames stacked (Slaney 2002)."""

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.features.spectra import cosines, hann, mel_filters, power_spectra

FRAME = 400  # 25 ms
BANDS, CEPSTRA, STACK = 40, 13, 7
GROUPS = {"means": CEPSTRA, "deviations": CEPSTRA, "changes": CEPSTRA}
# Decibels heard below a window's loudest band. Deeper, RASTA rings at every edge of digital
# silence, and those frames outweigh the sound.
RANGE = 50
_RASTA_TAPS, _RASTA_POLE = (0.2, 0.1, 0.0, -0.1, -0.2), 0.98
_TAPER, _MEL, _TO_CEPSTRA = hann(FRAME), mel_filters(FRAME, BANDS), 10 * cosines(BANDS, CEPSTRA)


def mfcc(samples: Floats) -> Floats:
    """(frames, CEPSTRA) float32, in decibels."""
    power = power_spectra(samples, _TAPER) @ _MEL
    floor = power.max() * 10 ** (-RANGE / 10) + 1e-30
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


def extract(samples: Floats) -> tuple[Floats, Floats]:
    cepstra = mfcc(samples)
    frames, means = rasta(cepstra), cepstra.mean(axis=0)
    means[0] -= cepstra[:, 0].max()  # or it would be the level
    return frames, np.concatenate([means, cepstra.std(axis=0), frames.std(axis=0)])


def expand(frames: Floats) -> Floats:
    """Each frame with the three before and the three after; the first and last repeat."""
    near = np.arange(len(frames))[:, None] + np.arange(STACK) - STACK // 2
    return frames.take(near, axis=0, mode="clip").reshape(len(frames), -1)
