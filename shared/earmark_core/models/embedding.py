"""From a window's summary to a short vector, in which near means alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, Integers

DIMS = 128
_WILDEST = 4.0  # deviations
_USUALLY_KEPT = 0.85  # of a vector's length, by the leading components


@dataclass(frozen=True)
class Embedding:
    mean: Floats
    scale: Floats
    weights: Floats
    matrix: Floats  # (summary, summary), with the leading components first

    def vectors(self, summaries: Floats) -> Floats:
        """(windows, DIMS) float64, of unit length unless the sound is unlike all that were seen."""
        turned = self._standard(summaries) @ self.matrix
        kept = np.zeros((len(turned), DIMS))
        kept[:, : turned.shape[1]] = turned[:, :DIMS]
        whole = _USUALLY_KEPT * np.linalg.norm(turned, axis=1)
        return kept / (np.maximum(np.linalg.norm(kept, axis=1), whole)[:, None] + 1e-12)

    def _standard(self, summaries: Floats) -> Floats:
        return unit(((summaries - self.mean) / self.scale).clip(-_WILDEST, _WILDEST) * self.weights)


def fit_embedding(
    summaries: Floats,
    clean: Floats,
    twins: Floats,
    groups: Sequence[tuple[int, float]],
    *,
    steadiness: float,
) -> Embedding:
    """Standardise, shrink the ways in which a bad recorder moves a summary, and turn.

    `twins` are the `clean` summaries from a worse recorder. `groups` gives sizes and weights.
    """
    sizes, emphasis = map(np.array, zip(*groups, strict=True))
    variance = np.vstack([summaries, twins[:8]]).var(axis=0, dtype=np.float64)
    # In a small archive a number may hardly vary, by chance.
    variance += 0.02 * np.repeat([v.mean() for v in np.split(variance, sizes.cumsum()[:-1])], sizes)
    mean, weights = (
        summaries.mean(axis=0, dtype=np.float64),
        np.repeat(emphasis / sizes**0.3, sizes),
    )
    plain = Embedding(mean, np.sqrt(variance + 1e-5), weights, np.eye(len(mean)))

    moves = plain._standard(twins) - plain._standard(clean)
    sizes, directions = np.linalg.eigh(moves.T @ moves / max(len(moves), 1))
    steady = directions / np.sqrt(1 + steadiness * len(mean) * sizes.clip(min=0))
    steadied = plain._standard(summaries) @ steady
    leading = np.linalg.eigh(steadied.T @ steadied).eigenvectors[:, ::-1]
    return Embedding(plain.mean, plain.scale, weights, (steady @ leading).astype(np.float32))


def unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def to_bytes(vectors: Floats) -> Integers:
    """Numbers from -1 to 1, as int8."""
    return (vectors * 127).round().astype(np.int8)


def from_bytes(vectors: Integers) -> Floats:
    return vectors / 127
