"""What the benchmarks share: their data, a fair environment, and the timing of whole commands."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import psutil

# Some machines pin OpenBLAS to an old CPU, which would slow the peers and flatter Earmark.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
# An installed package has its bytecode. Without any, a checkout would be compiled by each command.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
EARMARK = [sys.executable, "-m", "earmark"]
TARGET = "target "


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int  # resident, summed over the process and its descendants
    largest_bytes: int  # of any one of them
    output: str


def data() -> Path:
    if "EARMARK_TEST_DATA" not in os.environ:
        sys.exit("Set EARMARK_TEST_DATA to the folder of real recordings (docs/development.md).")
    return Path(os.environ["EARMARK_TEST_DATA"]).resolve()


def kept(name, write):
    """A folder of inputs that are slow to make. `write` fills it, once for all runs."""
    folder = Path(tempfile.gettempdir(), "earmark-benchmarks", name)
    if not (whole := folder.with_suffix(".whole")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write(folder)
        whole.touch()
    return folder


def target(what, value, unit="x", *, least=-math.inf, most=math.inf):
    """Print a row of the table that all.py gathers."""
    wanted = f"at least {least:g}" if least > -math.inf else f"at most {most:g}"
    verdict = "met" if least <= value <= most else "MISSED"
    print(f"{TARGET}| {what} | {value:.3g}{unit} | {wanted}{unit} | {verdict} |", flush=True)


def measure(*command: object, **environment: str) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=os.environ | environment
        )
        with watching(lambda: resident(process.pid)) as sizes:
            status, seconds = process.wait(), time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{errors.read()}")
        largest = max(chain(*sizes), default=0)
        return Run(seconds, max(map(sum, sizes), default=0), largest, output.read())


@contextmanager
def watching(look, every=0.25):
    """Yields a list that gains what `look` returns, now and then, until the block ends."""
    found, done = [], threading.Event()

    def watch():
        while not done.wait(every):
            found.append(look())

    with ThreadPoolExecutor() as threads:
        watcher = threads.submit(watch)
        try:
            yield found
        finally:
            done.set()
            watcher.result()


def stages_of(run: Run) -> dict[str, float]:
    return {stage["name"]: stage["seconds"] for stage in json.loads(run.output)["stages"]}


def resident(pid: int) -> list[int]:
    try:
        process = psutil.Process(pid)
        return [p.memory_info().rss for p in [process, *process.children(recursive=True)]]
    except psutil.NoSuchProcess:
        return []
