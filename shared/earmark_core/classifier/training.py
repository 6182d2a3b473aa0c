"""Labelled vectors, and their division among the experts."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np

from earmark_core.arrays import Floats, Integers, Mask, dequantize, normalize
from earmark_core.text.vocabulary import Bag

MAX_SINGLE_EXPERT = 4096  # rows that one exact fit takes. Its cost is cubic.
EXPERT_SIZE = 2048  # rows of each expert, where there are several
COVERAGE = 4  # experts that hold a row, on average
_MIN_PERIPHERAL_USES = 2  # of a word that no core row has, for an expert to learn it


@dataclass(frozen=True)
class TrainingSet:
    """An example is a track or a part of one, with its words. A row is one of its windows.

    An example with words present is a negative for all other words, since a description names
    what is heard. One with only words absent says nothing of the others. One with neither is
    background: a negative for every word.
    """

    vectors: Integers  # (n_rows, n_dims) int8
    example_of_row: Integers  # (n_rows,), ascending
    sample_weight: Floats  # (n_rows,)
    is_core: Mask  # (n_rows,): whether this set's expert is the nearest one to the row
    present: list[Bag]  # for each example
    absent: list[Bag]
    n_words: int

    def targets(self) -> Floats:
        """(n_rows, n_words): 1 where a word is present, and else 0."""
        by_example = np.zeros((len(self.present), self.n_words), np.float32)
        for example, words in enumerate(self.present):
            by_example[example, words] = 1
        return by_example[self.example_of_row]

    def subset(self, rows: Integers, is_core: Mask) -> tuple["TrainingSet", list[int]]:
        """One expert's rows, and this set's number for each of the subset's words.

        Words are numbered afresh, so that a label on another row leaves the subset as it is.
        """
        examples, example_of_row = np.unique(self.example_of_row[rows], return_inverse=True)
        uses = Counter(chain.from_iterable(self.present[example] for example in examples))
        core = {word for n in self.example_of_row[rows[is_core]] for word in self.present[n]}
        words = [word for word in uses if word in core or uses[word] >= _MIN_PERIPHERAL_USES]
        numbers = {word: number for number, word in enumerate(words)}

        def renumber(bags: list[Bag]) -> list[Bag]:
            return [[numbers[word] for word in bags[n] if word in numbers] for n in examples]

        subset = TrainingSet(
            vectors=self.vectors[rows],
            example_of_row=example_of_row,
            sample_weight=self.sample_weight[rows],
            is_core=is_core,
            present=renumber(self.present),
            absent=renumber(self.absent),
            n_words=len(words),
        )
        return subset, words


@dataclass(frozen=True)
class Cover:
    """Overlapping clusters of the rows of a training set."""

    centres: Floats  # (n_experts, n_dims) unit vectors
    rows: Integers  # (n_experts, size), each ascending
    is_core: Mask  # (n_experts, size)


def cover_rows(vectors: Integers, *, max_single: int, size: int) -> Cover:
    """One cluster of all the rows if there are few. Else k-means centres, each with `size` rows."""
    points = dequantize(vectors)
    if len(points) <= max_single:
        everything = np.arange(len(points))[None]
        return Cover(points.mean(axis=0)[None], everything, np.ones(everything.shape, bool))

    from sklearn.cluster import KMeans  # slow to import

    n_experts = min(-(-COVERAGE * len(points) // size), len(np.unique(vectors, axis=0)))
    centres = normalize(KMeans(n_experts, max_iter=20, random_state=0).fit(points).cluster_centers_)
    cosines = centres @ points.T
    # A row is judged against its own nearest centre, so that even an outlier has an expert.
    margins = cosines - cosines.max(axis=0)
    rows = np.sort(np.argsort(-margins, axis=1, kind="stable")[:, :size], axis=1)
    return Cover(centres, rows, np.take_along_axis(margins, rows, axis=1) == 0)
