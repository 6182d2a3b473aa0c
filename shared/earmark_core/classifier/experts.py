"""One expert: kernel ridge regression from vectors to words.

With K the kernel between the rows and Y their targets, the dual coefficients are
(K + diag(ALPHA / sample_weight))^-1 Y, and a new vector x scores kernel(x, rows) @ those.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earmark_core.arrays import Floats, Integers, Mask, dequantize, evenly_spaced
from earmark_core.classifier.training import Source, TrainingSet
from earmark_core.classifier.unlabelled import LeaveOneOut, likely_positives

ALPHA = 0.05  # the ridge penalty
GAMMA = 1.5  # the kernel falls to 1/e as the cosine falls by 1 / GAMMA
_MAX_TAKES = 4  # examples that are left out together as takes of one sound
_MAX_TAKES_SHARE = 1 / 4  # of their class, so that enough of it stays to be known by
_MAX_CLASS_ROWS = 256  # of a class that is left out whole, at a cost that is cubic
_TESTED_PER_GROUP = 8  # examples


def kernel(vectors: Floats, others: Floats) -> Floats:
    """(n_vectors, n_others). For unit vectors it is the Gaussian (RBF) kernel."""
    exponents = vectors @ others.T
    exponents -= 1
    exponents *= GAMMA
    return np.exp(exponents, out=exponents)


def regularized_kernel(vectors: Floats, sample_weight: Floats) -> Floats:
    """(n_rows, n_rows) float64: the matrix that a fit inverts."""
    exact = vectors.astype(np.float64)
    system = kernel(exact, exact)
    system[np.diag_indices_from(system)] += ALPHA / sample_weight
    return system


@dataclass(frozen=True)
class HeldOut:
    """Raw scores for some rows, each from a fit that left out the row's whole group."""

    rows: Integers  # (n_tested,), in the expert's training set
    scores: Floats  # (n_tested, n_words)
    is_unseen: Mask  # (n_tested,): whether all examples with the row's words were left out


class Fit(NamedTuple):
    dual_coef: Floats  # (n_rows, n_words)
    held_out: HeldOut  # to calibrate on
    leave_one_out: LeaveOneOut


def fit_expert(data: TrainingSet, *, n_held_out: int) -> Fit:
    """`n_held_out` is the most groups to calibrate on."""
    from scipy.linalg import inv  # slow to import

    system = regularized_kernel(dequantize(data.vectors), data.sample_weight)
    inverse = inv(system, overwrite_a=True, assume_a="pos")
    dual_coef = inverse @ data.targets()

    unlabelled = np.flatnonzero(data.sources == Source.UNLABELLED)
    scores = -_residuals(dual_coef, inverse, unlabelled)  # since their targets are 0
    doubted = unlabelled[likely_positives(dequantize(data.vectors[unlabelled]), scores)]
    dual_coef = _without_rows(dual_coef, inverse, doubted)
    inverse = _without_rows(inverse, inverse, doubted)  # the Schur complement

    # Each word is fitted without the absent-only rows that say nothing of it.
    absent_only_rows = np.flatnonzero(np.isin(data.example_of_row, list(data.absent_only)))
    complete_coef = _without_rows(dual_coef, inverse, absent_only_rows)
    final_coef = complete_coef.astype(np.float32)
    denied = [data.absent_only[example] for example in data.example_of_row[absent_only_rows]]
    for word in {word for words in denied for word in words}:
        rows_not_denying = absent_only_rows[[word not in words for words in denied]]
        final_coef[:, word] = _without_rows(dual_coef[:, word], inverse, rows_not_denying)

    inverse = _without_rows(inverse, inverse, absent_only_rows)
    return Fit(
        dual_coef=final_coef,
        held_out=_held_out(data, inverse, complete_coef, n_held_out),
        leave_one_out=LeaveOneOut.of(unlabelled, inverse, ALPHA / data.sample_weight),
    )


def _residuals(dual_coef: Floats, inverse: Floats, rows: Integers) -> Floats:
    """Those rows' targets, less what a fit without them would predict. No refit is needed."""
    return np.linalg.solve(inverse[np.ix_(rows, rows)], dual_coef[rows])


def _without_rows(dual_coef: Floats, inverse: Floats, rows: Integers) -> Floats:
    """The dual coefficients of a fit without those rows, whose own become zero."""
    if not len(rows):
        return dual_coef
    return dual_coef - inverse[:, rows] @ _residuals(dual_coef, inverse, rows)


def _held_out(data: TrainingSet, inverse: Floats, dual_coef: Floats, n_groups: int) -> HeldOut:
    """Leave-group-out predictions, of two sorts.

    A class is the examples that have the same words. Left out whole, it stands for a sound that
    was never taught. Takes of one sound are left out together, since each would give the others
    away, and they stand for a new sound of a known class.
    """
    edges = np.searchsorted(data.example_of_row, np.arange(len(data.present) + 1))
    # An example's own rows come before its copies. It is tested on its middle one, and on a copy.
    n_copies = np.bincount(data.example_of_row, data.sources == Source.AUGMENTED).astype(int)
    middles = (edges[:-1] + edges[1:] - n_copies) // 2
    by_words = defaultdict(list)
    for example, words in enumerate(data.present):
        if words:
            by_words[frozenset(words)].append(example)
    classes = [np.array(examples) for examples in by_words.values()]
    takes = [group for own in classes for group in _takes(own, data.vectors[middles[own]])]
    classes = [own for own in classes if np.diff(edges)[own].sum() <= _MAX_CLASS_ROWS]

    targets = data.targets()
    rows, scores, is_unseen = [np.empty(0, np.int64)], [targets[:0]], list[bool]()
    n_classes = n_groups // _TESTED_PER_GROUP
    for groups, unseen, most in ((takes, False, n_groups), (classes, True, n_classes)):
        groups = [group for group in groups if data.is_core[middles[group]].any()]
        for chosen in evenly_spaced(len(groups), most):
            group = groups[chosen]
            left_out = np.flatnonzero(np.isin(data.example_of_row, group))
            examples = group[evenly_spaced(len(group), _TESTED_PER_GROUP)]
            tested = np.union1d(middles[examples], edges[examples[n_copies[examples] > 0] + 1] - 1)
            predicted = targets[left_out] - _residuals(dual_coef, inverse, left_out)
            rows.append(tested)
            scores.append(predicted[np.searchsorted(left_out, tested)].astype(np.float32))
            is_unseen += [unseen] * len(tested)

    # A row of no words is an example by itself. One that was dropped from the fit has no inverse.
    leverage = inverse.diagonal()
    wordless = np.flatnonzero((data.sources >= Source.INVENTED) & data.is_core & (leverage > 1e-6))
    wordless = wordless[evenly_spaced(len(wordless), n_groups // 2)]
    rows.append(wordless)
    scores.append((-dual_coef[wordless] / leverage[wordless, None]).astype(np.float32))
    is_unseen += [True] * len(wordless)
    return HeldOut(np.concatenate(rows), np.vstack(scores), np.array(is_unseen, bool))


def _takes(examples: Integers, vectors: Integers) -> list[Integers]:
    """Split one class into small groups of near neighbours, which are likely takes of one sound."""
    size = max(1, min(_MAX_TAKES, int(_MAX_TAKES_SHARE * len(examples))))
    points, left, groups = dequantize(vectors), np.arange(len(examples)), []
    while len(left):
        nearest_first = np.argsort(-(points[left] @ points[left[0]]), kind="stable")
        groups.append(examples[np.sort(left[nearest_first[:size]])])
        left = np.sort(left[nearest_first[size:]])
    return groups
