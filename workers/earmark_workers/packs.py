"""Packs: the features of many tracks under one key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from earmark_core.features.front_end import Features
from earmark_core.features.listening import Marks
from earmark_core.storage.formats import keep, read_npz, to_npz
from earmark_core.storage.store import Store


class Packed(NamedTuple):
    """Windows first:stop of a pack."""

    pack: str
    first: int
    stop: int
    marks: int = -1  # the row of the marks of window `first`, if it has any

    @property
    def windows(self) -> int:
        return self.stop - self.first


@dataclass(frozen=True)
class Pack:
    features: Features
    marks: Marks


def pack(store: Store, pieces: Sequence[tuple[Features, Marks]]) -> list[Packed]:
    if not pieces:
        return []
    every, marks = zip(*pieces, strict=True)
    joined = Marks(np.vstack([m.twins for m in marks]), np.vstack([m.prints for m in marks]))
    key = keep(store, "packs", to_npz(Pack(Features.join(every), joined)))
    places, first = [], 0
    for row, features in enumerate(every):
        places.append(Packed(key, first, first + len(features), row))
        first += len(features)
    return places


def unpack(store: Store, runs: Sequence[Packed]) -> Features:
    return Features.join([_open(store, r.pack).features.cut(r.first, r.stop) for r in runs])


def marks_of(store: Store, run: Packed) -> Marks:
    marks = _open(store, run.pack).marks
    return Marks(marks.twins[run.marks].copy(), marks.prints[run.marks].copy())


@lru_cache(maxsize=3)
def _open(store: Store, key: str) -> Pack:
    return read_npz(store, key, Pack)
