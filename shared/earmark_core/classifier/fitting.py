"""Combine fitted experts into a mixture, and calibrate it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from earmark_core.arrays import Array, Floats, dequantize, edges_of, normalize
from earmark_core.classifier import calibration
from earmark_core.classifier.calibration import Calibration
from earmark_core.classifier.experts import HeldOut, fit_expert
from earmark_core.classifier.mixture import Expert, MixtureParameters
from earmark_core.classifier.training import OverlappingClusters, Source, TrainingSet
from earmark_core.classifier.unlabelled import LeaveOneOut
from earmark_core.store import Store
from earmark_core.store.objects import Ref, save_array
from earmark_core.text.vocabulary import (
    Bag,
    Vocabulary,
    document_frequencies,
    generic_words,
    taggable_words,
)

N_HELD_OUT = 1024  # groups to calibrate on, over all the experts
N_SEMANTIC_DIMS = 32
_NO_SCORE = 1e-6

# What users are taken to tag, set by cross-validation. For each held-out sound, there are so many
# invented ones, and so many like the archive's unlabelled windows.
_INVENTED_SHARE, _UNLABELLED_SHARE = 0.1, 0.12
# The odds that a sound is of an unseen class are even at so many different words for each use of a
# word, or at so many words that are used only once. It takes many uses to trust the second count.
_EVEN_AT_WORDS, _EVEN_AT_SINGLETONS, _PSEUDO_USES = 0.24, 0.012, 1000
_MAX_UNSEEN_SHARE = 0.93


@dataclass(frozen=True)
class FittedExpert:
    """Its words are those of its own training set."""

    vectors: Ref[Array]
    dual_coef: Ref[Array]
    linear_coef: Floats  # (n_words, n_dims): the scores with the kernel taken to first order
    held_out: HeldOut
    leave_one_out: LeaveOneOut


def fit_and_save_expert(store: Store, data: TrainingSet, *, n_experts: int) -> FittedExpert:
    fit = fit_expert(data, n_held_out=max(8, N_HELD_OUT // n_experts))
    vectors = dequantize(data.vectors)
    return FittedExpert(
        vectors=save_array(store, vectors),
        dual_coef=save_array(store, fit.dual_coef),
        linear_coef=fit.dual_coef.T @ vectors,
        held_out=fit.held_out,
        leave_one_out=fit.leave_one_out,
    )


def combine_experts(
    data: TrainingSet,
    vocabulary: Vocabulary,
    clusters: OverlappingClusters,
    fitted: Sequence[FittedExpert],
    signatures: Ref[list[str]],
) -> MixtureParameters:
    """`data` is the whole training set. Expert i was fitted on its subset of `clusters.rows[i]`."""
    experts, scores, tested = [], [], []
    directions = np.zeros((data.n_words, data.vectors.shape[1]), np.float32)
    for rows, is_core, own in zip(clusters.rows, clusters.is_core, fitted, strict=True):
        words = np.array(data.subset(rows, is_core)[1], np.int32)
        weights = data.sample_weight[rows]
        experts.append(Expert(own.vectors, own.dual_coef, weights, words, own.leave_one_out))
        directions[words] += own.linear_coef
        scores.append(np.zeros((len(own.held_out.rows), data.n_words), np.float32))
        scores[-1][:, words] = own.held_out.scores
        tested.append(rows[own.held_out.rows])

    is_unseen = np.concatenate([own.held_out.is_unseen for own in fitted])
    calibrated = _calibrate(data, HeldOut(np.concatenate(tested), np.vstack(scores), is_unseen))
    bags = [bag for bag in data.present if bag]
    return MixtureParameters(
        vocabulary=vocabulary,
        centres=clusters.centres,
        experts=experts,
        signatures=signatures,
        calibration=calibrated,
        word_directions=normalize(directions),
        lsa_components=_lsa_components(bags, data.n_words),
        generic_words=[vocabulary.words[n] for n in generic_words(bags, calibrated.frequencies)],
    )


def _calibrate(data: TrainingSet, held_out: HeldOut) -> Calibration:
    scores, is_seen = held_out.scores, ~held_out.is_unseen
    targets = np.zeros_like(scores)
    for row, example in enumerate(data.example_of_row[held_out.rows]):
        targets[row, data.present[example]] = 1
    bags = [bag for bag in data.present if bag]
    frequencies = document_frequencies(bags, data.n_words).astype(np.float32)
    words = taggable_words(frequencies)
    taggable = calibration.predictable_words(words, scores[is_seen], targets[is_seen])

    # A word whose examples were all left out scores zero. That model would not have had the word.
    targets[np.abs(scores) < _NO_SCORE] = 0
    n_informative = targets[is_seen].any(axis=1).sum()
    sources, unseen_share = data.sources[held_out.rows], _unseen_share(bags)
    sample_weight = np.zeros(len(scores))
    for is_of_sort, share in (
        (is_seen, 1 - unseen_share),
        (~is_seen & (sources < Source.INVENTED), unseen_share),
        (sources == Source.INVENTED, _INVENTED_SHARE),
        (sources == Source.UNLABELLED, _UNLABELLED_SHARE),
    ):
        sample_weight[is_of_sort] = share * n_informative / max(is_of_sort.sum(), 1)
    prior = Calibration(frequencies, taggable, calibration.PRIOR_COEF)
    return calibration.fit_calibration(prior, scores, targets, sample_weight)


def _unseen_share(bags: list[Bag]) -> float:
    """Rare words foretell new ones (after Good and Turing)."""
    uses = np.unique(list(chain.from_iterable(bags)), return_counts=True)[1]
    by_words = min(len(uses) / uses.sum() / _EVEN_AT_WORDS, 1)
    by_singletons = (uses == 1).sum() / (uses.sum() + _PSEUDO_USES) / _EVEN_AT_SINGLETONS
    odds = float(max(by_words, by_singletons) ** 3)
    return min(odds / (1 + odds), _MAX_UNSEEN_SHARE)


def _lsa_components(bags: list[Bag], n_words: int) -> Floats:
    """(n_words, N_SEMANTIC_DIMS): latent semantic analysis of the examples' words, by TF-IDF."""
    from scipy.sparse import csr_array  # slow to import
    from sklearn.preprocessing import normalize as normalize_rows
    from sklearn.utils.extmath import randomized_svd

    distinct = [sorted(set(bag)) for bag in bags]
    words = np.fromiter(chain.from_iterable(distinct), np.int32)
    idf = np.log1p(1 / document_frequencies(bags, n_words))
    texts = csr_array((idf[words], words, edges_of([len(bag) for bag in distinct])))
    axes = randomized_svd(normalize_rows(texts), N_SEMANTIC_DIMS, random_state=0)[2]
    components = np.zeros((n_words, N_SEMANTIC_DIMS), np.float32)
    components[:, : len(axes)] = axes.T * idf[:, None]
    return components
