"""Prints: what a copy of a recording keeps at any level, rate or codec, and another take lacks.

A print is the fine grain of a spectrogram below 3.4 kHz: its differences along both time and
frequency (after Haitsma and Kalker 2002).
"""

from itertools import pairwise

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.audio.windows import STEP
from earmark_core.features.spectra import hann, mel_filters, power_spectra

STEPS, BANDS = 128, 16
RANGE = 45  # decibels below the loudest band that a codec can be trusted to keep
_LEVEL_GAP = 14  # of 255, on average: 2.5 decibels
_LIKENESS = 0.87
# So that one shared onset does not outweigh all that differs after it.
_LIMITED = np.tanh(np.arange(-510, 511, dtype=np.float32) / 16)
_TAPER = hann(2048)
_MEL = mel_filters(len(_TAPER), BANDS, 60, 3400)


def print_of(window: Floats, first_sample: int) -> Integers:
    """(STEPS, BANDS) uint8 levels. Rows are in the file's own time, modulo STEPS."""
    power = power_spectra(window[: (STEPS - 2) * STEP], _TAPER, STEP) @ _MEL
    levels = np.zeros((STEPS, BANDS), np.float32)
    levels[: len(power)] = np.log1p(power / (power.max() + 1e-30) * 10 ** (RANGE / 10))
    levels *= 255 / np.log1p(10 ** (RANGE / 10))
    return np.roll(levels.round().astype(np.uint8), first_sample // STEP, axis=0)


def outlines(prints: Integers) -> Floats:
    """(prints, 128) unit vectors that are near for copies: a cheap first sieve."""
    rows = prints.reshape(len(prints), STEPS // 8, 8, BANDS).sum(axis=2, dtype=np.uint16)
    coarse = (rows[..., ::2] + rows[..., 1::2]) / np.float32(16)
    return _unit(coarse - coarse.mean(axis=1, keepdims=True))


def agree(ones: Integers, others: Integers) -> Integers:
    """The places of the pairs of prints whose grain correlates, allowing for a codec's delay."""
    one, other = _unit(_grain(ones)), _unit(_grain(others))

    def fit(grain: Floats, steps: int) -> Floats:
        return np.vecdot(grain, np.roll(other, steps * (BANDS - 1), axis=1))

    shifted = np.array([fit(one, steps) for steps in range(-2, 3)])
    between = (shifted[1:] + shifted[:-1]) / np.sqrt(2 + 2 * fit(other, 1).clip(-0.99))
    alike = np.flatnonzero(np.vstack([shifted, between]).max(axis=0) > _LIKENESS)
    return alike[_level_gap(ones[alike], others[alike]) < _LEVEL_GAP]


def _level_gap(ones: Integers, others: Integers) -> Floats:
    """Sparse tones have little grain, so a copy must also keep the levels of what is audible."""
    shifted = [np.roll(others, steps, axis=1).astype(np.float32) for steps in range(-2, 3)]
    shifted += [(early + late) / 2 for early, late in pairwise(shifted)]
    gaps = []
    for other in shifted:
        audible = np.maximum(ones, other) > 60
        gaps.append((np.abs(ones - other) * audible).sum((1, 2)) / audible.sum((1, 2)).clip(1))
    return np.min(gaps, axis=0)


def _grain(prints: Integers) -> Floats:
    levels = prints.astype(np.int16)
    tilts = np.diff(levels - np.roll(levels, 2, axis=1), axis=2)
    return _LIMITED.take(tilts + 510)


def _unit(values: Floats) -> Floats:
    flat = values.reshape(len(values), -1)
    return flat / (np.sqrt(np.vecdot(flat, flat))[:, None] + 1e-6)
