"""Packs: the features of many tracks under one key."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from earmark_core.features.front_end import Features
from earmark_core.storage.formats import keep, read_npz, to_npz
from earmark_core.storage.store import Store


class Packed(NamedTuple):
    """Where a track's features are: windows first:stop of a pack."""

    pack: str
    first: int
    stop: int
    seconds: float  # the whole track, silence included

    @property
    def windows(self) -> int:
        return self.stop - self.first


def pack(store: Store, tracks: Sequence[tuple[Features, float]]) -> list[Packed]:
    if not tracks:
        return []
    key = keep(store, "packs", to_npz(Features.join([features for features, _ in tracks])))
    places, first = [], 0
    for features, seconds in tracks:
        places.append(Packed(key, first, first + len(features), seconds))
        first += len(features)
    return places


def unpack(store: Store, tracks: Sequence[Packed]) -> Iterator[Features]:
    """Each track's features, in the order given."""
    for key, neighbours in groupby(tracks, key=lambda track: track.pack):
        features = read_npz(store, key, Features)
        yield from (features.cut(track.first, track.stop) for track in neighbours)
