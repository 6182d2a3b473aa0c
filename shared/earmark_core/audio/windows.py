"""Cut a stream of samples into windows: the stretches that are encoded and scored."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark_core.arrays import Floats

STEPS_A_SECOND = 25  # a window starts on a whole step
SILENCE = 1e-4  # peak to peak, of a full scale of 2: the dither of a 16-bit file stays below it
_GAP = 12  # steps of silence that can end a window
_LULL = 5  # steps


def split_windows(
    blocks: Iterable[Floats], *, rate: int, seconds: float
) -> Iterator[tuple[int, Floats]]:
    """Yield each window of about `seconds`, after the number of its first sample.

    Silence before and after a window is left out, so padding a sound does not cut it in two. A
    remainder of less than half a window joins the window before it.
    """
    step, length = rate // STEPS_A_SECOND, round(seconds * rate)
    longest = length + length // 2
    held, at = np.empty(0, np.float32), 0
    stream = iter(blocks)
    while True:
        parts, count = [held], len(held)
        while count < longest and (block := next(stream, None)) is not None:
            parts.append(block)
            count += len(block)
        if not count:
            return
        held = np.concatenate(parts) if len(parts) > 1 else held
        ahead = held[:longest]
        starts = np.arange(0, len(ahead), step)
        swings = np.maximum.reduceat(ahead, starts) - np.minimum.reduceat(ahead, starts)
        sounding = np.flatnonzero(swings >= SILENCE)
        if not len(sounding) or sounding[0]:
            used = int(sounding[0]) * step if len(sounding) else len(ahead) // step * step or count
        else:
            if count < longest or sounding[-1] + _GAP < len(starts):
                used = min((int(sounding[-1]) + 1) * step, count)
            elif at < 2 * length:  # A short file is likely one sound, with no events to keep whole.
                used = length
            else:
                used = _steps_before_event(swings, length // step) * step
            yield at, held[:used]
        held, at = held[used:], at + used


def _steps_before_event(swings: Floats, full: int) -> int:
    """Where to end a window: at its `full` length, or before an event that would be cut in two."""
    if full < 2 * _LULL:
        return full
    levels = sliding_window_view(swings[full // 2 - _LULL : full], _LULL).max(axis=1)
    if swings[full - _LULL : full + _LULL].max() <= 4 * levels.min():
        return full
    return full // 2 + int(np.flatnonzero(levels <= 2 * levels.min())[-1])
