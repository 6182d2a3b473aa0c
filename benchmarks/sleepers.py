"""Many workers in one process. They take real messages and store likely outputs, but only sleep.

Run by replay.py: python benchmarks/sleepers.py WORKERS COSTS_AS_JSON
"""

import base64
import json
import os
import sys
import threading
import time
from contextlib import suppress
from functools import cache

import numpy as np

from earmark import ServiceError, Worker, __version__
from earmark_core.features.listening import Reading
from earmark_core.models.word_index import Scored
from earmark_core.store.codec import digest, from_json, read_npz, to_json, to_npz
from earmark_core.store import open_store
from earmark_workers import scoring
from earmark_workers.cluster.broker import BEAT, Broker
from earmark_workers.cluster.tickets import claimed, send_reply
from earmark_workers.tasks.files import Outcome
from earmark_workers.tasks.base import Reply, Unit

HOUR, WINDOWS = 3600, 720  # the length of every file, in seconds and in windows


def pretend(unit):
    """The hours of audio in a unit, and an output of the right form and size."""
    kind = unit.kind.partition("-")[0]
    if kind in ("embed", "score"):
        runs = unit.args["runs"]
        windows = sum(stop - first for _, first, stop, _ in runs)
        return windows / WINDOWS, rows(kind, windows, len(runs))
    files = unit.args["files"]
    if kind == "fingerprint":
        return len(files), to_json([Outcome(name, digest(name.encode())) for name in files])
    outcomes, first, pack = [], 0, f"packs/{digest(unit.key.encode())}"
    for row, (name, file) in enumerate(files.items()):
        end = file["end"] or HOUR
        stop = first + round((end - file["start"]) / HOUR * WINDOWS)
        reading = Reading(end, HOUR if end < HOUR else None, "", None)
        outcomes.append(Outcome(name, [pack, first, stop, row, reading]))
        first = stop
    return first / WINDOWS, to_json(outcomes)


@cache
def rows(kind, windows, runs):
    """A real unit's output, repeated."""
    record = {"embed": scoring.Embedded, "score": Scored}[kind]
    real = read_npz(store, store.keys(getattr(scoring, kind).folder)[0], record)
    counts = {name: runs if name == "prints" else windows for name in vars(real)}
    return to_npz(record(*(np.resize(a, (counts[n], *a.shape[1:])) for n, a in vars(real).items())))


def serve(raw):
    try:
        envelope, began = json.loads(raw), time.monotonic()
        ticket, (message, lease) = (
            envelope["headers"]["id"],
            json.loads(base64.b64decode(envelope["body"]))[0],
        )
        with suppress(ServiceError), claimed(broker, ticket, lease):
            hours, output = pretend(unit := from_json(message, Unit))
            store.write(unit.key, output)
            time.sleep(
                max(0, began + hours * costs[unit.kind.partition("-")[0]] - time.monotonic())
            )
            send_reply(broker, ticket, Reply("done"))
    finally:
        idle.release()


def announce():
    while True:
        for n in range(0, count, 10):
            broker.announce(Worker(f"index-{n}", "", "index", 10, 0, __version__))
        time.sleep(BEAT)


if __name__ == "__main__":
    count, costs = int(sys.argv[1]), json.loads(sys.argv[2])
    store = open_store(os.environ["EARMARK_STORE"])
    broker, idle = Broker(os.environ["EARMARK_BROKER"], store.address), threading.Semaphore(count)
    threading.Thread(target=announce, daemon=True).start()
    while idle.acquire():
        with broker.redis() as client:
            while not (popped := client.brpop(broker.prefix + broker.queue("index"), 1)):
                pass
        threading.Thread(target=serve, args=[popped[1]], daemon=True).start()
