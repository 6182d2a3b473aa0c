"""The projection, from a window's features to a short vector in which near means alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark_core.arrays import Floats, normalize

N_COMPONENTS = 128
_CLIP = 4.0  # standard deviations
_USUALLY_KEPT = 0.85  # of a vector's length, by the leading components
_INVARIANCE = 0.5  # how strongly to ignore what augmentation changes
_GROUP_EXPONENT = 0.3  # at 0.5, every feature group would weigh the same whatever its length
# In a small archive a feature may hardly vary, by chance. A few augmented rows, and a share of its
# group's variance, keep it from being blown up.
_STEADYING_ROWS, _VARIANCE_FLOOR = 8, 0.02


@dataclass(frozen=True)
class Projection:
    mean: Floats  # (n_features,)
    scale: Floats
    feature_weights: Floats
    components: Floats  # (n_features, n_features): shrinkage, then PCA; leading columns first

    def transform(self, features: Floats) -> Floats:
        """(n_windows, n_features) to (n_windows, N_COMPONENTS) float64.

        A vector has unit length, unless the leading components miss much of the sound. It is then
        shorter, and so is near to nothing.
        """
        projected = self.standardize(features) @ self.components
        leading = np.zeros((len(projected), N_COMPONENTS))  # An encoder may have fewer features.
        leading[:, : projected.shape[1]] = projected[:, :N_COMPONENTS]
        expected = _USUALLY_KEPT * np.linalg.norm(projected, axis=1)
        return leading / (np.maximum(np.linalg.norm(leading, axis=1), expected)[:, None] + 1e-12)

    def standardize(self, features: Floats) -> Floats:
        """Clipped z-scores, weighted by group and scaled to unit length."""
        z_scores = ((features - self.mean) / self.scale).clip(-_CLIP, _CLIP)
        return normalize(z_scores * self.feature_weights)


def fit_projection(
    features: Floats, clean: Floats, augmented: Floats, *, group_sizes: Sequence[int]
) -> Projection:
    """Standardise, down-weight the directions in which augmentation moves features, then apply PCA.

    features: (n_windows, n_features), a sample of the archive.
    clean, augmented: (n_pairs, n_features), row for row. There may be no pair.
    group_sizes: the lengths of the encoder's feature groups.
    """
    sizes, n_features = np.array(group_sizes), features.shape[1]
    variance = np.vstack([features, augmented[:_STEADYING_ROWS]]).var(axis=0, dtype=np.float64)
    group_variances = [group.mean() for group in np.split(variance, sizes.cumsum()[:-1])]
    variance += _VARIANCE_FLOOR * np.repeat(group_variances, sizes)
    identity = Projection(
        mean=features.mean(axis=0, dtype=np.float64),
        scale=np.sqrt(variance + 1e-5),
        feature_weights=np.repeat(1 / sizes**_GROUP_EXPONENT, sizes),
        components=np.eye(n_features),
    )

    # Within-class covariance normalisation (WCCN), regularised, with each pair as a class.
    shifts = identity.standardize(augmented) - identity.standardize(clean)
    shift_variances, directions = np.linalg.eigh(shifts.T @ shifts / max(len(shifts), 1))
    shrinking = directions / np.sqrt(1 + _INVARIANCE * n_features * shift_variances.clip(min=0))

    shrunk = identity.standardize(features) @ shrinking
    principal = np.linalg.eigh(shrunk.T @ shrunk).eigenvectors[:, ::-1]
    components = shrinking @ principal
    # An eigenvector's sign is arbitrary, and CPUs differ in it, but k-means should start alike.
    components *= np.where(components.sum(axis=0) < 0, -1, 1)
    return replace(identity, components=components.astype(np.float32))
