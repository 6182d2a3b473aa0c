"""Gaussian-LDA (Hu, Liu, Jiang and Yang 2013), fitted by the standard variational EM.

A clip draws shares of the topics from Dirichlet(alpha). Each frame draws a topic from those shares,
and its numbers from that topic's Gaussian. A clip is known by gamma, its posterior over shares.
"""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.models.mixture import Fit, aligned

FLOOR = 0.05  # the least variance of a topic, where the frames have 1
MOST_PASSES, SETTLED = 30, 0.01  # over one clip, until gamma moves by less on average


@dataclass(frozen=True)
class Evidence:
    """The sums of an E step. They add across shards, so a sharded fit is exact."""

    moments: Floats  # (topics, 2 * dims + 1), as `kernel.expect` gives them
    log_shares: Floats  # (topics,): the expected log of each share, summed over clips
    totals: Floats  # the number of clips, and the bound on their log-likelihood

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*(getattr(self, name) + getattr(other, name) for name in vars(self)))

    @property
    def bound(self) -> float:
        return float(self.totals[1])


@dataclass(frozen=True)
class Topics:
    alpha: Floats  # (topics,)
    means: Floats  # (topics, dims)
    variances: Floats

    def infer(self, frames: Floats, edges: Integers) -> Floats:
        """(clips, topics) gamma, for clips that need not have been fitted on."""
        return self._step(frames, edges, None, gathering=False)[0]

    def expect(
        self, frames: Floats, edges: Integers, gamma: Floats | None
    ) -> tuple[Floats, Evidence]:
        """The E step. From the last step's `gamma`, the bound cannot fall."""
        return self._step(frames, edges, gamma, gathering=True)

    def maximise(self, evidence: Evidence) -> "Topics":
        from earmark_core.models import kernel, topics_kernel

        alpha, means, variances = self.alpha.copy(), self.means.copy(), self.variances.copy()
        kernel.maximise(evidence.moments, FLOOR, np.empty(len(alpha)), means, variances)
        topics_kernel.fit_alpha(alpha, evidence.log_shares / evidence.totals[0])
        return Topics(alpha, means, variances)

    def _step(
        self, frames: Floats, edges: Integers, gamma: Floats | None, *, gathering: bool
    ) -> tuple[Floats, Evidence]:
        from earmark_core.models import kernel, topics_kernel

        (count, dims), lengths = self.means.shape, np.diff(edges)
        if frames.shape != (edges[-1], dims) or edges[0] or (lengths <= 0).any():
            raise ValueError(f"edges must cut frames of {dims} numbers into clips, none empty")
        gamma = self.alpha + lengths[:, None] / count if gamma is None else gamma.copy()
        table = np.empty((count, 2 * dims + 1), np.float32)
        kernel.tabulate(np.ones(count), self.means, self.variances, table)
        evidence = Evidence(np.zeros(table.shape), np.zeros(count), np.array([len(lengths), 0.0]))
        lanes = int(lengths.max(initial=0)) + kernel.WIDTH
        scratch = (lanes * dims, lanes, count * max(lanes, kernel.CHUNK), count * kernel.WIDTH)
        evidence.totals[1] = topics_kernel.expect_clips(
            *(np.require(frames, np.float32, ["C", "W"]), edges.astype(np.int64), table),
            *(self.alpha, self.means, gamma, MOST_PASSES, SETTLED, gathering),
            *(evidence.moments, evidence.log_shares, *map(aligned, scratch)),
        )
        return gamma, evidence


def start_topics(frames: Floats, count: int) -> Topics:
    """From k-means of the frames."""
    fit = Fit(frames, parts=count, floor=FLOOR)
    fit.start()
    return Topics(np.full(count, 0.5), fit.means, np.maximum(fit.variances, 0.5))


def topic_vectors(gamma: Floats) -> Floats:
    """Square roots of shares. Their dot product is 1 less the squared Hellinger distance."""
    return np.sqrt(gamma / gamma.sum(axis=1, keepdims=True))
