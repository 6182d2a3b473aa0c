"""Workers' memory on very long files: ten hours of MP3, and an hour at 192 kHz.

Run: python benchmarks/long_files.py
"""

import json
import tempfile
from pathlib import Path

import soundfile
import soxr

from measuring import EARMARK, data, measure


def main(scratch):
    recording = data() / "long" / "dawn_chorus.mp3"
    samples, rate = soundfile.read(recording, dtype="float32", always_2d=True)
    seconds = len(samples) / rate
    # Without its first frames, which state the length of one copy.
    (scratch / "ten hours.mp3").write_bytes(
        recording.read_bytes()[50_000:] * round(37_300 / seconds)
    )
    fast = soxr.resample(samples, rate, 192_000)
    with soundfile.SoundFile(scratch / "192 kHz.wav", "w", 192_000, fast.shape[1]) as file:
        for _ in range(int(3600 / seconds) + 1):
            file.write(fast)
    for n, name in enumerate(("ten hours.mp3", "192 kHz.wav")):
        store = ["--store", scratch / str(n)]
        run = measure(*EARMARK, "index", scratch / name, *store)
        length = json.loads(measure(*EARMARK, "tracks", "--json", *store).output)["seconds"]
        print(f"{name}: {length / 3600:.2f} h in {run.seconds:.0f} s;", end=" ")
        print(f"the largest process took {run.largest_bytes / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
