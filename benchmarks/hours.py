"""Five hours of 44.1 kHz audio: as five-second clips in three formats, and as five long files."""

from multiprocessing import get_context

import numpy as np
import soundfile
import soxr

from measuring import data, kept

RATE, CLIPS, LONG_FILES = 44_100, 3600, 5


def _write_clip(source, folder, numbers):
    """Tagging remembers nothing, so a copy costs as much as a new sound."""
    samples, rate = soundfile.read(source)
    samples = np.resize(soxr.resample(samples, rate, RATE), 5 * RATE).clip(-1, 1)
    for ending in ("wav", "ogg", "mp3"):
        first, *copies = (folder / ending / f"{n:04}.{ending}" for n in numbers)
        soundfile.write(first, samples, RATE)
        for copy in copies:
            copy.write_bytes(first.read_bytes())


def _write(folder):
    for name in ("wav", "ogg", "mp3", "long"):
        (folder / name).mkdir()
    sources = sorted((data() / "esc10" / "audio").iterdir())
    with get_context("spawn").Pool() as pool:
        jobs = [(path, folder, range(n, CLIPS, len(sources))) for n, path in enumerate(sources)]
        pool.starmap(_write_clip, jobs)
    for n, clips in enumerate(np.array_split(sorted((folder / "wav").iterdir()), LONG_FILES)):
        joined = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in clips])
        soundfile.write(folder / "long" / f"{n}.wav", joined, RATE)


def five_hours():
    """A folder that holds wav/, ogg/, mp3/ and long/."""
    return kept("five-hours", _write)
