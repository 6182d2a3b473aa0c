"""Mixtures of probability experts, in both directions (Slaney 2002).

P(answer | query) = sum over clusters c of P(c | query) * P(answer | c)
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.features.discriminant import Discriminant
from earmark_core.features.front_end import FRONT_ENDS, Features
from earmark_core.models.mixture import Mixtures
from earmark_core.models.word_models import Bag, WordModels
from earmark_core.recipes import Recipe

_WINDOWS_AT_ONCE = 256  # bounds the memory of a long track


@dataclass(frozen=True)
class Clusters:
    """Overlapping clusters of tracks, each with a model of its sound and a model of its text."""

    priors: Floats
    sounds: Mixtures
    words: WordModels

    def log_posteriors(self, heard: Features, *, sharpness: float) -> Floats:
        """log P(cluster | window) as (windows, clusters), from projected frames.

        Likelihoods summed over frames would make it one-hot, so a window counts as `sharpness`
        frames of its mean likelihood.
        """
        joint = sharpness * self.sounds.score(heard.frames, heard.edges) + np.log(self.priors)
        joint -= joint.max(axis=1, keepdims=True)
        return joint - np.log(np.exp(joint).sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Experts:
    discriminant: Discriminant
    acoustic: Clusters  # of tracks that sound alike: audio to words
    textual: Clusters  # of tracks that are described alike: words to audio

    def describe(self, track: Features, recipe: Recipe) -> Floats:
        """Audio to words: each word's share of the text that the track's sound predicts."""
        weights = np.zeros(len(self.acoustic.priors))
        for heard in self._hear(track, recipe):
            posteriors = self.acoustic.log_posteriors(heard, sharpness=recipe.sharpness)
            weights += np.diff(heard.edges) @ np.exp(posteriors)
        return self.acoustic.words.mix(weights / weights.sum())

    def place(self, windows: Features, recipe: Recipe) -> Floats:
        """log P(text cluster | window) as (clusters, windows): all that a search needs to know."""
        return np.hstack(
            [
                self.textual.log_posteriors(heard, sharpness=recipe.sharpness)
                .T.clip(min=np.finfo(np.float16).min)
                .astype(np.float16)
                for heard in self._hear(windows, recipe)
            ]
        )

    def _hear(self, features: Features, recipe: Recipe) -> Iterator[Features]:
        expand = FRONT_ENDS[recipe.front_end].expand
        for first in range(0, len(features), _WINDOWS_AT_ONCE):
            some = features.cut(first, first + _WINDOWS_AT_ONCE)
            frames = [self.discriminant.project(expand(window)) for window in some]
            yield Features(np.concatenate(frames), some.edges, some.spans)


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
