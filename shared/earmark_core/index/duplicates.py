"""Group exact copies, and the same recording at another level, rate or codec."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earmark_core.arrays import Floats, Integers, batches, dequantize, evenly_spaced, normalize
from earmark_core.audio import CODEC_PADDING
from earmark_core.encoders import fingerprints
from earmark_core.encoders.outlines import outlines_agree
from earmark_core.encoders.windows import nearest_windows
from earmark_core.index.model import Model
from earmark_core.index.shard import Shard

CROWD = 5000  # tracks of one length, beyond which they are compared only within cells
_MIN_COARSE_COSINE, _MIN_LATER_COSINE = 0.7, 0.6
_CANDIDATES, _CELLS_EACH, _BATCH = 8, 3, 512


@dataclass(frozen=True)
class Duplicates:
    paths: list[str]
    exact: bool  # whether all have the same bytes
    seconds: float


class _Track(NamedTuple):
    seconds: float
    shard: Shard
    number: int
    n_paths: int

    @property
    def windows(self) -> slice:
        return self.shard.windows_of(self.number)


def duplicates(model: Model) -> list[Duplicates]:
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    tracks = sorted(_live_tracks(model), key=lambda track: track.seconds)
    groups = DisjointSet(track for track in tracks if track.n_paths > 1)
    audible = [track for track in tracks if track.windows.stop > track.windows.start]
    for one, other in _matching_pairs(audible):
        groups.add(one)
        groups.add(other)
        groups.merge(one, other)

    numbers = defaultdict(list)
    for track in groups:
        numbers[track.shard].append(track.number)
    entries = {shard: shard.entries_of(own, shard.live_rows) for shard, own in numbers.items()}
    found = []
    for group in groups.subsets():
        paths = [e.path for track in group for e in entries[track.shard][track.number].values()]
        seconds = max(track.seconds for track in group)
        found.append(Duplicates(sorted(paths), exact=len(group) == 1, seconds=seconds))
    return sorted(found, key=lambda group: group.paths)


def _live_tracks(model: Model) -> Iterator[_Track]:
    for shard in model.shards:
        numbers = shard.layout.track_of_row[shard.live_rows]
        for number, n_paths in enumerate(np.bincount(numbers[numbers >= 0]).tolist()):
            if n_paths:
                yield _Track(float(shard.layout.seconds[number]), shard, number, n_paths)


def _matching_pairs(tracks: list[_Track]) -> Iterator[tuple[_Track, _Track]]:
    """Pairs of one length whose fingerprints agree. `tracks` are sorted by length."""

    def fingerprints_of(chosen: list[_Track]) -> Integers:
        return np.array([track.shard.fingerprints[track.number] for track in chosen])

    if not tracks:
        return
    seconds = np.array([track.seconds for track in tracks])
    runs = (fingerprints_of(tracks[rows]) for rows in batches(len(tracks), _BATCH))
    coarse = np.vstack([fingerprints.coarse_vectors(run) for run in runs])
    near = [cell[_nearest(coarse[cell], seconds[cell])] for cell in _cells(coarse, seconds)]
    pairs = np.unique(np.sort(np.vstack(near), axis=1), axis=0)
    for rows in batches(len(pairs), _BATCH):
        ones, others = ([tracks[n] for n in side] for side in pairs[rows].T)
        for n in fingerprints.matching_pairs(fingerprints_of(ones), fingerprints_of(others)):
            if _match_throughout(ones[n], others[n]):
                yield ones[n], others[n]


def _cells(coarse: Floats, seconds: Floats) -> list[Integers]:
    """Groups that a copy shares with its original: one of all, unless many tracks have one length.

    A recorder on a timer makes such a crowd, and all its pairs would take hours.
    """
    low, high = (seconds.searchsorted(seconds + slack) for slack in (-CODEC_PADDING, CODEC_PADDING))
    if (crowd := np.mean(high - low)) <= CROWD:
        return [np.arange(len(seconds))]

    from sklearn.cluster import KMeans  # slow to import

    sample = coarse[evenly_spaced(len(coarse), 50_000)]
    n_cells = min(int(10 * crowd / CROWD), len(sample) // 2)
    k_means = KMeans(n_cells, init="random", n_init=1, max_iter=10, random_state=0).fit(sample)
    distances = (k_means.transform(coarse[rows]) for rows in batches(len(coarse), _BATCH))
    cells = np.concatenate([np.argsort(own)[:, :_CELLS_EACH].flatten() for own in distances])
    order = np.argsort(cells, kind="stable")
    return np.split(order // _CELLS_EACH, np.flatnonzero(np.diff(cells[order])) + 1)


def _nearest(coarse: Floats, seconds: Floats) -> Integers:
    """(n_pairs, 2): each row with the few of its length whose coarse vectors are nearest."""
    pairs = []
    for rows in batches(len(seconds), _BATCH):
        own = seconds[rows]
        low, high = np.searchsorted(seconds, [own[0] - CODEC_PADDING, own[-1] + CODEC_PADDING])
        cosines = coarse[rows] @ coarse[low:high].T
        if seconds[high - 1] - seconds[low] > CODEC_PADDING:
            cosines[np.abs(own[:, None] - seconds[low:high]) > CODEC_PADDING] = 0
        cosines[np.arange(len(own)), np.arange(rows.start, rows.stop) - low] = 0
        best = np.argpartition(-cosines, min(_CANDIDATES, high - low - 1), axis=1)[:, :_CANDIDATES]
        ones, ranks = np.nonzero(np.take_along_axis(cosines, best, axis=1) > _MIN_COARSE_COSINE)
        pairs.append(np.column_stack([rows.start + ones, low + best[ones, ranks]]))
    return np.vstack(pairs)


def _match_throughout(one: _Track, other: _Track) -> bool:
    """A fingerprint covers five seconds, and two recordings may open with one slate or jingle."""
    outlines = [track.shard.outlines[track.number] for track in (one, other)]
    if all(map(len, outlines)):
        return outlines_agree(*outlines)
    # Features can outlive their audio, and those from before outlines have only their vectors.
    partners = nearest_windows(one.shard.spans[one.windows], other.shard.spans[other.windows])
    ours = normalize(dequantize(one.shard.vectors[one.windows]))
    theirs = normalize(dequantize(other.shard.vectors[other.windows][partners]))
    return bool(np.vecdot(ours, theirs).min() > _MIN_LATER_COSINE)
