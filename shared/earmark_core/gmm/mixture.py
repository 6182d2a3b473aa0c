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

FRAMES_PER_COMPONENT = 8
SEED_CANDIDATES = 4
K_MEANS_STEPS = 5
MAX_STEPS = 100
TOLERANCE = 1e-3  # in log-likelihood per frame, as in scikit-learn


@dataclass(frozen=True)
class Mixtures:
    """Any number of mixtures, as float32. One with fewer components ends in zero weights."""

    weights: Floats  # (n_mixtures, n_components)
    means: Floats  # (n_mixtures, n_components, n_dims)
    variances: Floats  # (n_mixtures, n_components, n_dims)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Integers) -> "Mixtures":
        return Mixtures(self.weights[which], self.means[which], self.variances[which])

    @classmethod
    def concatenate(cls, groups: Sequence["Mixtures"]) -> Self:
        return cls(
            np.concatenate([group.weights for group in groups]),
            np.concatenate([group.means for group in groups]),
            np.concatenate([group.variances for group in groups]),
        )

    @cached_property
    def _tables(self) -> Floats:
        from earmark_core.gmm import kernel

        count, n_components, n_dims = self.means.shape
        table = np.zeros((count * n_components, 2 * n_dims + 1), np.float32)
        table[:, 0] = -1e30
        kernel.tabulate(
            self.weights.reshape(-1).astype(np.float64),
            self.means.reshape(-1, n_dims).astype(np.float64),
            self.variances.reshape(-1, n_dims).astype(np.float64),
            table,
        )
        return table.reshape(count, n_components, 2 * n_dims + 1)

    @cached_property
    def _n_used(self) -> Integers:
        return self.weights.shape[1] - (self.weights[:, ::-1] > 0).argmax(axis=1)

    def score(self, frames: Floats, edges: Integers) -> Floats:
        """The mean log-likelihood per frame of each run of frames under each mixture.

        frames: (n_frames, n_dims), where run i is frames[edges[i]:edges[i + 1]].
        Returns (n_runs, n_mixtures).
        """
        from earmark_core.gmm import kernel

        _, n_components, n_dims = self.means.shape
        lengths = np.diff(edges)
        if edges[0] != 0 or frames.shape != (edges[-1], n_dims) or (lengths <= 0).any():
            raise ValueError(f"edges must cut frames of {n_dims} numbers into runs, none empty")
        totals = np.zeros((len(lengths), len(self)))
        kernel.score_runs(
            np.require(frames, np.float32, ["C", "W"]),
            edges.astype(np.int64),
            self._tables,
            self._n_used,
            aligned(n_dims * kernel.CHUNK),
            aligned(n_components * kernel.WIDTH),
            aligned(kernel.CHUNK),
            totals,
        )
        totals *= kernel.LN2 / lengths[:, None]
        return totals.astype(np.float32)


class MixtureFit:
    """Expectation-maximisation for one mixture over (n_frames, n_dims) frames.

    It starts from equal weights, zero means and unit variances: call `start`, or set them in place.
    """

    def __init__(self, frames: Floats, *, n_components: int, min_variance: float) -> None:
        from earmark_core.gmm import kernel

        count, n_dims = frames.shape
        if not count:
            raise ValueError("a mixture needs at least one frame")
        self.weights = np.full(n_components, 1 / n_components)
        self.means = np.zeros((n_components, n_dims))
        self.variances = np.ones((n_components, n_dims))
        self._min_variance = float(min_variance)
        self._frames = np.require(frames, np.float32, ["C", "W"])
        self._present = aligned(count + -count % kernel.WIDTH)
        self._present[:count] = 1
        self._tiles = aligned(len(self._present) * n_dims)
        kernel.lay_out(self._frames, 0, count, self._tiles)

    def start(self) -> None:
        """Start from k-means, which is EM with equal weights and vanishing variances."""
        from earmark_core.gmm import kernel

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
        from earmark_core.gmm import kernel

        n_components, n_dims = self.means.shape
        table = np.empty((n_components, 2 * n_dims + 1), np.float32)
        moments = np.empty(table.shape)
        resp, weighted = aligned(n_components * kernel.WIDTH), aligned(n_components * kernel.CHUNK)
        while True:
            kernel.tabulate(self.weights, self.means, self.variances, table)
            total = kernel.expect(
                self._tiles, self._present, table, self.means, resp, weighted, moments, 0.0
            )
            kernel.maximise(moments, self._min_variance, self.weights, self.means, self.variances)
            yield total * kernel.LN2 / len(self._frames)


def fit_mixture(frames: Floats, *, n_components: int, min_variance: float) -> Mixtures:
    """One mixture of at most `n_components` components, with no variance below `min_variance`.

    The start is seeded, so the result depends on the frames alone.
    """
    used = max(1, min(n_components, len(frames) // FRAMES_PER_COMPONENT))
    fit = MixtureFit(frames, n_components=used, min_variance=min_variance)
    fit.start()
    previous = -np.inf
    for likelihood in islice(fit.steps(), MAX_STEPS):
        if likelihood - previous < TOLERANCE:
            break
        previous = likelihood
    shape = (1, n_components, frames.shape[1])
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
