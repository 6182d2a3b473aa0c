"""Packs: the encoded windows of many tracks, under one key."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from earmark_core.arrays import Array, Floats, Integers, edges_of, split_at
from earmark_core.encoders.windows import Windows
from earmark_core.store import Store
from earmark_core.store.objects import Ref, load, save

_CACHE_BYTES = 96 << 20  # at least three of the largest packs


class WindowRun(NamedTuple):
    """The windows start:stop of a pack."""

    pack: str
    start: int
    stop: int

    @property
    def n_windows(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Piece:
    """A stretch of a file that is not silent. The last two fields are of its first window."""

    windows: Windows
    fingerprint: Integers
    augmented: Floats | None  # (n_features,)


@dataclass(frozen=True)
class Pack:
    windows: Windows
    fingerprints: Integers
    fingerprinted: list[int]  # the window that each fingerprint is of
    augmented: Floats  # (n_augmented, n_features)
    augmented_windows: list[int]

    def nbytes(self) -> int:
        arrays = self.windows.features, self.windows.frames, self.fingerprints, self.augmented
        return sum(array.nbytes for array in arrays)


def write_pack(store: Store, pieces: Sequence[Piece]) -> list[WindowRun]:
    if not pieces:
        return []
    edges = edges_of([len(piece.windows) for piece in pieces]).tolist()
    starts = dict(zip(edges, pieces, strict=False))
    augmented = {at: piece.augmented for at, piece in starts.items() if piece.augmented is not None}
    pack = Pack(
        windows=Windows.concatenate([piece.windows for piece in pieces]),
        fingerprints=np.array([piece.fingerprint for piece in pieces]),
        fingerprinted=list(starts),
        augmented=np.array(list(augmented.values()), np.float32),
        augmented_windows=list(augmented),
    )
    key = save(store, pack, "packs").key
    return [WindowRun(key, at, at + len(piece.windows)) for at, piece in starts.items()]


@cached(LRUCache(_CACHE_BYTES, getsizeof=Pack.nbytes), lock=Lock())
def read_pack(store: Store, key: str) -> Pack:
    return load(store, Ref(key), Pack)


def read_windows(store: Store, runs: Sequence[WindowRun]) -> Windows:
    return Windows.concatenate([read_pack(store, r.pack).windows[r.start : r.stop] for r in runs])


def map_windows(
    store: Store, runs: Sequence[WindowRun], function: Callable[[Windows], Array]
) -> Array:
    """A row of `function` for each window of the runs, in order. Each pack is read once."""
    by_pack = defaultdict(list)
    for run in runs:
        by_pack[run.pack].append(run)
    results: dict[WindowRun, Array] = {}
    for own in by_pack.values():
        rows = function(read_windows(store, own))
        results.update(zip(own, split_at(rows, edges_of([r.n_windows for r in own])), strict=True))
    return np.concatenate([results[run] for run in runs])


@dataclass(frozen=True)
class Track:
    """A track whose windows are packed."""

    id: str
    seconds: float
    runs: list[WindowRun]  # none if it is silent
    frame_runs: list[WindowRun]  # its windows under the topics' encoder, if there are topics

    @property
    def n_windows(self) -> int:
        return sum([run.stop - run.start for run in self.runs])

    def sample(self, most: int, among: Sequence[int] | None = None) -> list[WindowRun]:
        """At most so many windows, evenly spread, so that length earns a track no weight."""
        among = range(self.n_windows) if among is None else among
        count = min(most, len(among))
        if count == self.n_windows:
            return self.runs
        chosen = [among[n * len(among) // count] for n in range(count)]
        edges = edges_of([run.n_windows for run in self.runs])
        runs = []
        for window, n in zip(chosen, edges.searchsorted(chosen, "right") - 1, strict=True):
            start = self.runs[n].start + window - int(edges[n])
            runs.append(WindowRun(self.runs[n].pack, start, start + 1))
        return runs
