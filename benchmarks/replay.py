"""What 10, 100 and 1,000 workers would do with a million hours, in files of an hour.

One real worker adds five such files in S3 to berklee, which gives the tasks' costs and the bytes.
The real driver then adds many more, through Redis and MinIO, to workers that sleep for those costs.
Run: python benchmarks/replay.py [WORKERS...]
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

import sleepers
from earmark import Archive
from earmark_core.index.model import current_model
from earmark_core.store import open_store
from hours import LONG_FILES, five_hours
from measuring import data, target
from services import await_workers, cluster, redis_usage, start_workers

HOURS = {10: 100, 100: 1000, 1000: 4000}  # that each replay indexes
STAGES = {  # of each kind of task
    "hash_files": ["scan"],
    "encode_files": ["features", "long files"],
    "build_shard": ["shards"],
    "list_words": ["score"],
}


def seconds_by_kind(job):
    return {kind: sum(job.stage(name).seconds for name in own) for kind, own in STAGES.items()}


def real_costs(servers, store):
    """For an hour of audio: a worker's seconds in each kind of task, and the bytes that move."""
    archive, files = Archive(shared_paths=True), sorted((five_hours() / "long").iterdir())
    for path in files:
        with path.open("rb") as file:
            store.write_from(f"sounds/{path.name}", file, path.stat().st_size)
    first, second = start_workers(servers, "index", "index")
    archive.index(data() / "berklee", descriptions=data() / "berklee" / "descriptions.csv")
    servers.stop(second)
    await_workers(servers, 1)

    def stored():
        return np.array([sum(store.sizes(name).values()) for name in ("packs", "tasks", "inputs")])

    before, model = stored(), archive.models()[-1].bytes
    job = archive.index(f"{store.address}/sounds", describe_from="none")
    servers.stop(first)
    packs, results, inputs = (stored() - before) / LONG_FILES
    audio, model = files[0].stat().st_size, (archive.models()[-1].bytes - model) / LONG_FILES
    print(f"An hour: {audio / 1e6:.0f} MB of audio, {packs / 1e6:.1f} MB of features,", end=" ")
    print(f"{(results + inputs) / 1e6:.3f} MB of tasks' records, {model / 1e6:.2f} MB of model")
    costs = {kind: seconds / LONG_FILES for kind, seconds in seconds_by_kind(job).items()}
    # Audio is hashed, then decoded. The rest is written, then read at most once.
    return costs, audio, 2 * (audio + packs + results + inputs + model)


def replay(servers, folder, workers, costs, size):
    """The job's own figures, and for each hour of audio the seconds that it took of each thing."""
    archive, hours = Archive(shared_paths=True), HOURS[workers]
    berklee_version, real_version = (model.version for model in archive.models()[:2])
    archive.roll_back(berklee_version)
    folder.mkdir()
    for n in range(hours):
        with (folder / f"{n}.wav").open("wb") as file:
            file.truncate(size)  # It takes no room, and nothing reads it.
    await_workers(servers, 0)
    command = [sys.executable, sleepers.__file__, str(workers), json.dumps(costs), real_version]
    servers.start("sleepers", command, {})
    await_workers(servers, workers // 10)
    began, cpu, redis = time.perf_counter(), time.process_time(), redis_usage()[1]
    job = archive.index(folder, describe_from="none", progress=lambda _: servers.check())
    wall, cpu = time.perf_counter() - began, time.process_time() - cpu
    servers.stop("sleepers")
    fanned, (memory, later) = sum(seconds_by_kind(job).values()), redis_usage()
    print("  " + ", ".join(f"{s.name} {s.seconds:.1f}" for s in job.stages if s.seconds > 0.2))
    speed = hours * sum(costs.values()) / wall
    print(f"{workers} workers, {hours} hours: {wall:.0f} s, {speed:.0f} times one worker;", end=" ")
    print(f"alone {wall - fanned:.1f} s, driver's CPU {cpu:.1f} s, Redis {memory / 1e6:.0f} MB")
    return {
        "alone": (wall - fanned) / hours,
        "driver": cpu / hours,
        "Redis": (later - redis) / hours,
    }


def project(work, moved, taken):
    print("Seconds for an hour of audio:", ", ".join(f"{k} {v:.2g}" for k, v in taken.items()))
    for workers in HOURS:
        fanned = max(work / workers, taken["driver"] - taken["alone"], taken["Redis"])
        seconds = fanned + taken["alone"]
        print(f"Projected, {workers} workers: {seconds * 1e6 / 3600:.1f} h,", end=" ")
        print(f"{work / seconds:.0f} times one; the store moves {moved / fanned / 1e9:.1f} GB/s")
    for name in ("driver", "Redis"):
        target(f"Projected workers that fill one core of {name}", work / taken[name], "", least=100)


def main(scratch):
    with cluster(scratch / "servers") as servers:
        (store := open_store(os.environ["EARMARK_STORE"])).create()
        costs, size, moved = real_costs(servers, store)
        print("A worker's seconds for it:", ", ".join(f"{k} {v:.2f}" for k, v in costs.items()))
        # Fitting the space or the classifier again would need real packs, and its cost is capped.
        space = current_model(store, "main").space
        with (
            patch("earmark.pipelines.index.fit_space", return_value=space),
            patch("earmark.pipelines.build._GROWTH", np.inf),
        ):
            for workers in [*map(int, sys.argv[1:])] or HOURS:
                taken = replay(servers, scratch / str(workers), workers, costs, size)
    project(sum(costs.values()), moved, taken)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
