"""Gaussian mixtures with diagonal covariances: scoring and fitting, on the kernel.

The kernel is imported on first use, because Numba takes longer to import than a search takes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from earmark_core.arrays import Floats, Integers

FRAMES_PER_PART = 8
SEED_CANDIDATES = 4
K_MEANS_STEPS = 5
MOST_STEPS = 100
TOLERANCE = 1e-3  # in log-likelihood per frame, as in scikit-learn


@dataclass(frozen=True)
class Mixtures:
    """Any number of mixtures, as float32. One with fewer components ends in zero weights."""

    weights: Floats  # (mixtures, parts)
    means: Floats  # (mixtures, parts, dims)
    variances: Floats  # (mixtures, parts, dims)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Integers) -> "Mixtures":
        return Mixtures(self.weights[which], self.means[which], self.variances[which])

    @classmethod
    def join(cls, groups: Sequence["Mixtures"]) -> Self:
        return cls(
            np.concatenate([group.weights for group in groups]),
            np.concatenate([group.means for group in groups]),
            np.concatenate([group.variances for group in groups]),
        )

    @cached_property
    def _tables(self) -> Floats:
        from earmark_core.models import kernel

        count, parts, dims = self.means.shape
        table = np.zeros((count * parts, 2 * dims + 1), np.float32)
        table[:, 0] = -1e30
        kernel.tabulate(
            self.weights.reshape(-1).astype(np.float64),
            self.means.reshape(-1, dims).astype(np.float64),
            self.variances.reshape(-1, dims).astype(np.float64),
            table,
        )
        return table.reshape(count, parts, 2 * dims + 1)

    @cached_property
    def _parts(self) -> Integers:
        return self.weights.shape[1] - (self.weights[:, ::-1] > 0).argmax(axis=1)

    def score_one(self, frames: Floats, which: Integers) -> Floats:
        """`score` of one run of frames, under some of the mixtures."""
        return self._score(frames, np.array([0, len(frames)]), which)[0]

    def score(self, frames: Floats, edges: Integers) -> Floats:
        """The mean log-likelihood per frame of each run of frames under each mixture.

        frames is (n, dims), and run i is frames[edges[i]:edges[i + 1]]. Returns (runs, mixtures).
        """
        return self._score(frames, edges, slice(None))

    def _score(self, frames: Floats, edges: Integers, which: Integers | slice) -> Floats:
        from earmark_core.models import kernel

        _, parts, dims = self.means.shape
        lengths = np.diff(edges)
        if edges[0] != 0 or frames.shape != (edges[-1], dims) or (lengths <= 0).any():
            raise ValueError(f"edges must cut frames of {dims} numbers into runs, none empty")
        used = self._parts[which]
        totals = np.zeros((len(lengths), len(used)))
        kernel.score_runs(
            np.require(frames, np.float32, ["C", "W"]),
            edges.astype(np.int64),
            self._tables[which],
            used,
            aligned(dims * kernel.CHUNK),
            aligned(parts * kernel.WIDTH),
            aligned(kernel.CHUNK),
            totals,
        )
        totals *= kernel.LN2 / lengths[:, None]
        return totals.astype(np.float32)


class Fit:
    """Expectation-maximisation for one mixture over (n, dims) frames.

    It starts from equal weights, zero means and unit variances: call `start`, or set them in place.
    """

    def __init__(self, frames: Floats, *, parts: int, floor: float) -> None:
        from earmark_core.models import kernel

        count, dims = frames.shape
        if not count:
            raise ValueError("a mixture needs at least one frame")
        self.weights = np.full(parts, 1 / parts)
        self.means = np.zeros((parts, dims))
        self.variances = np.ones((parts, dims))
        self._floor = float(floor)
        self._frames = np.require(frames, np.float32, ["C", "W"])
        self._present = aligned(count + -count % kernel.WIDTH)
        self._present[:count] = 1
        self._tiles = aligned(len(self._present) * dims)
        kernel.lay_out(self._frames, 0, count, self._tiles)

    def start(self) -> None:
        """Start from k-means, which is EM with equal weights and vanishing variances."""
        from earmark_core.models import kernel

        draws = np.random.default_rng(0).random((len(self.weights), SEED_CANDIDATES))
        picks = np.zeros(len(self.weights), np.int64)
        kernel.seed_means(self._frames, self._tiles, draws, self._present * 1e30, picks)
        self.means[:] = self._frames[picks]
        steps = self.steps()
        for _ in range(K_MEANS_STEPS):
            self.weights[:] = 1 / len(self.weights)
            self.variances[:] = 1e-4
            next(steps)

    def steps(self) -> Iterator[float]:
        """Take EM steps for ever. Each yields the mean log-likelihood from before its update."""
        from earmark_core.models import kernel

        parts, dims = self.means.shape
        table = np.empty((parts, 2 * dims + 1), np.float32)
        moments = np.empty(table.shape)
        shares, weighted = aligned(parts * kernel.WIDTH), aligned(parts * kernel.CHUNK)
        while True:
            kernel.tabulate(self.weights, self.means, self.variances, table)
            total = kernel.expect(
                self._tiles, self._present, table, self.means, shares, weighted, moments, 0.0
            )
            kernel.maximise(moments, self._floor, self.weights, self.means, self.variances)
            yield total * kernel.LN2 / len(self._frames)


def fit_mixture(frames: Floats, *, parts: int, floor: float) -> Mixtures:
    """One mixture of at most `parts` components, with no variance below `floor`.

    The start is seeded, so the result depends on the frames alone.
    """
    used = max(1, min(parts, len(frames) // FRAMES_PER_PART))
    fit = Fit(frames, parts=used, floor=floor)
    fit.start()
    previous = -np.inf
    for likelihood in islice(fit.steps(), MOST_STEPS):
        if likelihood - previous < TOLERANCE:
            break
        previous = likelihood
    shape = (1, parts, frames.shape[1])
    mixture = Mixtures(
        np.zeros(shape[:2], np.float32), np.zeros(shape, np.float32), np.ones(shape, np.float32)
    )
    mixture.weights[0, :used] = fit.weights
    mixture.means[0, :used] = fit.means
    mixture.variances[0, :used] = fit.variances
    return mixture


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line. A vector load across two lines costs double."""
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size]
