"""Units that score packed tracks with the experts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.features.front_end import Features
from earmark_core.models.mpesar import Experts
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_npz, to_npz
from earmark_core.storage.store import Store
from earmark_workers.packs import Packed, unpack
from earmark_workers.units import unit


@dataclass(frozen=True)
class Placed:
    places: Floats  # (text clusters, windows)
    spans: Floats  # (windows, 2)


@dataclass(frozen=True)
class Described:
    shares: Floats  # (tracks, words)


@unit(version=1)
def place(store: Store, *, tracks: list[Packed], experts: str, recipe: Recipe) -> bytes:
    windows = Features.join(list(unpack(store, tracks)))
    return to_npz(Placed(_experts(store, experts).place(windows, recipe), windows.spans))


@unit(version=1)
def describe(store: Store, *, tracks: list[Packed], experts: str, recipe: Recipe) -> bytes:
    shares = [_experts(store, experts).describe(track, recipe) for track in unpack(store, tracks)]
    return to_npz(Described(np.array(shares)))


@lru_cache(maxsize=2)
def _experts(store: Store, key: str) -> Experts:
    return read_npz(store, key, Experts)
