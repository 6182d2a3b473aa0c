"""The default encoder: how a window's spectrum is shaped, and how it moves.

Everything is relative to the window's loudest moment and weighed over the frames near it, so level
does not matter. docs/figures.md shows what each group of numbers adds.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark_core.arrays import Floats
from earmark_core.audio import RATE
from earmark_core.audio.spectra import HOP, cosines, hann, mel_filters, power_spectra
from earmark_core.encoders.base import Encoder

N_FFT, N_MELS, THINNING = 512, 64, 4  # slow measures use every fourth frame
TOP_DB, ACTIVE_DB, TRIM_DB = 80, 35, 50  # below the peak: heard, weighed, and not trimmed

_TAPER = hann(N_FFT)
_MEL = mel_filters(N_FFT, N_MELS, 40, 7600)
_MEL /= _MEL.sum(axis=0)
_TO_CEPSTRA = cosines(N_MELS, 20)
_TO_EIGHT, _TO_SIXTEEN = (
    np.repeat(np.eye(n, dtype=np.float32), N_MELS // n, axis=0) * n / N_MELS for n in (8, 16)
)
_TONAL_LAGS, _TONAL_BINS = np.array([0, 1, 4]), np.array([2, 12, 24, 48, 96, 160, 250])
_PITCH_LAGS = np.array([8, 14, 22, 34, 52, 80, 120, 180, 250])  # in samples: 2 kHz down to 64 Hz
_RATES = np.array([1, 5, 10, 17, 28, 45, 70, 110, 180, 290])  # of modulation, in tenths of a hertz
_PERIODS = np.array([4, 10, 25, 60, 130])  # frames
_NEAR_PEAK = np.array([3, 6, 12, 20, 30])  # decibels
_QUANTILES = np.array([0.1, 0.5, 0.9, 1])


def _gabor_filters() -> Floats:
    """(64, 48): patches of 8 by 8, at three scales, eight angles and two phases."""
    time, band = np.meshgrid(*[np.arange(8) - 3.5] * 2, indexing="ij")
    filters = []
    for fineness in (0.09, 0.18, 0.32):
        for angle in np.arange(8) * np.pi / 8:
            for phase in (0, np.pi / 2):
                along = 2 * np.pi * fineness * (time * np.cos(angle) + band * np.sin(angle))
                wave = np.exp(-(time**2 + band**2) / 18) * np.cos(along + phase)
                wave -= wave.mean()
                filters.append(wave.ravel() / np.linalg.norm(wave) * (fineness / 0.18) ** 0.8)
    return np.array(filters, np.float32).T


_GABOR = _gabor_filters()


class TextureEncoder(Encoder):
    sample_rate = RATE
    window_seconds = 5.0
    feature_groups = {  # noqa: RUF012
        "cepstra": 40,
        "tonality": 36,
        "pitch": 16,
        "range": 48,
        "envelope": 29,
        "coherence": 34,
        "slopes": 96,
        "patterns": 288,
    }

    def encode(self, windows: Sequence[Floats]) -> Floats:
        return np.array([texture_features(samples) for samples in windows])


ENCODER = TextureEncoder()


def texture_features(samples: Floats) -> Floats:
    """(n_features,) float32, for one window."""
    from earmark_core.encoders import texture_kernel as loops  # Numba is slow to import

    power = power_spectra(_trimmed(samples), _TAPER)
    mel = power @ _MEL
    floor = np.float32(mel.max() * 10 ** (-TOP_DB / 10) + 1e-30)
    mel = np.log((mel + floor) / (mel.max() + floor))
    loudness = power[:, 1:].sum(axis=1) + floor
    loudness /= loudness.max()
    active = loudness > 10 ** (-ACTIVE_DB / 10)
    weights = _as_weights(active)
    thin_mel = loops.smooth(mel, 2, THINNING)
    thin_weights = _as_weights(loops.smooth(active[:, None].astype(np.float32), 2, THINNING)[:, 0])
    if not thin_weights.any():
        thin_weights[-1] = 1

    # Ripple that the mel bands smooth away, and how long it holds still: tone or noise.
    ripple = np.log(np.add(power, floor, out=power), out=power)
    loops.flatten(ripple)
    persistence = loops.persistence(ripple, _TONAL_LAGS, _TONAL_BINS)
    tonality = np.arcsinh(2 * loops.smooth(persistence, 7, THINNING))
    cepstrum = np.fft.irfft(ripple[::THINNING].astype(np.complex64))[:, : _PITCH_LAGS[-1]]
    pitch = np.maximum(np.maximum.reduceat(cepstrum, _PITCH_LAGS[:-1], axis=1), 0)
    pitch_weights = _as_weights(loudness[::THINNING] ** 0.3 * active[::THINNING] + 1e-6)

    slopes = [loops.slopes(mel, weights), loops.slopes(thin_mel, thin_weights)]
    groups = [
        _moments(mel @ _TO_CEPSTRA, weights),
        _moments(tonality, thin_weights),
        np.log(_moments(pitch, pitch_weights) + 0.01),
        _range(mel[active]),
        _envelope(loudness, int(active.sum())),
        _coherence(mel @ _TO_EIGHT, weights),
        np.sqrt(np.reshape(slopes, (-1, N_MELS // 4)).sum(axis=1)),
        _patterns(thin_mel, thin_weights),
    ]
    return np.concatenate(groups, dtype=np.float32)


def _trimmed(samples: Floats) -> Floats:
    """Without any offset or quiet ends, whose edges would leak into every measure of movement."""
    samples = samples - np.float32(samples.mean())
    size = np.abs(samples)
    loud = size >= size.max() * 10 ** (-TRIM_DB / 20)
    samples = samples[loud.argmax() : len(samples) - loud[::-1].argmax()]
    return samples if len(samples) >= 10 * HOP else np.pad(samples, (0, 10 * HOP - len(samples)))


def _as_weights(amounts: Floats) -> Floats:
    return (amounts / (amounts.sum() or 1)).astype(np.float32)


def _moments(frames: Floats, weights: Floats) -> Floats:
    mean = weights @ frames
    return np.concatenate([mean, np.sqrt(weights @ (frames - mean) ** 2)])


def _range(mel: Floats) -> Floats:
    """In each of 16 bands, the gaps between quiet, usual, loud and loudest."""
    levels = np.sort(_TO_SIXTEEN.T @ mel.T, axis=1)
    return np.diff(levels[:, (_QUANTILES * (len(mel) - 1)).round().astype(int)], axis=1).ravel()


def _envelope(loudness: Floats, active: int) -> Floats:
    """Time spent near the peak, rates of modulation, attack and decay, and rhythm."""
    from earmark_core.encoders.texture_kernel import smooth

    decibels, size = 10 * np.log10(loudness), np.sqrt(loudness)
    near = (decibels > -_NEAR_PEAK[:, None]).sum(axis=1)
    rates = np.add.reduceat(np.abs(np.fft.rfft(size - size.mean(), 1024)) ** 2, _RATES)
    level = np.maximum(decibels, np.float32(-40))[:, None]
    jumps = np.diff(level, axis=0, prepend=np.float32(-40))
    slower = smooth(jumps, 1, 1)
    steepest = [jumps[1:].max(), -jumps.min(), slower[3:].max(), -slower.min()]
    beats = np.fft.irfft(np.abs(np.fft.rfft((level - smooth(level, 25, 1))[:, 0], 1024)) ** 2)
    return np.concatenate(
        [
            np.log(near),
            near[:4] / active,
            np.log(rates / (rates.sum() + 1e-9) + 1e-3),
            [np.log(rates.sum() / 1024 / loudness.sum() + 1e-3)],
            np.log1p(np.maximum(steepest, 0)),
            np.maximum.reduceat(beats[:256], _PERIODS) / (beats[0] + 1e-6),
        ]
    )


def _coherence(bands: Floats, weights: Floats) -> Floats:
    """Whether bands move together, quickly and slowly (after McDermott and Simoncelli 2011)."""
    from earmark_core.encoders.texture_kernel import smooth

    blurred, found = smooth(bands, 3, 1), []
    for moves in (bands - blurred, blurred - smooth(bands, 31, 1)):
        products = (moves.T * weights) @ moves
        sizes = np.sqrt(products.diagonal() + 1e-3)
        products /= np.outer(sizes, sizes)
        found += [products.diagonal(apart) for apart in (1, 2, 4)]
    return np.concatenate(found)


def _patterns(mel: Floats, weights: Floats) -> Floats:
    """How strongly patches of a third of a second match each filter, in three ranges of pitch."""
    padded = mel.take(np.arange(-4, len(mel) + 3), axis=0, mode="clip")
    patches = np.reshape(sliding_window_view(padded, (8, 8))[::2, ::4], (-1, 64), copy=True)
    patches -= patches @ np.full((64, 1), 1 / 64, np.float32)
    contrast = np.sqrt(np.einsum("np,np->n", patches, patches) / 64 + 0.25)
    weights = _as_weights(np.convolve(weights, np.ones(3))[1:-1:2])
    matches = (patches @ _GABOR / contrast[:, None]).reshape(len(weights), -1)
    strengths = [weights @ np.maximum(signed - 0.5, 0) for signed in (matches, -matches)]
    return np.sqrt(np.reshape(strengths, (6, 5, -1)).mean(axis=1)).ravel()
