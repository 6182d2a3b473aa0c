"""Linear discriminant analysis, from sums that workers can compute in parts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from earmark_core.arrays import Floats

_RIDGE = 1e-6  # of the mean variance: stacked frames are close to collinear


@dataclass(frozen=True)
class Scatter:
    counts: Floats  # (n_classes,) frames
    sums: Floats  # (n_classes, n_dims)
    products: Floats  # (n_dims, n_dims), over all frames

    @classmethod
    def of(cls, labelled: Iterable[tuple[int, Floats]], *, n_classes: int, n_dims: int) -> Self:
        """From (class, frames) pairs."""
        counts, sums = np.zeros(n_classes), np.zeros((n_classes, n_dims))
        products = np.zeros((n_dims, n_dims))
        for label, frames in labelled:
            exact = frames.astype(np.float64)
            counts[label] += len(exact)
            sums[label] += exact.sum(axis=0)
            products += exact.T @ exact
        return cls(counts, sums, products)

    def __add__(self, other: "Scatter") -> "Scatter":
        return Scatter(
            self.counts + other.counts, self.sums + other.sums, self.products + other.products
        )


@dataclass(frozen=True)
class Discriminant:
    matrix: Floats  # (n_dims, n_components)
    offset: Floats  # (n_components,)

    def transform(self, frames: Floats) -> Floats:
        return frames @ self.matrix - self.offset


def fit_discriminant(scatter: Scatter, *, n_components: int) -> Discriminant:
    """The directions that best separate the classes, uncorrelated and of unit variance.

    n classes give n - 1 directions. Principal components of what those leave fill the rest.
    """
    counts, sums = scatter.counts[scatter.counts > 0], scatter.sums[scatter.counts > 0]
    mean = sums.sum(axis=0) / counts.sum()
    total = scatter.products / counts.sum() - np.outer(mean, mean)
    total += np.eye(len(total)) * _RIDGE * max(np.trace(total) / len(total), 1.0)
    gaps = sums / counts[:, None] - mean
    between = (gaps.T * counts) @ gaps / counts.sum()

    # Between over total has the same eigenvectors, in the same order, as between over within.
    whiten = np.linalg.inv(np.linalg.cholesky(total)).T
    found = whiten @ _leading(whiten.T @ between @ whiten, min(n_components, len(counts) - 1))
    explained = total @ found
    filling = _leading(total - explained @ explained.T, n_components - found.shape[1])
    matrix = np.hstack([found, filling - found @ (explained.T @ filling)])
    matrix /= np.sqrt(np.diag(matrix.T @ total @ matrix))
    return Discriminant(matrix.astype(np.float32), (mean @ matrix).astype(np.float32))


def _leading(symmetric: Floats, count: int) -> Floats:
    return np.linalg.eigh(symmetric).eigenvectors[:, ::-1][:, :count]
