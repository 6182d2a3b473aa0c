"""What the benchmarks share: their data, a fair environment, and the timing of whole commands."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

# Some machines pin OpenBLAS to an old CPU, which would slow the peers and flatter Earmark.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
EARMARK = [sys.executable, "-m", "earmark"]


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


def measure(*command: object, **environment: str) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak, largest = time.perf_counter(), 0, 0
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=os.environ | environment
        )
        while True:
            try:
                status = process.wait(0.1)
                break
            except subprocess.TimeoutExpired:
                sizes = resident(process.pid)
                peak, largest = max(peak, sum(sizes)), max([largest, *sizes])
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Run(seconds, peak, largest, output.read())


def stages_of(run: Run) -> dict[str, float]:
    return {stage["name"]: stage["seconds"] for stage in json.loads(run.output)["stages"]}


def resident(pid: int) -> list[int]:
    try:
        process = psutil.Process(pid)
        return [p.memory_info().rss for p in [process, *process.children(recursive=True)]]
    except psutil.NoSuchProcess:
        return []
