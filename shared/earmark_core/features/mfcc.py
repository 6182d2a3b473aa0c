"""The paper's front end: MFCCs, RASTA, and seven frames stacked (Slaney 2002)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark_core.arrays import Floats
from earmark_core.audio.decode import RATE

FRAME, HOP = 400, 160  # 25 ms, a hundred times a second
BANDS, CEPSTRA, STACK = 40, 13, 7
WIDTH = CEPSTRA
# Decibels heard below a window's loudest band. Deeper, RASTA rings at every edge of digital
# silence, and those frames outweigh the sound.
RANGE = 50
_RASTA_TAPS, _RASTA_POLE = (0.2, 0.1, 0.0, -0.1, -0.2), 0.98


def _mel_filters() -> Floats:
    """librosa.filters.mel as (bins, BANDS). Importing librosa would double the time of a query."""
    step = np.log(6.4) / 27  # Slaney's scale: linear to 1 kHz, which is mel 15, then logarithmic
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, BANDS + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    bins = np.fft.rfftfreq(FRAME, 1 / RATE)
    triangles = [
        np.interp(bins, c, [0, 2 / (c[2] - c[0]), 0]) for c in sliding_window_view(corners, 3)
    ]
    return np.stack(triangles, axis=1).astype(np.float32)


def _cosines() -> Floats:
    """The orthonormal DCT-II as (BANDS, CEPSTRA)."""
    basis = np.cos(np.pi / BANDS * np.outer(np.arange(BANDS) + 0.5, np.arange(CEPSTRA)))
    basis /= np.linalg.norm(basis, axis=0)
    return basis


# NumPy's FFT stays in float32 only when it normalises, so the Hann window undoes the division.
_HANN = (np.hanning(FRAME + 1)[:-1] * FRAME).astype(np.float32)
_MEL = np.repeat(_mel_filters(), 2, axis=0)  # a row each for a bin's real and imaginary parts
_TO_CEPSTRA = (10 * _cosines()).astype(np.float32)


def mfcc(samples: Floats) -> Floats:
    """(1 + len(samples) // HOP, CEPSTRA) float32 in decibels; frame n is centred on n * HOP."""
    padded = np.zeros(len(samples) + FRAME, np.float32)
    padded[FRAME // 2 : -FRAME // 2] = samples
    frames = sliding_window_view(padded, FRAME)[::HOP] * _HANN
    spectrum = np.fft.rfft(frames, norm="forward").view(np.float32)
    power = np.square(spectrum, out=spectrum) @ _MEL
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


def extract(samples: Floats) -> Floats:
    return rasta(mfcc(samples))


def expand(frames: Floats) -> Floats:
    """Each frame with the three before and the three after; the first and last repeat."""
    near = np.arange(len(frames))[:, None] + np.arange(STACK) - STACK // 2
    return frames.take(near, axis=0, mode="clip").reshape(len(frames), -1)
