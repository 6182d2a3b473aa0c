"""From scores of windows to scores of tracks, and from those to the best few."""

from functools import cached_property

import numpy as np

from earmark_core.arrays import Floats, Integers


class MaxPooling:
    def __init__(self, edges: Integers) -> None:
        """Track i has the windows edges[i]:edges[i + 1]."""
        self._firsts, self._counts = np.minimum(edges[:-1], edges[-1] - 1), np.diff(edges)
        self._silent = np.flatnonzero(self._counts == 0)
        self.audible = np.flatnonzero(self._counts)

    def __call__(self, windows: Floats) -> Floats:
        """(n_tracks,), a new array. A silent track has no window, and scores minus infinity."""
        if 0 < len(windows) < 3 * len(self._counts):  # `reduceat` is slow on many short runs
            scores = windows.take(self._firsts)
            tracks, later = self._later_windows
            np.maximum.at(scores, tracks, windows.take(later))
        else:
            scores = np.empty(len(self._counts), windows.dtype)
            scores[self.audible] = np.maximum.reduceat(windows, self._firsts[self.audible])
        scores[self._silent] = -np.inf
        return scores

    @cached_property
    def _later_windows(self) -> tuple[Integers, Integers]:
        """The tracks and the numbers of the windows that are not their track's first."""
        tracks = np.repeat(np.arange(len(self._counts)), self._counts)
        later = np.flatnonzero(np.diff(tracks) == 0) + 1
        return tracks[later], later


def top_indices(scores: Floats, k: int) -> Integers:
    """The k highest, highest first, and the earlier of equals first. Minus infinity is left out."""
    # The best of a sample bounds the best of all from below, and few scores pass that bound.
    sample = scores[:: max(1, len(scores) // (64 * k))]
    bound = np.sort(sample)[-k] if k < len(sample) else -np.inf
    contenders = np.flatnonzero(scores > bound)
    if len(contenders) < k and bound > -np.inf:
        contenders = np.concatenate([contenders, np.flatnonzero(scores == bound)[:k]])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:k]]
