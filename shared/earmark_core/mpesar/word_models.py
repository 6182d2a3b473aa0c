"""Unigram multinomials over stems, one for each cluster."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.text.vocabulary import Bag


def smooth(shares: Floats, vocabulary_size: int) -> Floats:
    """Add 1/Nw to every word's probability, and renormalise."""
    return (shares + 1 / vocabulary_size) / 2


@dataclass(frozen=True)
class WordModels:
    """Sparse and unsmoothed: word words[i] is shares[i] of the text of cluster clusters[i]."""

    clusters: Integers
    words: Integers
    shares: Floats

    @classmethod
    def of(cls, members: Sequence[Sequence[int]], bags: Sequence[Bag]) -> Self:
        """Each cluster's model, from the text of the tracks that are its members."""
        counts = [Counter(chain.from_iterable(bags[n] for n in tracks)) for tracks in members]
        clusters = np.repeat(np.arange(len(counts), dtype=np.int32), [len(c) for c in counts])
        words = np.fromiter(chain.from_iterable(counts), np.int32)
        uses = np.fromiter(chain.from_iterable(c.values() for c in counts), np.float64)
        return cls(clusters, words, uses / np.bincount(clusters, uses)[clusters])

    @property
    def vocabulary_size(self) -> int:
        # Every track is in some cluster, so every word of the vocabulary is in some model.
        return int(self.words.max()) + 1

    def mix(self, weights: Floats) -> Floats:
        """The mean of the clusters' models under `weights`: each word's share, unsmoothed."""
        return np.bincount(self.words, weights[self.clusters] * self.shares).astype(np.float64)

    def gains(self, bag: Bag) -> tuple[Integers, Floats]:
        """The clusters that hold a word of the bag, and how much better each explains it.

        That is log P(bag | cluster), less the value that smoothing alone gives all the others.
        """
        size = self.vocabulary_size
        entries = np.flatnonzero(np.isin(self.words, bag))
        uses = np.bincount(bag, minlength=size)[self.words[entries]]
        clusters, position = np.unique(self.clusters[entries], return_inverse=True)
        gains = np.bincount(position, uses * np.log1p(self.shares[entries] * size))
        return clusters, gains.astype(np.float64)
