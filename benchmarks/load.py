"""Sixteen clients search a server: alone, while it indexes and publishes, and during a long upload.

Run: python benchmarks/load.py
"""

import json
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

import earmark
from measuring import EARMARK, data

CLIENTS = 16


def searching(url, name, meanwhile):
    stop = threading.Event()

    def client(n):
        archive, waits, errors = earmark.connect(url), [], 0
        for words in cycle(np.roll(["dog", "sea waves", "rain -fire", "a crying baby"], n)):
            began = time.perf_counter()
            try:
                errors += not archive.search(words)
            except earmark.EarmarkError:
                errors += 1
            waits.append(time.perf_counter() - began)
            if stop.is_set():
                break
        return waits, errors

    with ThreadPoolExecutor(CLIENTS) as threads:
        clients, began = [threads.submit(client, n) for n in range(CLIENTS)], time.perf_counter()
        try:
            meanwhile()
        finally:
            stop.set()
        waits, errors = zip(*(client.result() for client in clients), strict=True)
    waits = np.concatenate(waits) * 1000
    print(f"{name}: {len(waits):,} searches in {time.perf_counter() - began:.0f} s,", end=" ")
    print(f"{sum(errors)} errors; median, 95th percentile and worst:", end=" ")
    print(*np.percentile(waits, [50, 95, 100]).round(), "ms")


def main(scratch):
    earmark.Archive(scratch).index(data() / "esc10", descriptions=data() / "esc10/descriptions.csv")
    samples, rate = soundfile.read(data() / "long" / "dawn_chorus.mp3", always_2d=True)
    soundfile.write(scratch / "long.wav", np.resize(samples[:, 0], 1800 * rate), rate)
    command = [*EARMARK, "serve", "--port=0", "--json", f"--store={scratch}", f"--allow={data()}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            archive = earmark.connect(url)

            def index():
                minute = time.monotonic() + 60
                archive.index(data() / "berklee", describe_from="none")
                time.sleep(max(0, minute - time.monotonic()))

            searching(url, "alone", lambda: time.sleep(10))
            searching(url, "indexing", index)
            searching(url, "a 30-minute upload", lambda: list(archive.tag(scratch / "long.wav")))
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
