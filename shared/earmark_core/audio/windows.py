"""Windows: the stretches of about five seconds, on a fixed grid, that are scored."""

from collections.abc import Iterable, Iterator

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.audio.decode import RATE

WINDOW = 5 * RATE
SILENCE = 1e-4  # peak to peak, of a full scale of 2: the dither of a 16-bit file stays below it


def windows(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Cut a stream into windows. A remainder of less than half a window joins the last one."""
    held = np.empty(0, np.float32)
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) >= WINDOW + WINDOW // 2:
            yield held[:WINDOW]
            held = held[WINDOW:]
    if len(held):
        yield held


def is_silent(window: Floats) -> bool:
    return bool(np.ptp(window) < SILENCE)
