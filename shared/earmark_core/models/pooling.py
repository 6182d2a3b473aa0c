"""From a score for each window to a score for each track: that of its best window."""

from functools import cached_property

import numpy as np

from earmark_core.arrays import Floats, Integers


class Pooling:
    def __init__(self, edges: Integers) -> None:
        """Track i has windows edges[i]:edges[i + 1]."""
        self._firsts, self._counts = np.minimum(edges[:-1], edges[-1] - 1), np.diff(edges)
        self._silent = np.flatnonzero(self._counts == 0)

    @cached_property
    def audible(self) -> Integers:
        return np.flatnonzero(self._counts)

    def best(self, windows: Floats) -> Floats:
        """A new array. A silent track has no window, and scores minus infinity."""
        if 0 < len(windows) < 3 * len(self._counts):  # `reduceat` is slow on many short runs
            scores = windows.take(self._firsts)
            owners, later = self._later
            np.maximum.at(scores, owners, windows.take(later))
        else:
            scores = np.empty(len(self._counts), windows.dtype)
            scores[self.audible] = np.maximum.reduceat(windows, self._firsts[self.audible])
        scores[self._silent] = -np.inf
        return scores

    @cached_property
    def _later(self) -> tuple[Integers, Integers]:
        """The tracks and the numbers of the windows that are not their track's first."""
        several = np.flatnonzero(self._counts > 1)
        more = self._counts[several] - 1
        before = np.repeat(self._firsts[several] + 1 - (more.cumsum() - more), more)
        return np.repeat(several, more), before + np.arange(len(before))
