"""Group exact copies, and the same recording at another level, rate or codec."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark_core.arrays import Floats, Integers, spread
from earmark_core.features import prints
from earmark_core.models.acoustic_clusters import halve
from earmark_core.models.embedding import from_bytes, unit
from earmark_core.storage.published import Model

LENGTH_SLACK = 0.2  # seconds that an encoder may add
OUTLINE_LIKENESS, LATER_LIKENESS = 0.7, 0.6
_CANDIDATES, _AT_ONCE = 8, 512
CROWD = 5000  # tracks of one length, beyond which they are compared only within cells
_CELLS_EACH = 3


@dataclass(frozen=True)
class Duplicates:
    paths: list[str]
    exact: bool  # whether all have the same bytes
    seconds: float


def duplicates(model: Model) -> list[Duplicates]:
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    count, owners = len(model["seconds"]), model["entry_tracks"]
    ones, others = np.reshape([*_alike(model)], (-1, 2)).astype(int).T
    groups = connected_components(coo_array((np.ones(len(ones)), (ones, others)), (count,) * 2))[1]
    crowded = np.bincount(groups[owners[owners >= 0]], minlength=count)[groups] > 1
    found: dict[int, Duplicates] = {}
    for track, rows in model.catalogue.entries_of(np.flatnonzero(crowded).tolist()).items():
        paths, before = [entry.file.path for entry in rows.values()], found.get(groups[track])
        paths += before.paths if before else []
        found[groups[track]] = Duplicates(sorted(paths), not before, float(model["seconds"][track]))
    return sorted(found.values(), key=lambda group: group.paths)


def _alike(model: Model) -> Iterator[tuple[int, int]]:
    """Pairs of tracks of one length whose prints agree."""
    if not len(audible := model.pooling.audible):
        return
    tracks = audible[np.argsort(model["seconds"][audible], kind="stable")]
    seconds, marks = model["seconds"][tracks], model["prints"]
    outlines = np.vstack([prints.outlines(marks[some]) for some in _runs(tracks)])
    pairs = np.vstack(
        [
            tracks[cell][_nearest(outlines[cell], seconds[cell])]
            for cell in _cells(outlines, seconds)
        ]
    )
    distinct = np.unique(pairs.min(axis=1) * len(marks) + pairs.max(axis=1))
    for some in _runs(np.column_stack(np.divmod(distinct, len(marks)))):
        agreeing = some[prints.agree(marks[some[:, 0]], marks[some[:, 1]])]
        yield from ((a, b) for a, b in agreeing.tolist() if _go_on_alike(model, a, b))


def _runs(rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (rows[first : first + _AT_ONCE] for first in range(0, len(rows), _AT_ONCE))


def _cells(outlines: Floats, seconds: Floats) -> list[Integers]:
    """Groups that a copy shares with its original: one of all, unless many tracks have one length.

    A recorder on a timer makes such a crowd, and all its pairs would take hours.
    """
    low, high = (seconds.searchsorted(seconds + slack) for slack in (-LENGTH_SLACK, LENGTH_SLACK))
    if (crowd := np.mean(high - low)) <= CROWD:
        return [np.arange(len(seconds))]
    sample = outlines[spread(len(outlines), 50_000)]
    most = max(2, int(len(sample) * CROWD / 10 / crowd))
    centres = unit(np.array([sample[part].mean(axis=0) for part in halve(sample, most=most)]))
    chosen = (np.argsort(-some @ centres.T)[:, :_CELLS_EACH].flatten() for some in _runs(outlines))
    own = np.concatenate([*chosen])
    order = np.argsort(own, kind="stable")
    return np.split(order // _CELLS_EACH, np.flatnonzero(np.diff(own[order])) + 1)


def _nearest(outlines: Floats, seconds: Floats) -> Integers:
    """(pairs, 2): each row with the few of its length whose outlines are nearest."""
    pairs = []
    for first in range(0, len(seconds), _AT_ONCE):
        own = seconds[first : first + _AT_ONCE]
        low, high = np.searchsorted(seconds, [own[0] - LENGTH_SLACK, own[-1] + LENGTH_SLACK])
        near = outlines[first : first + len(own)] @ outlines[low:high].T
        if seconds[high - 1] - seconds[low] > LENGTH_SLACK:
            near[np.abs(own[:, None] - seconds[low:high]) > LENGTH_SLACK] = 0
        near[np.arange(len(own)), np.arange(len(own)) + first - low] = 0
        best = np.argpartition(-near, min(_CANDIDATES, high - low - 1), axis=1)[:, :_CANDIDATES]
        rows, ranks = np.nonzero(np.take_along_axis(near, best, axis=1) > OUTLINE_LIKENESS)
        pairs.append(np.column_stack([first + rows, low + best[rows, ranks]]))
    return np.vstack(pairs)


def _go_on_alike(model: Model, one: int, other: int) -> bool:
    """A print covers five seconds, and two recordings may open with the same slate or jingle."""
    a, b = (slice(*model["edges"][track : track + 2]) for track in (one, other))
    if model["seconds"][one] < 8 / model.manifest.recipe.expansion:
        return True
    middles, ends = model["spans"][a].mean(axis=1), model["spans"][b][:, 1]
    partners = np.minimum(np.searchsorted(ends, middles), len(ends) - 1)
    ours, theirs = (
        unit(from_bytes(v)) for v in (model["vectors"][a], model["vectors"][b][partners])
    )
    return bool(np.quantile((ours * theirs).sum(axis=1), 0.1) > LATER_LIKENESS)
