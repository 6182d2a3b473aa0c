"""The scoring stage: tracks, described or not, under the experts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.jobs.driver import Driver
from earmark.stages.reading import Track
from earmark_core.arrays import Floats, Integers, edges_of
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_npz
from earmark_core.storage.store import Store
from earmark_workers import scoring
from earmark_workers.scoring import Described, Placed
from earmark_workers.units import Unit

Outputs = dict[str, list[int]]  # each unit's key, and the places of the tracks that it scored


@dataclass(frozen=True)
class Places:
    """`Experts.place` of some tracks' windows, still in the store."""

    store: Store
    outputs: Outputs
    edges: Integers  # track i has windows edges[i]:edges[i + 1]

    def __iter__(self) -> Iterator[tuple[Integers, Placed]]:
        """Each unit's output, with the numbers of its windows."""
        for key, tracks in self.outputs.items():
            windows = np.concatenate([np.arange(self.edges[n], self.edges[n + 1]) for n in tracks])
            yield windows, read_npz(self.store, key, Placed)


def window_edges(tracks: Sequence[Track]) -> Integers:
    return edges_of([track.packed.windows for track in tracks])


def place_tracks(driver: Driver, tracks: Sequence[Track], experts: str, recipe: Recipe) -> Places:
    outputs = _by_pack(driver, scoring.place, tracks, experts, recipe)
    return Places(driver.store, outputs, window_edges(tracks))


def describe_tracks(
    driver: Driver, tracks: Sequence[Track], experts: str, recipe: Recipe
) -> Floats:
    """(tracks, words) predicted shares, for tracks that are not silent."""
    outputs = _by_pack(driver, scoring.describe, tracks, experts, recipe)
    shares = np.vstack([read_npz(driver.store, key, Described).shares for key in outputs])
    return shares[np.argsort(np.concatenate(list(outputs.values())))]


def _by_pack(
    driver: Driver, kind: Callable[..., Unit], tracks: Sequence[Track], experts: str, recipe: Recipe
) -> Outputs:
    """One unit a pack, so that adding tracks leaves the other packs' units done."""
    packs = defaultdict(list)
    for number, track in enumerate(tracks):
        if track.packed.windows:
            packs[track.packed.pack].append(number)
    units = [
        kind(tracks=[tracks[n].packed for n in numbers], experts=experts, recipe=recipe)
        for numbers in packs.values()
    ]
    return dict(zip(driver.run("score", units), packs.values(), strict=True))
