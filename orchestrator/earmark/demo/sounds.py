"""Kinds of sound that a few lines of arithmetic can suggest. Each take differs from the last."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from earmark_core.arrays import Floats

RATE = 16_000


@dataclass(frozen=True)
class Kind:
    make: Callable[[Floats, Generator], Floats]  # from the time of each sample, in seconds
    descriptions: tuple[str, ...]


def synthesise(kind: Kind, rng: Generator) -> Floats:
    """Two to four seconds, at some level, over a little hiss."""
    time = np.arange(int(rng.uniform(2, 4) * RATE)) / RATE
    sound = kind.make(time, rng)
    hiss = rng.normal(0, rng.uniform(0.0005, 0.002), len(time))
    return (sound / np.abs(sound).max() + hiss) * rng.uniform(0.2, 0.9)


def _tone(pitch: Floats, harmonics: int = 1) -> Floats:
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    return np.add.reduce([np.sin(n * phase) / n for n in range(1, harmonics + 1)])


def _filtered(sound: Floats, centre: float, octaves: float) -> Floats:
    distance = np.log2((np.fft.rfftfreq(len(sound), 1 / RATE) + 1) / centre) / octaves
    return np.fft.irfft(np.fft.rfft(sound) * np.exp(-(distance**2)), len(sound))


def _since_strike(time: Floats, rng: Generator, low: float, high: float) -> Floats:
    return np.mod(time, rng.uniform(low, high))


def _bell(time: Floats, rng: Generator) -> Floats:
    since, pitch = _since_strike(time, rng, 0.7, 1.1), rng.uniform(450, 650)
    partials = np.array([[0.5], [1], [1.19], [2], [2.74], [4.07], [5.4]])
    return np.sum(
        np.sin(2 * np.pi * pitch * partials * since) * np.exp(-2 * partials * since), axis=0
    )


def _bird(time: Floats, rng: Generator) -> Floats:
    through = _since_strike(time, rng, 0.16, 0.28) / rng.uniform(0.07, 0.11)
    chirp = np.minimum(through, 1)
    return _tone(rng.uniform(2600, 3400) + rng.uniform(1200, 2000) * chirp) * np.sin(np.pi * chirp)


def _clock(time: Floats, rng: Generator) -> Floats:
    click = rng.normal(size=len(time)) * np.exp(-_since_strike(time, rng, 0.25, 0.5) * 250)
    return _filtered(click, rng.uniform(2200, 3500), 0.8)


def _drum(time: Floats, rng: Generator) -> Floats:
    since = _since_strike(time, rng, 0.3, 0.55)
    skin = _tone(rng.uniform(60, 100) * (1 + 1.5 * np.exp(-since * 30)), 2)
    return skin * np.exp(-since * rng.uniform(12, 18))


def _engine(time: Floats, rng: Generator) -> Floats:
    firing = np.exp(-_since_strike(time, rng, 0.05, 0.08) * 70)
    return _filtered(rng.normal(size=len(time)) * firing, rng.uniform(200, 350), 1.8)


def _rain(time: Floats, rng: Generator) -> Floats:
    drops = rng.normal(size=len(time)) * (0.03 + (rng.random(len(time)) < rng.uniform(0.005, 0.02)))
    return _filtered(drops, rng.uniform(2500, 4000), 2.5)


def _siren(time: Floats, rng: Generator) -> Floats:
    wail = np.sin(2 * np.pi * rng.uniform(0.8, 1.6) * time + rng.uniform(0, 6))
    return _tone(rng.uniform(800, 1000) * (1 + 0.35 * wail), 4)


def _wind(time: Floats, rng: Generator) -> Floats:
    gusts = 1.2 + np.sin(2 * np.pi * rng.uniform(0.3, 0.6) * time + rng.uniform(0, 6))
    return _filtered(rng.normal(size=len(time)), rng.uniform(400, 700), 0.7) * gusts


KINDS = {
    "bell": Kind(_bell, ("A church bell ringing", "Bell rings slowly", "Bronze bell, struck")),
    "bird": Kind(_bird, ("A small bird chirping", "Bird chirps in a hedge", "Bird song at dawn")),
    "clock": Kind(_clock, ("A clock ticking", "Clock ticks in a hall", "Kitchen clock")),
    "drum": Kind(_drum, ("A bass drum beating", "Drum beats, steady", "Deep drum")),
    "engine": Kind(_engine, ("An engine idling", "Diesel engine idles", "Engine of a boat")),
    "rain": Kind(_rain, ("Rain on a roof", "Heavy rain falling", "Rain falls on leaves")),
    "siren": Kind(_siren, ("A siren wailing", "Police siren wails", "Siren of an ambulance")),
    "wind": Kind(_wind, ("Wind blowing", "Wind blows in gusts", "Cold wind on a moor")),
}
