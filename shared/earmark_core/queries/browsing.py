"""See what an archive holds, by its acoustic clusters."""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.errors import NotFoundError
from earmark_core.queries.hits import Found, Hit, Wanted, best_hits
from earmark_core.storage.published import Model


@dataclass(frozen=True)
class Cluster:
    number: int
    words: list[str]
    tracks: int  # with any window in it, described or not
    example: Hit  # its most typical


def clusters(model: Model) -> list[Cluster]:
    """Largest first. They are learnt from described tracks, so without those there are none."""
    if not model.has_experts:
        return []
    found = []
    for number, words in enumerate(model["region_words"]):
        scores, windows = _fits(model, number)
        for hit in best_hits(model, scores, windows, Wanted(top=1)):
            names = [model.vocabulary.words[word] for word in words if word >= 0]
            found.append(Cluster(number, names, int((scores > -np.inf).sum()), hit))
    return sorted(found, key=lambda cluster: -cluster.tracks)


def browse(model: Model, *, number: int, wanted: Wanted) -> Found:
    """A cluster's tracks, the most typical first."""
    if not (model.has_experts and 0 <= number < len(model["region_words"])):
        raise NotFoundError(f"There is no cluster {number}. `earmark clusters` lists them.")
    return Found(best_hits(model, *_fits(model, number), wanted))


def _fits(model: Model, number: int) -> tuple[Floats, Floats]:
    windows = np.zeros(len(model["regions"]), np.float32)
    own = np.flatnonzero(model["regions"] == number)
    windows[own] = model["region_fits"][own].clip(1e-3, 1)
    scores = model.pooling.best(windows)
    return np.where(scores > 0, scores, -np.inf), windows
