"""Fingerprints: what a copy keeps at any level, rate or codec, and another take lacks.

A fingerprint is the fine structure of a spectrogram below 3.4 kHz: its differences along both
time and frequency (after Haitsma and Kalker 2002).
"""

from itertools import pairwise

import numpy as np

from earmark_core.arrays import Floats, Integers, normalize
from earmark_core.audio import RATE
from earmark_core.audio.spectra import hann, mel_filters, power_spectra
from earmark_core.audio.windows import STEPS_A_SECOND

N_STEPS, N_BANDS = 128, 16
TOP_DB = 45  # decibels below the loudest band that a codec can be trusted to keep
_MAX_LEVEL_GAP = 14  # of 255, on average: 2.5 decibels
_MIN_CORRELATION = 0.87
# So that one shared onset does not outweigh all that differs after it.
_LIMITED = np.tanh(np.arange(-510, 511, dtype=np.float32) / 16)
_STEP = RATE // STEPS_A_SECOND
_TAPER = hann(2048)
_MEL = mel_filters(len(_TAPER), N_BANDS, 60, 3400)


def fingerprint(samples: Floats, rate: int, offset: int) -> Integers:
    """(N_STEPS, N_BANDS) uint8 levels of audio that starts `offset` samples into its file.

    Rows are in the file's own time, modulo N_STEPS, so that copies line up.
    """
    if rate != RATE:
        import soxr

        samples, offset = soxr.resample(samples, rate, RATE), offset * RATE // rate
    power = power_spectra(samples[: (N_STEPS - 2) * _STEP], _TAPER, _STEP) @ _MEL
    levels = np.zeros((N_STEPS, N_BANDS), np.float32)
    levels[: len(power)] = np.log1p(power / (power.max() + 1e-30) * 10 ** (TOP_DB / 10))
    levels *= 255 / np.log1p(10 ** (TOP_DB / 10))
    return np.roll(levels.round().astype(np.uint8), offset // _STEP, axis=0)


def coarse_vectors(fingerprints: Integers) -> Floats:
    """(n_fingerprints, 128) unit vectors that are near for copies: a cheap first sieve."""
    rows = fingerprints.reshape(len(fingerprints), N_STEPS // 8, 8, N_BANDS).sum(
        axis=2, dtype=np.uint16
    )
    coarse = (rows[..., ::2] + rows[..., 1::2]) / np.float32(16)
    return normalize((coarse - coarse.mean(axis=1, keepdims=True)).reshape(len(fingerprints), -1))


def matching_pairs(ones: Integers, others: Integers) -> Integers:
    """Which pairs' fine structure correlates, allowing for a codec's delay. Returns indices."""
    one, other = _fine_structure(ones), _fine_structure(others)

    def correlation(structure: Floats, steps: int) -> Floats:
        return np.vecdot(structure, np.roll(other, steps * (N_BANDS - 1), axis=1))

    shifted = np.array([correlation(one, steps) for steps in range(-2, 3)])
    between = (shifted[1:] + shifted[:-1]) / np.sqrt(2 + 2 * correlation(other, 1).clip(-0.99))
    alike = np.flatnonzero(np.vstack([shifted, between]).max(axis=0) > _MIN_CORRELATION)
    return alike[_level_gap(ones[alike], others[alike]) < _MAX_LEVEL_GAP]


def _level_gap(ones: Integers, others: Integers) -> Floats:
    """Sparse tones have little structure, so a copy must also keep its audible levels."""
    shifted = [np.roll(others, steps, axis=1).astype(np.float32) for steps in range(-2, 3)]
    shifted += [(early + late) / 2 for early, late in pairwise(shifted)]
    gaps = []
    for other in shifted:
        audible = np.maximum(ones, other) > 60
        gaps.append((np.abs(ones - other) * audible).sum((1, 2)) / audible.sum((1, 2)).clip(1))
    return np.min(gaps, axis=0)


def _fine_structure(fingerprints: Integers) -> Floats:
    """Unit vectors of the differences along both time and frequency."""
    levels = fingerprints.astype(np.int16)
    tilts = np.diff(levels - np.roll(levels, 2, axis=1), axis=2)
    return normalize(_LIMITED.take(tilts + 510).reshape(len(fingerprints), -1))
