"""The default recipe's experts: a gate, trained on the descriptions, weighs the acoustic clusters.

The gate is kernel ridge regression from a window's vector to words, on landmarks. It also picks
the few clusters whose mixtures are worth scoring, and their words are blended into its own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.features.discriminant import Discriminant
from earmark_core.features.front_end import FRONT_ENDS, Features
from earmark_core.models.embedding import unit
from earmark_core.models.mixture import Mixtures
from earmark_core.recipes import Recipe

MEANING_DIMS = 32
KEPT_WORDS = 64  # of each window, and of each cluster
_REACH = 1.5  # the kernel falls to 1/e as the cosine falls by 1 / _REACH
_PICKINESS = 10.0  # how sharply the gate prefers the nearest of the picked clusters


def kernel(vectors: Floats, landmarks: Floats) -> Floats:
    return np.exp(_REACH * (vectors @ landmarks.T - 1))


@dataclass(frozen=True)
class Panel:
    """The acoustic clusters as experts."""

    centres: Floats  # (clusters, dims) unit vectors
    sounds: Mixtures
    words: Integers  # (clusters, KEPT_WORDS): each one's commonest
    shares: Floats  # the share of its tracks that have each of those words

    def opinions(
        self, nearness: Floats, heard: list[Floats], recipe: Recipe, *, words: int
    ) -> Floats:
        """(windows, words), given each window's cosine to each centre and its projected frames."""
        count = min(recipe.picked, nearness.shape[1])
        picks = np.sort(np.argpartition(-nearness, count - 1, axis=1)[:, :count], axis=1)
        near = np.take_along_axis(nearness, picks, axis=1)
        fits = [self.sounds.score_one(x, which) for x, which in zip(heard, picks, strict=True)]
        joint = _PICKINESS * near + recipe.sharpness * np.array(fits)
        posteriors = np.exp(joint - joint.max(axis=1, keepdims=True))
        # A cluster that is the nearest, but not near, has little to say.
        posteriors *= np.exp(_REACH * (near - 1)) / posteriors.sum(axis=1, keepdims=True)
        cells = self.words[picks] + words * np.arange(len(picks))[:, None, None]
        votes = self.shares[picks] * posteriors[..., None]
        sums = np.bincount(cells.ravel(), votes.ravel(), len(picks) * words)
        return np.asarray(sums, np.float64).reshape(-1, words)


@dataclass(frozen=True)
class Gate:
    landmarks: Floats  # (landmarks, dims)
    weights: Floats  # (landmarks, words)
    centres: Floats  # (words, dims): the gate's linear part, as unit vectors
    commonness: Floats  # (words,): the share of described tracks that have each
    meanings: Floats  # (words, MEANING_DIMS): the main ways in which descriptions differ
    telling: Integers  # the words that can be tags
    calibration: Floats  # a weight for each of `clues`


@dataclass(frozen=True)
class GatedExperts:
    discriminant: Discriminant
    panel: Panel
    gate: Gate

    def raw_scores(self, windows: Features, vectors: Floats, recipe: Recipe) -> Floats:
        """(windows, words), near 1 for a word that fits. It works in the precision of `vectors`."""
        expand, gate = FRONT_ENDS[recipe.front_end].expand, self.gate
        weights = gate.weights if vectors.dtype == np.float32 else self._exact_weights
        heard = [self.discriminant.project(expand(window)) for window in windows]
        nearness = vectors @ self.panel.centres.T
        opinions = self.panel.opinions(nearness, heard, recipe, words=weights.shape[1])
        return blend(kernel(vectors, gate.landmarks) @ weights, opinions, recipe)

    def logits(self, raw: Floats, words: Integers | None = None) -> Floats:
        """The log odds that each word, or each of a window's `words`, would be in a description."""
        found = clues(raw, self.gate, words)
        return np.tensordot(self.gate.calibration.astype(raw.dtype), found, 1)

    def meanings(self, raw: Floats) -> Floats:
        """Vectors that are near for windows that would be described alike."""
        return unit(np.maximum(raw, 0) ** 2 @ self.gate.meanings)

    @cached_property
    def _exact_weights(self) -> Floats:
        return self.gate.weights.astype(np.float64)


def blend(gate: Floats, opinions: Floats, recipe: Recipe) -> Floats:
    return (1 - recipe.expert_share) * gate + recipe.expert_share * opinions.astype(gate.dtype)


def best_words(raw: Floats, commonness: Floats) -> Integers:
    """Each window's KEPT_WORDS. Rare words get a start, or a search for one would find nothing."""
    count = min(KEPT_WORDS, raw.shape[1])
    return np.sort(np.argpartition(-raw / commonness**0.25, count - 1, axis=1)[:, :count], axis=1)


def clues(raw: Floats, gate: Gate, words: Integers | None) -> list[Floats]:
    """What the odds of a word are judged from. All but the last two must raise them."""
    best, commonness = raw[:, gate.telling].max(axis=1, keepdims=True), gate.commonness
    if words is not None:
        raw, commonness = np.take_along_axis(raw, words, axis=1), commonness[words]
    ones = np.ones_like(raw)
    return [raw, np.arcsinh(raw / 0.03), np.minimum(raw - best, 0), ones * np.log(commonness), ones]


def chances(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(logits, -60, 60)))
