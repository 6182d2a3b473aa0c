"""Teach a fitted mixture a few more examples, without fitting its experts again.

One more expert learns the *residuals*: what the mixture gets wrong on the new rows. Its other rows
are *anchors*, old rows whose residual is zero. With one old expert and all its rows as anchors, the
sum is exactly the fit on all the rows. Only the words that the new examples mention are changed.
"""

from dataclasses import replace

import numpy as np

from earmark_core.arrays import Floats, Integers, Mask, dequantize, evenly_spaced, normalize
from earmark_core.classifier.experts import ALPHA, regularized_kernel
from earmark_core.classifier.mixture import Expert, KernelMixture, MixtureParameters, Residual
from earmark_core.classifier.training import TrainingSet
from earmark_core.classifier.unlabelled import LeaveOneOut
from earmark_core.store.objects import ObjectCache, Ref, save_array
from earmark_core.text.vocabulary import Vocabulary

_NEAR_ANCHORS, _SPREAD_ANCHORS = 1024, 1024  # rows


def add_examples(
    objects: ObjectCache, base: Ref[MixtureParameters], added: TrainingSet, vocabulary: Vocabulary
) -> MixtureParameters:
    """`added` numbers its words by `vocabulary`, which begins with the base's words."""
    mixture = KernelMixture(objects, base)
    old, vectors = mixture.parameters, dequantize(added.vectors)
    n_new_words = len(vocabulary) - len(old.vocabulary)
    words = np.unique([w for bag in (*added.present, *added.absent_only.values()) for w in bag])

    predicted = np.pad(mixture.decision_function(vectors), ((0, 0), (0, n_new_words)))
    residuals = ((added.targets() - predicted) * added.is_known())[:, words]
    anchors, anchor_weight, is_unlabelled = _anchors(objects, old.experts, vectors)
    rows = np.vstack([vectors, anchors])
    sample_weight = np.append(added.sample_weight, anchor_weight)
    inverse = np.linalg.inv(regularized_kernel(rows, sample_weight))
    dual_coef = inverse[:, : len(vectors)] @ residuals
    unlabelled = len(vectors) + np.flatnonzero(is_unlabelled)

    directions = np.pad(old.word_directions, ((0, n_new_words), (0, 0)))
    is_new = words >= len(old.vocabulary)
    directions[words[is_new]] = normalize(dual_coef[:, is_new].T @ rows)
    expert = Expert(
        vectors=save_array(objects.store, rows),
        dual_coef=save_array(objects.store, dual_coef.astype(np.float32)),
        sample_weight=sample_weight,
        words=words,
        leave_one_out=LeaveOneOut.of(unlabelled, inverse, ALPHA / sample_weight),
    )
    return replace(
        old,
        vocabulary=vocabulary,
        residual=Residual(expert, base),
        calibration=old.calibration.with_more_words(n_new_words),
        word_directions=directions,
        lsa_components=np.pad(old.lsa_components, ((0, n_new_words), (0, 0))),
    )


def _anchors(
    objects: ObjectCache, experts: list[Expert], vectors: Floats
) -> tuple[Floats, Floats, Mask]:
    """The old rows nearest to `vectors`, and a spread of others; weights; which are unlabelled."""
    rows = np.vstack([objects.array(expert.vectors) for expert in experts])
    weights = np.concatenate([expert.sample_weight for expert in experts])
    is_unlabelled = np.concatenate(
        [np.isin(range(len(own.sample_weight)), own.leave_one_out.rows) for own in experts]
    )
    distinct = np.unique(rows, axis=0, return_index=True)[1]  # Experts overlap.
    spread = evenly_spaced(len(distinct), _SPREAD_ANCHORS)
    chosen = distinct[np.union1d(_nearest(rows[distinct], vectors), spread)]
    return rows[chosen], weights[chosen], is_unlabelled[chosen]


def _nearest(rows: Floats, vectors: Floats) -> Integers:
    """Every vector's nearest row, then every vector's second nearest, and so on."""
    by_rank = np.argsort(-(vectors @ rows.T), axis=1, kind="stable")[:, :_NEAR_ANCHORS].T
    return np.array(list(dict.fromkeys(by_rank.ravel().tolist()))[:_NEAR_ANCHORS])
