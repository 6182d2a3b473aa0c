"""Augmentation: the same sound as a worse recorder would have caught it."""

from functools import lru_cache

import numpy as np

from earmark_core.arrays import Floats

_HISS_DB = (25, 50)  # below a window's loudest moment
_LOW_RATES = (8000, 13_000)
_LOW_RATE_SHARE = 0.25  # of the windows; the others get hiss


def augment(samples: Floats, rate: int) -> Floats:
    """Add hiss, or pass through a low sample rate. It is seeded by the peak's bits."""
    import soxr

    rng = np.random.default_rng(int(np.float32(np.abs(samples).max()).view(np.uint32)))
    if rng.random() < _LOW_RATE_SHARE:
        low_rate = rng.uniform(*_LOW_RATES)
        narrowed = soxr.resample(soxr.resample(samples, rate, low_rate), low_rate, rate)
        return np.append(narrowed, samples[-1:])  # A window of one sample would be left empty.
    frame = round(0.03 * rate)
    peak = np.sqrt(np.add.reduceat(samples**2, np.arange(0, len(samples), frame)).max() / frame)
    gain = np.float32(peak * 10 ** (-rng.uniform(*_HISS_DB) / 20))
    return samples + gain * _white_noise(1 << len(samples).bit_length())[: len(samples)]


@lru_cache(maxsize=24)
def _white_noise(n_samples: int) -> Floats:
    return np.random.default_rng(0).standard_normal(n_samples, np.float32)
