"""Score windows with either recipe's experts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from earmark_core.arrays import Floats
from earmark_core.features.front_end import Features
from earmark_core.models import gated
from earmark_core.models.background import Background
from earmark_core.models.embedding import to_bytes
from earmark_core.models.gated import GatedExperts
from earmark_core.models.mpesar import Experts
from earmark_core.models.word_index import Scored
from earmark_core.recipes import Recipe

AT_ONCE = 128  # windows: enough to share the reading of the gate's weights, and few enough to hold


def experts_type(recipe: Recipe) -> type[Experts] | type[GatedExperts]:
    return GatedExperts if recipe.gated else Experts


@dataclass(frozen=True)
class Scorer:
    background: Background
    experts: Experts | GatedExperts
    recipe: Recipe

    def word_scores(self, tracks: Iterable[Features]) -> Iterator[Floats]:
        """For each track, (windows, words) chances; in the paper's recipe, shares of the text."""
        waiting: list[Features] = []
        for track in tracks:
            waiting.append(track)
            if sum(map(len, waiting)) >= AT_ONCE:
                yield from self._word_scores(waiting)
                waiting = []
        yield from self._word_scores(waiting)

    def scored(self, windows: Features) -> Scored:
        """What is published of each window."""
        parts = [self._scored(run) for run in windows.runs(AT_ONCE)]
        return Scored(*(np.vstack([vars(p)[name] for p in parts]) for name in vars(parts[0])))

    def _word_scores(self, tracks: list[Features]) -> list[Floats]:
        if not any(map(len, tracks)):
            return [np.zeros((0, 0))] * len(tracks)
        experts, runs = self.experts, Features.join(tracks).runs(AT_ONCE)
        if isinstance(experts, Experts):
            scores = [experts.describe(run, self.recipe) for run in runs]
        else:
            scores = [
                gated.chances(experts.logits(self._raw(experts, r, np.float32))) for r in runs
            ]
        return np.split(np.vstack(scores), np.cumsum([*map(len, tracks)])[:-1])

    def _scored(self, windows: Features) -> Scored:
        experts = self.experts
        if isinstance(experts, Experts):
            return Scored.of_places(experts.place(windows, self.recipe))
        # In float32, a window's place in its batch would show in the last bit of what is stored.
        raw = self._raw(experts, windows, np.float64)
        words = gated.best_words(raw, experts.gate.commonness)
        odds = experts.logits(raw, words).astype(np.float16)
        return Scored(words.astype(np.int16), odds, to_bytes(experts.meanings(raw)))

    def _raw(self, experts: GatedExperts, windows: Features, precision: DTypeLike) -> Floats:
        vectors = self.background.embedding.vectors(windows.summaries).astype(precision)
        return experts.raw_scores(windows, vectors, self.recipe)


def pooled(peaks: Floats, means: Floats, recipe: Recipe) -> Floats:
    """A track's scores from its windows'. The peak keeps a short event from being averaged away."""
    return recipe.peak_share * peaks + (1 - recipe.peak_share) * means
