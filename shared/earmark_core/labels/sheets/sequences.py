"""Raven opens several files as one sound, and a table's times then run on from file to file."""

from collections.abc import Callable, Mapping, Sequence

_ROUNDING = 0.01  # seconds


def file_offsets(
    starts: Mapping[str, Sequence[float]],
    neighbours: Sequence[str],
    seconds_of: Callable[[str], float],
) -> dict[str, float] | None:
    """The time at which each named file begins. None unless just one reading fits every selection.

    starts: the times of each file's selections.
    neighbours: all the files of their folders, in order. Some with no selection may have been open.
    """

    def fits(offsets: Mapping[str, float]) -> bool:
        return offsets.keys() == starts.keys() and all(
            -_ROUNDING <= start - offsets[path] < seconds_of(path)
            for path, own in starts.items()
            for start in own
        )

    def laid_end_to_end(paths: Sequence[str]) -> dict[str, float]:
        offsets, elapsed = {}, 0.0
        for path in paths:
            if elapsed > latest + _ROUNDING:
                break
            offsets[path] = elapsed
            elapsed += seconds_of(path)
        return {path: offsets[path] for path in starts if path in offsets}

    latest = max(map(max, starts.values()))
    named = sorted(starts, key=lambda path: min(starts[path]))
    orders = named, neighbours, neighbours[neighbours.index(named[0]) :]
    readings = list(filter(fits, map(laid_end_to_end, orders)))
    if readings and (len(named) == 1 or all(own == readings[0] for own in readings)):
        return readings[0]
    separate = dict.fromkeys(starts, 0.0)  # as if the table were of other programs' making
    return separate if not readings and fits(separate) else None
