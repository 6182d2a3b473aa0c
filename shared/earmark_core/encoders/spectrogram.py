"""The spectrogram that the default encoder's features share."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark_core.arrays import Floats
from earmark_core.audio.spectra import hann, power_spectra, warped_bands

SAMPLE_RATE, N_FFT, HOP = 32_000, 1024, 320
N_BANDS, HIGHEST_HZ = 96, 15_000

# The mel scale bends at 700 Hz. A higher knee leaves more bands for the calls of birds and insects.
_CORNERS = warped_bands(N_BANDS, low=40, high=HIGHEST_HZ, knee=1400)
BAND_HZ = _CORNERS[1:-1]
_BIN_HZ = np.fft.rfftfreq(N_FFT, 1 / SAMPLE_RATE)
_TRIANGLES = np.stack(
    [np.interp(_BIN_HZ, corners, [0, 1, 0]) for corners in sliding_window_view(_CORNERS, 3)], axis=1
)
_FILTERS = (_TRIANGLES / _TRIANGLES.sum(axis=0)).astype(np.float32)
_TAPER = hann(N_FFT)


def band_power(samples: Floats) -> Floats:
    """(n_frames, N_BANDS) float32, at a hundred frames a second. White noise is level in it."""
    return power_spectra(samples, _TAPER, HOP) @ _FILTERS
