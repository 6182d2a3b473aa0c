"""Open a store, and see what it holds."""

import re
import threading
from pathlib import Path

from earmark.api.service import Service
from earmark_workers.local.pool import ThreadPool
from migration.old_store import CORRECTIONS
from migration.scenarios import ARCHIVES, view
from running import wait_for


def opened(store, name="main"):
    """Its tasks run in this process."""
    archive = Service(store, name)
    archive._backend._open_runner = lambda: ThreadPool(archive._backend.store)
    return archive


def descriptions(archive):
    return {Path(file.path).name: file.description for file in archive.tracks()}


def best_described(archive, words):
    """By sound, among the short tracks that are described. A search favours the others."""
    hits = archive.search(words, by="sound", max_seconds=10)
    return next(Path(hit.path).name for hit in hits if hit.description)


def corrections(archive):
    return sorted(label.words for label in archive.labels())


def assert_whole(store, old):
    for name in ARCHIVES:
        assert view(opened(store, name)) == old.shown[name]
        assert corrections(opened(store, name)) == CORRECTIONS[name]


def drive(archive, *jobs):
    stop = threading.Event()
    driver = threading.Thread(target=archive.drive_jobs, args=(stop,))
    driver.start()
    try:
        wait_for(lambda: all(archive.status(job).ended for job in jobs))
    finally:
        stop.set()
        driver.join()
    return [archive.status(job) for job in jobs]


def keys_of(store):
    """Without the locks, and with the names that are drawn at random made alike."""
    keys = (path.relative_to(store).as_posix() for path in Path(store).rglob("*"))
    return sorted(re.sub("labels/.*", "labels/", k) for k in keys if not k.startswith("leases"))


def model_file(store, old, name, version=-1):
    return store / "archives/main/models" / old.shown["main"]["models"][version][0] / name
