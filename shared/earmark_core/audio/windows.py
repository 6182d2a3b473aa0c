"""Windows: the stretches of about five seconds that are scored."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark_core.arrays import Floats
from earmark_core.audio import RATE

WINDOW = 5 * RATE
STEP = RATE // 25  # a window starts on a multiple of this
SILENCE = 1e-4  # peak to peak, of a full scale of 2: the dither of a 16-bit file stays below it
_LONGEST = WINDOW + WINDOW // 2
_GAP = 12  # steps of silence that can end a window
_SHORT = 2 * WINDOW  # up to here a file is likely one sound, and has no events to keep whole
_LULL = 5  # steps


def windows(blocks: Iterable[Floats]) -> Iterator[tuple[int, Floats]]:
    """Cut a stream into windows, each with the number of its first sample.

    Silence before and after a window is left out, so padding a sound does not cut it in two. A
    remainder of less than half a window joins the window before it.
    """
    held, at = np.empty(0, np.float32), 0
    stream = iter(blocks)
    while True:
        parts, count = [held], len(held)
        while count < _LONGEST and (block := next(stream, None)) is not None:
            parts.append(block)
            count += len(block)
        if not count:
            return
        held = np.concatenate(parts) if len(parts) > 1 else held
        ahead = held[:_LONGEST]
        starts = np.arange(0, len(ahead), STEP)
        swings = np.maximum.reduceat(ahead, starts) - np.minimum.reduceat(ahead, starts)
        sounding = np.flatnonzero(swings >= SILENCE)
        if not len(sounding) or sounding[0]:
            used = int(sounding[0]) * STEP if len(sounding) else len(ahead) // STEP * STEP or count
        else:
            ends = count < _LONGEST or sounding[-1] + _GAP < len(starts)
            used = min((int(sounding[-1]) + 1) * STEP, count) if ends else WINDOW
            if not ends and at >= _SHORT:
                used = _cut(swings)
            yield at, held[:used]
        held, at = held[used:], at + used


def _cut(swings: Floats) -> int:
    """Where to end a window: at its full length, or before an event that would be cut in two."""
    last = WINDOW // STEP
    levels = sliding_window_view(swings[last // 2 - _LULL : last], _LULL).max(axis=1)
    if swings[last - _LULL : last + _LULL].max() <= 4 * levels.min():
        return WINDOW
    return (last // 2 + int(np.flatnonzero(levels <= 2 * levels.min())[-1])) * STEP
