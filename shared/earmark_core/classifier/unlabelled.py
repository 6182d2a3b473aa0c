"""Learning from positive and unlabelled examples: which unlabelled rows to trust as negatives.

Most of a field recording is background, so its windows teach what no word means. But an archive may
also be mostly dogs, of which only a few are described. One window's score cannot tell a dog from a
false alarm. The scores of its unlabelled neighbours can: among dogs they are all high.
"""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, Integers, Mask, normalize

_N_NEIGHBOURS = 12
_LIKELY = 0.28  # the mean raw score of a word, over a row's neighbours
_CERTAIN = 0.7  # its own
_SAME_COSINE = 0.99  # from which a window is taken to be a row's own


def likely_positives(vectors: Floats, scores: Floats) -> Mask:
    """vectors: (n_rows, n_dims), unlabelled. scores: (n_rows, n_words), by a fit without them."""
    neighbours = np.argsort(-(vectors @ vectors.T), axis=1, kind="stable")[:, :_N_NEIGHBOURS]
    local_means = sum(scores[column] for column in neighbours.T) / _N_NEIGHBOURS
    is_likely: Mask = (local_means > _LIKELY) | (scores > _CERTAIN)
    return np.any(is_likely, axis=1)


@dataclass(frozen=True)
class LeaveOneOut:
    """Keeps an unlabelled window from counting as evidence against itself.

    Its row pulls its scores towards 0, all by one factor. So to undo that factor gives the scores
    of a fit without the row.
    """

    rows: Integers  # (n_unlabelled,), among an expert's rows
    gains: Floats  # (n_unlabelled,), at least 1

    @classmethod
    def of(cls, rows: Integers, inverse: Floats, ridge: Floats) -> "LeaveOneOut":
        """inverse: (n_rows, n_rows), of the kernel with the (n_rows,) `ridge` on its diagonal."""
        kept = inverse.diagonal()[rows] * ridge[rows]  # 1 - leverage; 0 for a row that was dropped
        return cls(rows, 1 / np.where(kept > 1e-6, kept, 1).astype(np.float32))

    def gains_for(self, vectors: Floats, expert_vectors: Floats) -> Floats:
        """(n_vectors,): 1, but for a vector that is one of the rows."""
        if not len(self.rows):
            return np.ones(len(vectors), np.float32)
        cosines = normalize(vectors) @ normalize(expert_vectors[self.rows]).T
        return np.where(cosines.max(axis=1) > _SAME_COSINE, self.gains[cosines.argmax(axis=1)], 1)
