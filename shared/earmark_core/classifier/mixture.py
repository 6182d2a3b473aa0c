"""The `default` recipe's classifier: a mixture of kernel experts over overlapping clusters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from earmark_core.arrays import Array, Floats, Integers, batches, dequantize, normalize, quantize
from earmark_core.classifier.calibration import Calibration, sigmoid
from earmark_core.classifier.experts import kernel
from earmark_core.classifier.unlabelled import LeaveOneOut
from earmark_core.classifier.word_lists import Postings, WordLists, mean_log_proba
from earmark_core.encoders.windows import Windows
from earmark_core.store.objects import ObjectCache, Ref
from earmark_core.text.vocabulary import Vocabulary, WordQuery

N_ACTIVE = 3  # experts that score a window
GATE_SHARPNESS = 10.0  # of the softmax over a window's cosines to those experts' centres
_BATCH = 1024  # windows
_MAX_ORDERED = 20_000  # windows of a shard, up to which a search orders even unlisted ones
_TIE_BREAK = 1e-3  # in log probability


@dataclass(frozen=True)
class Expert:
    vectors: Ref[Array]  # (n_rows, n_dims) float32
    dual_coef: Ref[Array]  # (n_rows, n_own_words) float32
    sample_weight: Floats  # (n_rows,)
    words: Integers  # (n_own_words,): their numbers in the mixture's vocabulary
    leave_one_out: LeaveOneOut


@dataclass(frozen=True)
class Residual:
    """What later examples add to every window's scores. See `residual`."""

    expert: Expert
    base: Ref[Any]  # the MixtureParameters without it


@dataclass(frozen=True)
class MixtureParameters:
    """What is stored. The experts' arrays are apart, since a search needs none of them."""

    vocabulary: Vocabulary
    centres: Floats  # (n_experts, n_dims)
    experts: list[Expert]
    signatures: Ref[list[str]]  # of the examples that the experts were fitted on
    calibration: Calibration
    word_directions: Floats  # (n_words, n_dims): the `linear_coef`s, summed, to break ties
    lsa_components: Floats  # (n_words, n_semantic_dims)
    generic_words: list[str]
    residual: Residual | None = None

    def objects(self) -> Iterator[Ref[Any]]:
        """All that it refers to."""
        yield self.signatures
        for expert in self.experts:
            yield from (expert.vectors, expert.dual_coef)
        if self.residual:
            expert = self.residual.expert
            yield from (expert.vectors, expert.dual_coef, self.residual.base)


class KernelMixture:
    """A `Classifier`. Its score cache is a `WordLists`, then another for a residual's words."""

    peak_weight = 0.85
    believed_from = 0.5

    def __init__(self, objects: ObjectCache, ref: Ref[Any]) -> None:
        self._objects = objects
        self.parameters = objects.record(ref, MixtureParameters)
        self.vocabulary = self.parameters.vocabulary
        self.taggable = self.parameters.calibration.taggable
        self.generic_words = frozenset(self.parameters.generic_words)
        self.n_semantic_dims = self.parameters.lsa_components.shape[1]

    def decision_function(self, vectors: Floats) -> Floats:
        """(n_windows, n_words) raw scores: near 1 for a word that fits, and else near 0."""
        vectors = vectors.astype(np.float32)
        scores = np.zeros((len(vectors), len(self.vocabulary)), np.float32)
        gates = gate(vectors, self.parameters.centres)
        for expert, weights in zip(self.parameters.experts, gates.T, strict=True):
            if len(rows := np.flatnonzero(weights)):
                own = self._predict(expert, vectors[rows])
                scores[np.ix_(rows, expert.words)] += weights[rows, None] * own
        if residual := self.parameters.residual:
            scores[:, residual.expert.words] += self._predict(residual.expert, vectors)
        return scores

    def predict_proba(self, windows: Windows, vectors: Floats) -> Floats:
        return sigmoid(self.parameters.calibration.logits(self.decision_function(vectors)))

    def semantic_vectors(self, vectors: Floats) -> Floats:
        return self._embed_scores(self.decision_function(vectors))

    def build_cache(self, vectors: Integers) -> WordLists:
        """From a shard's (n_windows, n_dims) int8 vectors, of which there is at least one.

        With a residual, it holds only what the base's cache lacks.
        """
        calibration, words, logits, semantic = self.parameters.calibration, [], [], []
        for rows in batches(len(vectors), _BATCH):
            scores = self.decision_function(dequantize(vectors[rows]))
            words.append(calibration.listed_words(scores).astype(np.int16))
            logits.append(calibration.logits(scores, words[-1]))
            semantic.append(quantize(self._embed_scores(scores)))
        n_words, residual = len(self.vocabulary), self.parameters.residual
        lists = WordLists.invert(np.vstack(words), np.vstack(logits), np.vstack(semantic), n_words)
        return lists.only(residual.expert.words) if residual else lists

    def search(self, cache: Sequence[Array], vectors: Integers, query: WordQuery) -> Floats:
        """The geometric mean of the words' probabilities."""
        residual = self.parameters.residual
        lists = WordLists.all_in(cache)

        def postings(word: int) -> Postings:
            is_changed = residual and word in residual.expert.words
            return lists[-1 if is_changed else 0].postings(word)

        log_proba = mean_log_proba([[*map(postings, words)] for words in query], len(vectors))
        if len(vectors) <= _MAX_ORDERED:
            # A word's list may be shorter than what is asked for. This breaks the ties after it.
            words = [word for alternatives in query for word in alternatives]
            direction = self.parameters.word_directions[words].mean(axis=0)
            log_proba += _TIE_BREAK * (dequantize(vectors) @ direction)
        return np.exp(np.minimum(log_proba, 0))

    def cached_semantic_vectors(self, cache: Sequence[Array]) -> Integers:
        return WordLists.all_in(cache)[0].semantic_vectors

    def _predict(self, expert: Expert, vectors: Floats) -> Floats:
        rows = self._objects.array(expert.vectors)
        scores = kernel(vectors, rows) @ self._objects.array(expert.dual_coef)
        return scores * expert.leave_one_out.gains_for(vectors, rows)[:, None]

    def _embed_scores(self, scores: Floats) -> Floats:
        """Predicted words as a text, in LSA's space. Squaring favours the confident ones."""
        return normalize(np.maximum(scores, 0) ** 2 @ self.parameters.lsa_components)


def gate(vectors: Floats, centres: Floats) -> Floats:
    """(n_windows, n_experts) weights that sum to 1, and are 0 but for the N_ACTIVE nearest."""
    cosines = vectors @ centres.T
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :N_ACTIVE]
    weights = np.exp(GATE_SHARPNESS * np.take_along_axis(cosines, nearest, axis=1))
    gates = np.zeros_like(cosines)
    np.put_along_axis(gates, nearest, weights / weights.sum(axis=1, keepdims=True), axis=1)
    return gates
