"""The `default` recipe's score cache: an inverted index from words to a shard's windows."""

from typing import NamedTuple

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of
from earmark_core.classifier.calibration import sigmoid
from earmark_core.text.vocabulary import WordQuery

UNLISTED = 1e-6  # the probability of a word that is not among a window's listed words


class WordLists(NamedTuple):
    edges: Integers  # word i has the postings edges[i]:edges[i + 1]
    windows: Integers  # (n_postings,), ascending within a word
    logits: Floats  # (n_postings,) float16
    semantic_vectors: Integers  # (n_windows, n_dims) int8, for `similar`

    @classmethod
    def invert(
        cls, words: Integers, logits: Floats, semantic_vectors: Integers, n_words: int
    ) -> "WordLists":
        """words, logits: (n_windows, n_listed)."""
        order = np.argsort(words.ravel(), kind="stable")
        return cls(
            edges=edges_of(np.bincount(words.ravel(), minlength=n_words)),
            windows=(order // words.shape[1]).astype(np.int32),
            logits=logits.astype(np.float16).ravel()[order],
            semantic_vectors=semantic_vectors,
        )

    def mean_log_proba(self, query: WordQuery) -> Floats:
        """(n_windows,): the mean over the query's words, each by the best of its alternatives."""
        total = np.zeros(len(self.semantic_vectors), np.float32)
        for alternatives in query:
            best = np.zeros_like(total)
            for word in alternatives:
                postings = slice(*self.edges[word : word + 2])
                gains = _LOG_GAINS.take(self.logits[postings].view(np.uint16))
                np.maximum.at(best, self.windows[postings], gains)
            total += best
        return total / np.float32(len(query)) + np.float32(np.log(UNLISTED))


def _log_gains() -> Floats:
    """For every float16 logit, by its bits: how far its log probability exceeds log(UNLISTED)."""
    logits = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.where(np.isfinite(logits), logits, 0).astype(np.float32)
    return np.log1p(sigmoid(finite) * (1 / UNLISTED - 1))


_LOG_GAINS = _log_gains()
