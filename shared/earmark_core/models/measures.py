"""How well held-out sounds and descriptions find each other."""

import numpy as np

from earmark_core.arrays import Floats, Integers

SMALL_VOCABULARY = 100  # stems
COMMON = 8  # tracks


def middle_rank(scores: Floats, partner: int) -> float:
    """The partner's rank, from 1 for the highest score. Ties take the middle rank."""
    return float((scores > scores[partner]).sum() + ((scores == scores[partner]).sum() + 1) / 2)


def query_stems(tracks_with: dict[str, int]) -> list[str]:
    """Every stem of a small vocabulary, and the common ones of a large one."""
    small = len(tracks_with) <= SMALL_VOCABULARY
    least = 1 if small else min(COMMON, max(tracks_with.values()))
    return sorted(stem for stem, count in tracks_with.items() if count >= least)


def average_precision(relevant: Integers, scores: Floats) -> float:
    """As scikit-learn's, which is slow to import and to call. Ties go together."""
    order = np.argsort(-scores, kind="stable")
    found, last = np.cumsum(relevant[order]), np.append(np.diff(scores[order]) != 0, True)
    gains = np.diff(found[last], prepend=0)
    return float(gains @ (found[last] / (np.flatnonzero(last) + 1)) / max(found[-1], 1))


def calibration_error(scores: Floats, right: Integers) -> float:
    """The gap between score and accuracy in ten equal bins of score, weighed by their sizes."""
    bins = np.minimum(scores * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / len(scores))
