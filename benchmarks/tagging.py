"""`earmark tag` on five hours of audio beside YAMNet, and `tag` and `search` from a cold process.

Run: python benchmarks/tagging.py [STORE]
With the STORE of a larger model, it tags the clips with that too.
"""

import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import soundfile
import soxr

import yamnet
from measuring import EARMARK, data, measure

RATE, CLIPS, LONG_FILES = 44_100, 3600, 5
PEER = [sys.executable, yamnet.__file__]
DECODE = """
import sys, pathlib, soundfile, concurrent.futures as futures
with futures.ThreadPoolExecutor(__import__("os").cpu_count()) as threads:
    decode = lambda path: len(soundfile.read(path, dtype="float32")[0])
    sum(threads.map(decode, pathlib.Path(sys.argv[1]).iterdir()))
"""


def write_clip(source, folder, number):
    """One recording in each format, copied as often as five hours need. Tagging keeps no memory."""
    samples, rate = soundfile.read(source)
    samples = np.resize(soxr.resample(samples, rate, RATE), 5 * RATE)
    for ending in ("wav", "ogg", "mp3"):
        soundfile.write(first := folder / ending / f"{number:04}.{ending}", samples, RATE)
        for copy in range(number + 400, CLIPS, 400):
            first.with_stem(f"{copy:04}").write_bytes(first.read_bytes())


def cold(*command):
    return np.median([measure(*command).seconds for _ in range(7)])


def main(scratch):
    for name in ("wav", "ogg", "mp3", "long"):
        (scratch / name).mkdir()
    sources = sorted((data() / "esc10" / "audio").iterdir())
    with get_context("spawn").Pool() as pool:
        pool.starmap(write_clip, [(path, scratch, n) for n, path in enumerate(sources)])
    clips = sorted((scratch / "wav").iterdir())
    for n, some in enumerate(np.array_split(clips, LONG_FILES)):
        joined = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in some])
        soundfile.write(scratch / "long" / f"{n}.wav", joined, RATE)
    store, folder = ["--store", scratch / "store"], data() / "berklee"
    measure(*EARMARK, "index", folder, "--descriptions", folder / "descriptions.csv", *store)

    search, bare = (
        cold(*EARMARK, "search", "bell", *store),
        cold(sys.executable, "-c", "import numpy"),
    )
    print(f"Cold search: {search:.2f} s, {search / bare:.1f}x the {bare:.2f} s of importing NumPy")
    tag, peer = cold(*EARMARK, "tag", clips[0], *store), cold(*PEER, clips[0])
    print(f"Cold tag: {tag:.2f} s, {tag / peer:.1f}x YAMNet's {peer:.2f} s")

    def tagged(name, store=store):
        return measure(*EARMARK, "tag", scratch / name, "--json", *store).seconds

    ours = {name: tagged(name) for name in ("wav", "long")}
    for name, seconds in ours.items():
        peer = measure(*PEER, scratch / name).seconds
        print(f"{name}: {seconds:.1f} s, {peer / seconds:.1f}x as fast as YAMNet's {peer:.1f} s")
    for name in ("ogg", "mp3"):
        seconds, decoding = (
            tagged(name),
            measure(sys.executable, "-c", DECODE, scratch / name).seconds,
        )
        print(f"{name}: {seconds:.1f} s, {seconds / (decoding + ours['wav']):.2f}x", end=" ")
        print(f"the WAV time and {decoding:.1f} s of decoding")
    for larger in sys.argv[1:]:
        seconds = tagged("wav", ["--store", larger])
        print(f"With the larger model: {seconds:.1f} s, {seconds / ours['wav']:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
