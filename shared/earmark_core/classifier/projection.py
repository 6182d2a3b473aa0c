"""The projection, from a window's features to a short vector in which near means alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark_core.arrays import Floats, normalize

N_COMPONENTS = 128
_CLIP = 4.0  # standard deviations
_USUALLY_KEPT = 0.85  # of a vector's length, by the leading components
_INVARIANCE = 0.5  # how strongly to ignore what augmentation changes


@dataclass(frozen=True)
class Projection:
    mean: Floats  # (n_features,)
    scale: Floats
    feature_weights: Floats
    components: Floats  # (n_features, n_features), as columns, the leading ones first

    def transform(self, features: Floats) -> Floats:
        """(n_windows, n_features) to (n_windows, N_COMPONENTS) float64.

        A vector has unit length, unless the leading components miss much of the sound. It is then
        shorter, and so is near to nothing.
        """
        rotated = self.standardize(features) @ self.components
        leading = np.zeros((len(rotated), N_COMPONENTS))  # An encoder may have fewer features.
        leading[:, : rotated.shape[1]] = rotated[:, :N_COMPONENTS]
        expected = _USUALLY_KEPT * np.linalg.norm(rotated, axis=1)
        return leading / (np.maximum(np.linalg.norm(leading, axis=1), expected)[:, None] + 1e-12)

    def standardize(self, features: Floats) -> Floats:
        scores = ((features - self.mean) / self.scale).clip(-_CLIP, _CLIP)
        return normalize(scores * self.feature_weights)


def fit_projection(
    features: Floats, clean: Floats, augmented: Floats, *, group_sizes: Sequence[int]
) -> Projection:
    """Standardise, down-weight the directions in which augmentation moves features, then apply PCA.

    features: (n_windows, n_features), a sample of the archive.
    clean, augmented: (n_pairs, n_features), row for row. There may be no pair.
    group_sizes: the lengths of the encoder's feature groups.
    """
    sizes, n_features = np.array(group_sizes), features.shape[1]
    # In a small archive a feature may hardly vary, by chance. A few augmented rows, and a little
    # of its group's variance, keep it from being blown up.
    variance = np.vstack([features, augmented[:8]]).var(axis=0, dtype=np.float64)
    group_variances = [group.mean() for group in np.split(variance, sizes.cumsum()[:-1])]
    variance += 0.02 * np.repeat(group_variances, sizes)
    unrotated = Projection(
        mean=features.mean(axis=0, dtype=np.float64),
        scale=np.sqrt(variance + 1e-5),
        feature_weights=np.repeat(1 / sizes**0.3, sizes),
        components=np.eye(n_features),
    )

    shifts = unrotated.standardize(augmented) - unrotated.standardize(clean)
    shift_variances, directions = np.linalg.eigh(shifts.T @ shifts / max(len(shifts), 1))
    shrinking = directions / np.sqrt(1 + _INVARIANCE * n_features * shift_variances.clip(min=0))

    shrunk = unrotated.standardize(features) @ shrinking
    principal = np.linalg.eigh(shrunk.T @ shrunk).eigenvectors[:, ::-1]
    return replace(unrotated, components=(shrinking @ principal).astype(np.float32))
