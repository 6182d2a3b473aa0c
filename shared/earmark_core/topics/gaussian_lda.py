"""Gaussian-LDA (Hu, Liu, Jiang and Yang 2013), fitted by the standard variational EM.

A clip draws proportions theta of the topics from Dirichlet(alpha). Each frame draws a topic from
theta, and its numbers from that topic's Gaussian. A clip is known by gamma: the parameters of the
posterior over its theta.
"""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.gmm.mixture import MixtureFit, aligned

MIN_VARIANCE = 0.05  # the least variance of a topic, where the frames have 1
MAX_PASSES, TOLERANCE = 30, 0.01  # over one clip, until gamma moves by less on average


@dataclass(frozen=True)
class SufficientStatistics:
    """The sums of an E step. They add across workers, so a distributed fit is exact."""

    moments: Floats  # (n_topics, 2 * n_dims + 1), as `kernel.expect` gives them
    log_theta: Floats  # (n_topics,): the expected log of each proportion, summed over clips
    totals: Floats  # the number of clips, and the bound on their log-likelihood

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        return SufficientStatistics(
            *(getattr(self, name) + getattr(other, name) for name in vars(self))
        )

    @property
    def bound(self) -> float:
        return float(self.totals[1])


@dataclass(frozen=True)
class GaussianLDA:
    alpha: Floats  # (n_topics,)
    means: Floats  # (n_topics, n_dims)
    variances: Floats

    def infer(self, frames: Floats, edges: Integers) -> Floats:
        """(n_clips, n_topics) gamma, for clips that need not have been fitted on."""
        return self._step(frames, edges, None, with_statistics=False)[0]

    def expect(
        self, frames: Floats, edges: Integers, gamma: Floats | None
    ) -> tuple[Floats, SufficientStatistics]:
        """The E step. From the last step's `gamma`, the bound cannot fall."""
        return self._step(frames, edges, gamma, with_statistics=True)

    def maximise(self, statistics: SufficientStatistics) -> "GaussianLDA":
        from earmark_core.gmm import kernel
        from earmark_core.topics import kernel as topics_kernel

        alpha, means, variances = self.alpha.copy(), self.means.copy(), self.variances.copy()
        kernel.maximise(statistics.moments, MIN_VARIANCE, np.empty(len(alpha)), means, variances)
        topics_kernel.fit_alpha(alpha, statistics.log_theta / statistics.totals[0])
        return GaussianLDA(alpha, means, variances)

    def _step(
        self, frames: Floats, edges: Integers, gamma: Floats | None, *, with_statistics: bool
    ) -> tuple[Floats, SufficientStatistics]:
        from earmark_core.gmm import kernel
        from earmark_core.topics import kernel as topics_kernel

        (n_topics, n_dims), lengths = self.means.shape, np.diff(edges)
        if frames.shape != (edges[-1], n_dims) or edges[0] or (lengths <= 0).any():
            raise ValueError(f"edges must cut frames of {n_dims} numbers into clips, none empty")
        gamma = self.alpha + lengths[:, None] / n_topics if gamma is None else gamma.copy()
        table = np.empty((n_topics, 2 * n_dims + 1), np.float32)
        kernel.tabulate(np.ones(n_topics), self.means, self.variances, table)
        statistics = SufficientStatistics(
            np.zeros(table.shape), np.zeros(n_topics), np.array([len(lengths), 0.0])
        )
        lanes = int(lengths.max(initial=0)) + kernel.WIDTH
        statistics.totals[1] = topics_kernel.expect_clips(
            frames=np.require(frames, np.float32, ["C", "W"]),
            edges=edges.astype(np.int64),
            table=table,
            alpha=self.alpha,
            means=self.means,
            gammas=gamma,
            max_passes=MAX_PASSES,
            tolerance=TOLERANCE,
            with_statistics=with_statistics,
            moments=statistics.moments,
            log_theta_sums=statistics.log_theta,
            tiles=aligned(lanes * n_dims),
            present=aligned(lanes),
            likelihoods=aligned(n_topics * max(lanes, kernel.CHUNK)),
            resp=aligned(n_topics * kernel.WIDTH),
        )
        return gamma, statistics


def initialize_topics(frames: Floats, n_topics: int) -> GaussianLDA:
    """From k-means of the frames."""
    fit = MixtureFit(frames, n_components=n_topics, min_variance=MIN_VARIANCE)
    fit.start()
    return GaussianLDA(np.full(n_topics, 0.5), fit.means, np.maximum(fit.variances, 0.5))


def hellinger_vectors(gamma: Floats) -> Floats:
    """Square roots of proportions. Their dot product is 1 less the squared Hellinger distance."""
    return np.sqrt(gamma / gamma.sum(axis=1, keepdims=True))
