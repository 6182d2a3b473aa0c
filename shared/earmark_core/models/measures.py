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
    from sklearn.metrics import average_precision_score  # slow to import

    return float(average_precision_score(np.asarray(relevant, bool), scores))
