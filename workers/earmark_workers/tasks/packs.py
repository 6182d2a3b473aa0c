"""Packs: the encoded windows of many tracks, under one key."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from earmark_core.arrays import Array, Floats, Integers, edges_of, split_at
from earmark_core.encoders.outlines import Outlines
from earmark_core.encoders.windows import Windows
from earmark_core.store import Store
from earmark_core.store.objects import Ref, load, save

_CACHE_BYTES = 96 << 20  # at least three of the largest packs
_STEP_DB = 0.4  # of a stored spectrogram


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
    """A stretch of a file that is not silent."""

    windows: Windows
    fingerprint: Integers  # of its opening
    outline: Integers
    first_step: int  # where that begins in the outline of the whole file
    spectrogram: Floats | None = None  # (n_frames, n_bands) power of its first window


@dataclass(frozen=True)
class Pack:
    windows: Windows
    # For each piece:
    first_windows: list[int]
    fingerprints: Integers
    outlines: Outlines
    first_steps: list[int]

    def nbytes(self) -> int:
        return self.windows.features.nbytes + self.windows.frames.nbytes + self.fingerprints.nbytes


@dataclass(frozen=True)
class _Spectrograms:
    """A pack's other part, which only augmentation reads."""

    spectrograms: dict[int, Integers]  # by window: uint8 steps below the peak


def write_pack(store: Store, pieces: Sequence[Piece]) -> list[WindowRun]:
    if not pieces:
        return []
    edges = edges_of([len(piece.windows) for piece in pieces]).tolist()
    starts = dict(zip(edges, pieces, strict=False))
    pack = Pack(
        windows=Windows.concatenate([piece.windows for piece in pieces]),
        fingerprints=np.array([piece.fingerprint for piece in pieces]),
        first_windows=list(starts),
        outlines=Outlines.of([piece.outline for piece in pieces]),
        first_steps=[piece.first_step for piece in pieces],
    )
    powers = {at: own.spectrogram for at, own in starts.items() if own.spectrogram is not None}
    rest = _Spectrograms({at: _as_steps(power) for at, power in powers.items()})
    key = save(store, vars(pack) | vars(rest), "packs").key
    return [WindowRun(key, at, at + len(piece.windows)) for at, piece in starts.items()]


def _as_steps(power: Floats) -> Integers:
    decibels = -10 * np.log10(power / (power.max() + 1e-30) + 1e-30)
    steps: Integers = np.minimum(decibels / _STEP_DB + 0.5, 255).astype(np.uint8)
    return steps


def read_spectrograms(store: Store, runs: Sequence[WindowRun]) -> list[Floats]:
    """The power of each run's first window, with a peak of 1."""
    powers = 10 ** (-_STEP_DB / 10 * np.arange(256, dtype=np.float32))
    keys = {run.pack for run in runs}
    packs = {key: load(store, Ref(key), _Spectrograms).spectrograms for key in keys}
    return [powers[packs[run.pack][run.start]] for run in runs]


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
    has_spectrogram: bool = False  # of its first window

    @property
    def n_windows(self) -> int:
        return sum([run.stop - run.start for run in self.runs])

    @property
    def first_window(self) -> WindowRun:
        return self.sample(1)[0]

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
