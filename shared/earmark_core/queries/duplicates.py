"""Group exact copies, and the same recording at another level, rate or codec."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Integers
from earmark_core.features import prints
from earmark_core.models.embedding import from_bytes, unit
from earmark_core.storage.published import Model

LENGTH_SLACK = 0.2  # seconds that an encoder may add
OUTLINE_LIKENESS, PRINT_LIKENESS, LATER_LIKENESS = 0.7, 0.87, 0.6
_CANDIDATES, _AT_ONCE = 8, 512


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
    starts = range(0, len(tracks), _AT_ONCE)
    outlines = np.vstack([prints.outlines(marks[tracks[n : n + _AT_ONCE]]) for n in starts])
    for first in starts:
        own = seconds[first : first + _AT_ONCE]
        low, high = np.searchsorted(seconds, [own[0] - LENGTH_SLACK, own[-1] + LENGTH_SLACK])
        near = outlines[first : first + len(own)] @ outlines[low:high].T
        near[np.abs(own[:, None] - seconds[low:high]) > LENGTH_SLACK] = 0
        near[np.arange(len(own)), np.arange(len(own)) + first - low] = 0
        best = np.argpartition(-near, min(_CANDIDATES, high - low - 1), axis=1)[:, :_CANDIDATES]
        rows, ranks = np.nonzero(np.take_along_axis(near, best, axis=1) > OUTLINE_LIKENESS)
        ones, others = tracks[first + rows], tracks[low + best[rows, ranks]]
        if len(ones):
            agree = prints.likeness(marks[ones], marks[others]) > PRINT_LIKENESS
            pairs: Integers = np.column_stack([ones, others])[agree]
            yield from ((a, b) for a, b in pairs.tolist() if _go_on_alike(model, a, b))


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
