"""Index 100, 10,000 and 100,000 synthesised tracks, and time every command and endpoint on each.

Run: python benchmarks/scale.py [embedded] [cluster]
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from statistics import median
from unittest.mock import patch

import interfaces
from earmark import Archive
from earmark_core.store import open_store
from measuring import EARMARK, measure, resident, stages_of, target, watching
from services import cluster, redis_usage, start_workers
from synthetic import archive_of

SIZES = TINY, USUAL, LARGE = 100, 10_000, 100_000
STORED = ("archives", "objects", "tasks", "packs", "inputs", "uploads", "jobs", "plans")


@contextmanager
def running(mode, scratch):
    if mode == "embedded":
        with patch.dict(os.environ, EARMARK_STORE=str(scratch)):
            yield
    else:
        with cluster(scratch) as servers:
            start_workers(servers, "index", "index", "query")
            yield


def index(folder):
    archive, store = Archive(), open_store(os.environ["EARMARK_STORE"])

    def poll():
        """The CPU time of one look at the running job. The clock would time the busy machine."""
        for job in archive.jobs():
            began = time.thread_time()
            archive.status(job.id)
            return time.thread_time() - began
        return None

    with watching(lambda: resident(os.getpid())) as sizes, watching(poll, 0.5) as polls:
        run = measure(*EARMARK, "index", folder, "--descriptions", folder / "sheet.csv", "--json")
    print("  " + ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages_of(run).items()))
    return {
        "first index, s": run.seconds,
        "the largest process, GB": max(chain(*sizes)) / 1e9,
        "the store, MB": sum(sum(store.sizes(name).values()) for name in STORED) / 1e6,
        "a poll, ms of CPU": 1000 * median(filter(None, polls)),
    }


def main(mode):
    found = {}
    for count in SIZES:
        folder = archive_of(count)
        with tempfile.TemporaryDirectory() as scratch, running(mode, Path(scratch)):
            found[count] = index(folder)
            found[count] |= {f"`{name}`, s": s for name, s in interfaces.commands(folder).items()}
            found[count] |= {f"`{name}`, ms": s * 1e3 for name, s in interfaces.endpoints().items()}
            if mode == "cluster":
                found[count]["Redis at its peak, MB"] = redis_usage()[0] / 1e6
    print(f"| {mode} |", *(f"{count:,} |" for count in SIZES))
    for name in found[LARGE]:
        print(f"| {name} |", *(f"{found[count][name]:.2f} |" for count in SIZES))

    growth = {name: value / found[USUAL][name] for name, value in found[LARGE].items()}
    title = f"Ten times the tracks, {mode}"
    target(f"{title}: time", growth["first index, s"], most=12)
    target(f"{title}: storage", growth["the store, MB"], most=12)
    target(f"{title}: polling", growth["a poll, ms of CPU"], most=1.2)
    largest = found[LARGE]["the largest process, GB"]
    target(f"100,000 tracks, {mode}: the largest process", largest, " GB", most=4)
    if mode == "cluster":
        target("100,000 tracks: Redis", found[LARGE]["Redis at its peak, MB"], " MB", most=100)


if __name__ == "__main__":
    for mode in sys.argv[1:] or ("embedded", "cluster"):
        main(mode)
