"""Mixtures of probability experts, in both directions (Slaney 2002).

P(answer | query) = sum over clusters c of P(c | query) * P(answer | c)
"""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.features.discriminant import Discriminant
from earmark_core.features.front_end import FRONT_ENDS, Features
from earmark_core.models.mixture import Mixtures
from earmark_core.models.word_models import Bag, WordModels
from earmark_core.recipes import Recipe


@dataclass(frozen=True)
class Clusters:
    """Overlapping clusters of tracks, each with a model of its sound and a model of its text."""

    priors: Floats
    sounds: Mixtures
    words: WordModels

    def log_posteriors(self, fits: Floats, sharpness: float) -> Floats:
        """log P(cluster | window) as (windows, clusters), from the scores of `sounds`.

        Likelihoods summed over frames would make it one-hot, so a window counts as `sharpness`
        frames of its mean likelihood.
        """
        joint = sharpness * fits + np.log(self.priors)
        joint -= joint.max(axis=1, keepdims=True)
        return joint - np.log(np.exp(joint).sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Experts:
    discriminant: Discriminant
    acoustic: Clusters  # of tracks that sound alike: audio to words
    textual: Clusters  # of tracks that are described alike: words to audio

    def describe(self, windows: Features, recipe: Recipe) -> Floats:
        """Audio to words: (windows, words) shares of the text that each window's sound predicts."""
        fits = self.acoustic.sounds.score(self._hear(windows, recipe), windows.edges)
        posteriors = self.acoustic.log_posteriors(fits, recipe.sharpness)
        return np.array([self.acoustic.words.mix(weights) for weights in np.exp(posteriors)])

    def place(self, windows: Features, recipe: Recipe) -> Floats:
        """log P(text cluster | window) as (windows, clusters): all that a search needs to know."""
        fits = self.textual.sounds.score(self._hear(windows, recipe), windows.edges)
        return self.place_fits(fits, recipe)

    def place_fits(self, fits: Floats, recipe: Recipe) -> Floats:
        posteriors = self.textual.log_posteriors(fits, recipe.sharpness)
        return posteriors.clip(min=np.finfo(np.float16).min).astype(np.float16)

    def _hear(self, windows: Features, recipe: Recipe) -> Floats:
        expand = FRONT_ENDS[recipe.front_end].expand
        return np.concatenate([self.discriminant.project(expand(window)) for window in windows])


def find(bag: Bag, words: WordModels, places: Floats) -> Floats:
    """Words to audio: a score from 0 to 1 for each window, in the order of P(a | q) / P(a).

    By Bayes' rule that ratio is proportional to the sum of P(q | c) * P(c | a). Smoothing gives
    every cluster without a word of the query the same P(q | c). Taking that away leaves the order
    as it is, and only the other clusters' rows of `places` to read. A window scores 1 if all its
    posterior is on the clusters that fit the words best.
    """
    scores = np.zeros(places.shape[1])
    if bag:
        clusters, gains = words.gains(bag)
        fits = np.exp(gains - gains.max()) * np.expm1(-gains) / np.expm1(-gains.max())
        for cluster, fit in zip(clusters, fits, strict=True):
            scores += fit * np.exp(places[cluster], dtype=np.float64)
    return scores.clip(max=1)
