"""Outlines: a track's level in a few bands, twice a second, from its start to its end.

A fingerprint covers only the opening. Outlines show whether anything later sets two files apart.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from earmark_core.arrays import Floats, Integers, Mask, edges_of

STEPS_A_SECOND = 2
_CORNERS_HZ = np.array([64, 256, 512, 1024, 2048, 3400, 7000, 14_000])
N_BANDS = len(_CORNERS_HZ) - 1
_N_SURE_BANDS = 5  # A codec or a low sample rate may remove the others.
_FRAMES_A_STEP = 32
_FLOOR_DB, _LEVELS_A_DB = -110, 2
_AUDIBLE_DB, _TOLERANCE_DB = 35, 4.5  # below the peak; between a copy and its original
_TOLERANCE_SLOPE = 0.3  # decibels of tolerance for each that a band is below the peak


@dataclass(frozen=True)
class Outlines:
    """Several, end to end."""

    levels: Integers  # (n_steps, N_BANDS) uint8, where 0 is silence
    edges: Integers

    @classmethod
    def of(cls, outlines: list[Integers]) -> Self:
        levels = np.vstack([np.empty((0, N_BANDS), np.uint8), *outlines])
        return cls(levels, edges_of([len(outline) for outline in outlines]))

    def __getitem__(self, number: int) -> Integers:
        return self.levels[self.edges[number] : self.edges[number + 1]]


def band_energies(samples: Floats, rate: int, offset: int) -> tuple[Integers, Floats]:
    """The steps that some audio lies in, and its (n_steps, N_BANDS) energy in each.

    It starts `offset` samples into its stretch of the file.
    """
    length = rate // (STEPS_A_SECOND * _FRAMES_A_STEP)
    # Frames are not tapered, so that a click counts the same anywhere. Differences leak less.
    slopes = np.diff(samples, prepend=samples[:1])
    frames = np.pad(slopes, (0, -len(slopes) % length)).reshape(-1, length)
    power = np.abs(np.fft.rfft(frames, norm="forward")) ** 2
    band_of_bin = np.searchsorted(_CORNERS_HZ, np.fft.rfftfreq(length, 1 / rate), "right") - 1
    bands = power @ (band_of_bin[:, None] == np.arange(N_BANDS)).astype(np.float32)
    step_of_frame = (offset + length * np.arange(len(frames))) * STEPS_A_SECOND // rate
    steps, firsts = np.unique(step_of_frame, return_index=True)
    return steps, np.add.reduceat(bands, firsts) / _FRAMES_A_STEP


def outline(windows: list[tuple[Integers, Floats]]) -> Integers:
    """(n_steps, N_BANDS) uint8, from the `band_energies` of a stretch's windows."""
    energy = np.zeros((max((steps[-1] + 1 for steps, _ in windows), default=0), N_BANDS))
    for steps, own in windows:
        energy[steps] += own
    levels = (10 * np.log10(energy + 1e-30) - _FLOOR_DB) * _LEVELS_A_DB
    return levels.clip(0, 255).round().astype(np.uint8)


def joined(pieces: dict[int, Integers]) -> Integers:
    """A file's outline, from those of its stretches, each under its first step."""
    n_steps = max((first + len(own) for first, own in pieces.items()), default=0)
    whole = np.zeros((n_steps, N_BANDS), np.uint8)
    for first, own in pieces.items():
        whole[first : first + len(own)] = own
    return whole


def outlines_agree(one: Integers, other: Integers) -> bool:
    """Whether neither has a sound that the other lacks, apart from its level and its top bands."""
    n_steps = max(len(one), len(other))
    ours, theirs = (
        np.pad(own, ((1, 1 + n_steps - len(own)), (0, 0))) / _LEVELS_A_DB for own in (one, other)
    )
    low_ours, low_theirs = ours[:, :_N_SURE_BANDS], theirs[:, :_N_SURE_BANDS]
    shared = _is_audible(low_ours) & _is_audible(low_theirs)
    if not shared.any():
        return False
    theirs += np.median((low_ours - low_theirs)[shared])

    is_audible = _is_audible(np.maximum(ours, theirs))
    differs = is_audible & (np.abs(ours - theirs) > _TOLERANCE_DB)
    is_cut = 2 * differs.sum(axis=0) > is_audible.sum(axis=0)
    is_cut[:_N_SURE_BANDS] = False
    # A codec's delay can move a sound into the next step.
    excess = np.maximum(ours - _nearby_peaks(theirs), theirs - _nearby_peaks(ours))
    # Its noise, and that of rounding, count for more in what is faint.
    depth = max(ours.max(), theirs.max()) - np.maximum(ours, theirs)
    is_unexplained = is_audible & (excess > np.maximum(_TOLERANCE_DB, _TOLERANCE_SLOPE * depth))
    return not is_unexplained[:, ~is_cut].any()


def _is_audible(decibels: Floats) -> Mask:
    return decibels > decibels.max() - _AUDIBLE_DB


def _nearby_peaks(decibels: Floats) -> Floats:
    return np.max([np.roll(decibels, steps, axis=0) for steps in (-1, 0, 1)], axis=0)
