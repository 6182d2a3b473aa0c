"""From format 1, which release 0.1.0 wrote. No audio is read.

Features are repacked, and each kept version is learnt again from them, under its own id and with
its own encoder. Every step can be repeated, and nothing old is deleted until all that is new has
been written. Only keys of Earmark's own making are touched, since a store may share its folder.
"""

import hashlib
import json
import logging
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from msgspec.structs import replace as evolve

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.lifecycle import job_lease
from earmark.jobs.plan import save_plan
from earmark.jobs.record import Job, pending_ids
from earmark.migration.format_1_outcomes import migrate_outcomes
from earmark.migration.format_1_records import (
    Json,
    entry_of,
    name_of,
    plan_of,
    read_record,
    settings_of,
    sources_of,
)
from earmark.pipelines.damage import HASH, keys_like
from earmark.pipelines.index import learn
from earmark.pipelines.ingest.planning import known_entries
from earmark.pipelines.ingest.reading import Corpus, read_tracks
from earmark_core.errors import EarmarkError
from earmark_core.index.manifest import manifest_key, write_manifest
from earmark_core.index.model import Model, open_model
from earmark_core.index.recipes import Settings
from earmark_core.index.versions import kept_versions, make_current, read_pointer
from earmark_core.labels.entry import Entry
from earmark_core.labels.lineage import Location, file_id
from earmark_core.labels.log import RECORD_ID, LabelLog, LogRecord
from earmark_core.store import FolderStore, Store
from earmark_core.store.codec import digest
from earmark_core.store.ids import ID_PATTERN, new_id
from earmark_core.store.records import SPARE
from earmark_workers.tasks.base import Task
from earmark_workers.tasks.files import Files, Outcome

T = TypeVar("T")

_MODEL_FILE = rf"models/{ID_PATTERN}/(catalogue\.sqlite|made_from\.txt|[a-z_]+\.np[yz])"
_FEATURES_LOST = "its stored features were damaged. Index it again"

log = logging.getLogger("earmark")


class _OfflineDriver(Driver):
    """It runs tasks as a job's driver does, but opens no audio and leaves no job in the history."""

    def report(self, *, now: bool = False) -> None:
        pass

    def check_leases(self) -> None:
        pass

    def run_on_files(
        self,
        name: str,
        batches: Iterable[Files],
        make_task: Callable[[Files], Task[list[Outcome[T]]]],
        *,
        reused: int = 0,
        crash_is_final: bool = False,
    ) -> Iterator[Outcome[T]]:
        return (Outcome(key, error=_FEATURES_LOST) for batch in batches for key in batch)


def migrate(backend: Backend) -> None:
    store = backend.store
    _refuse_running_jobs(backend)
    obsolete = migrate_outcomes(store)
    # A cluster may have no workers yet, or only those of the old release.
    with (Backend(store) if backend.mode == "cluster" else backend).runner() as runner:
        marks = keys_like(store, "archives", r"[^/]+/(current|models|corrections)/.*")
        for archive in sorted({key.split("/")[1] for key in marks}):
            job = Job("migration", "index", archive, [])
            driver = _OfflineDriver(job, store, job_lease(backend, job.id), None)
            driver.runner = runner
            obsolete += _migrate_archive(driver)
    _migrate_plans(store)
    for key in keys_like(store, "requests", f"{HASH}/{ID_PATTERN}"):
        store.write(key, b"")  # Requests are now hashed another way, and an empty hash fits any.

    store.delete(obsolete)
    _complete_spares(store)
    store.delete(keys_like(store, "archives", f"[^/]+/{_MODEL_FILE}"))
    store.delete(keys_like(store, "experts", HASH))
    store.delete(keys_like(store, "units", rf"[a-z_]+-\d+/{HASH}"))  # last, as they name the packs
    _remove_folders(store)


def _refuse_running_jobs(backend: Backend) -> None:
    """Only the old release can be driving one, and it would go on writing the old format."""
    for job_id in pending_ids(backend.store):
        lease = job_lease(backend, job_id)
        if not lease.acquire(wait=backend.takeover + 1):
            raise EarmarkError(
                f"An older Earmark is running job {job_id} in {backend.store.address}, so the "
                "store cannot be upgraded yet. Wait for the job, or stop that Earmark."
            )
        lease.release()


def _migrate_archive(driver: Driver) -> list[str]:
    """Returns the keys that it has made obsolete, besides the models' own files."""
    store, archive = driver.store, driver.job.archive
    manifests = _usable_manifests(store, archive)
    current = read_pointer(store, archive).version
    is_old = current is not None and manifests[current]["format"] == 1
    rows = _catalogue_rows(store, archive, manifests[current]) if current and is_old else []
    obsolete = _migrate_corrections(store, archive, rows)

    # The current version goes first. The others take their file ids and much else from it.
    base = None
    for version in sorted(manifests, key=lambda version: version != current):
        if (old := manifests[version])["format"] == 1:
            own = _catalogue_rows(store, archive, old) if base else rows
            _migrate_version(driver, old, [entry_of(row) for row in own], base)
        base = base or open_model(store, archive, version)
    stored = keys_like(store, f"archives/{archive}/models", rf"{ID_PATTERN}/manifest\.json")
    return obsolete + [key for key in stored if key.split("/")[3] not in manifests]


def _usable_manifests(store: Store, archive: str) -> dict[str, Json]:
    """By version, oldest first. If the current one is damaged, the newest other takes its place."""
    versions, pointer = kept_versions(store, archive), read_pointer(store, archive)
    found = {version: read_record(store, manifest_key(archive, version)) for version in versions}
    manifests = {version: manifest for version, manifest in found.items() if manifest}
    if pointer.version and pointer.version not in manifests:
        log.warning("The current model of archive %r is lost. Index its sources again.", archive)
        if manifests:
            make_current(store, archive, max(manifests), after=pointer, fence=new_id())
        else:
            store.delete(keys_like(store, f"archives/{archive}/current", rf".*\.{ID_PATTERN}"))
    return manifests


def _catalogue_rows(store: Store, archive: str, manifest: Json) -> list[Json]:
    """Empty if the catalogue is damaged. The version keeps its sources, to be indexed again."""
    key = f"archives/{archive}/models/{manifest['version']}/catalogue.sqlite"
    # By its checksum, since SQLite misses some damage and also fails on faults that will pass.
    with suppress(FileNotFoundError), (path := store.local(key)).open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
        if checksum == manifest["files"]["catalogue.sqlite"]["sha256"]:
            with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
                rows = database.execute("SELECT entry FROM entries ORDER BY rowid")
                return [json.loads(row) for (row,) in rows]
    log.warning(
        "%s/%s is damaged, so that version has no tracks. Its sources were: %s",
        store.address,
        key,
        ", ".join(source.path for source in sources_of(manifest)),
    )
    return []


def _migrate_corrections(store: Store, archive: str, rows: list[Json]) -> list[str]:
    """Append them to the label log, and return the keys of those that it now holds.

    `rows` are the current catalogue's.
    """
    labels, migrated = LabelLog().refreshed(store, archive), []
    logged = {_correction_name(record.path) for record in labels.records.values()}
    row_of = {_correction_name(row["file"]["path"]): row for row in rows}
    for key in keys_like(store, f"archives/{archive}/corrections", HASH):
        if name_of(key) not in logged:
            if not (record := _log_record(read_record(store, key), row_of.get(name_of(key)))):
                continue  # It stays, for a person to read what is left of it.
            labels.append(store, archive, record)
        migrated.append(key)
    return migrated


def _correction_name(path: str) -> str:
    return digest(os.fsencode(path))


def _log_record(correction: Json | None, row: Json | None) -> LogRecord | None:
    """It has the id that its entry is about to get. Without an entry, its sound adopts it later."""
    if row:
        path, track, seconds = row["file"]["path"], row["track"], row["seconds"]
        words = correction["words"] if correction else row["correction"]  # as it was last learnt
    elif correction:
        path, track, seconds = correction["path"], correction["track"], None
        words = correction["words"]
    else:
        return None
    record = LogRecord("correction", file_id(Location(path, track)), path, track, seconds, words)
    return record if words else None


def _migrate_version(driver: Driver, old: Json, entries: list[Entry], base: Model | None) -> None:
    store, archive, settings = driver.store, driver.job.archive, settings_of(old["recipe"])
    labels, before = LabelLog().refreshed(store, archive), list(known_entries(base).values())
    manifest = learn(driver, _corpus(driver, entries, settings), settings, labels, before, base)
    identity = {name: old[name] for name in ("version", "parent", "created", "job")}
    # Leases bind only one mode. Another may have migrated meanwhile, and deleted what this read.
    if read_record(store, manifest_key(archive, old["version"])) == old:
        write_manifest(store, archive, replace(manifest, sources=sources_of(old), **identity))


def _corpus(driver: Driver, entries: list[Entry], settings: Settings) -> Corpus:
    """A file whose features are lost is listed as failed, until an index job decodes it again."""
    read = read_tracks(driver, [e for e in entries if not e.error], settings, fits_space=False)
    lost = [evolve(entry, seconds=None) for entry in read.entries if entry.error]
    if lost:
        log.warning(
            "Archive %r has lost the features of %d files, such as %s. Index them again.",
            driver.job.archive,
            len(lost),
            lost[0].path,
        )
    usable = [entry for entry in read.entries if not entry.error]
    failed = [entry for entry in entries if entry.error]
    return Corpus(sorted(usable + lost + failed, key=lambda entry: entry.path), read.tracks)


def _complete_spares(store: Store) -> None:
    """An interruption may have come between a record and its spare."""
    records = rf"[^/]+/(labels/{RECORD_ID.pattern}|models/{ID_PATTERN}/manifest\.json|last-seen)"
    for key in keys_like(store, "archives", records):
        if not store.exists(key + SPARE) and read_record(store, key):
            store.write(key + SPARE, store.read(key))


def _migrate_plans(store: Store) -> None:
    @lru_cache(maxsize=2)
    def paths_in(archive: str, version: str | None) -> list[str]:
        if not version or not read_record(store, manifest_key(archive, version)):
            return []
        return list(known_entries(open_model(store, archive, version)))

    for key in keys_like(store, "plans", ID_PATTERN):
        if (old := read_record(store, key)) and "asked" in old:
            job = read_record(store, f"jobs/{name_of(key)}")
            paths = paths_in(job["archive"], old["model"]) if job and old["scope"] else []
            save_plan(store, name_of(key), plan_of(old, paths))


def _remove_folders(store: Store) -> None:
    """A folder store's empty ones, or else this machine's copies of the old models."""
    if not isinstance(store, FolderStore):
        shutil.rmtree(store.scratch / "archives", ignore_errors=True)
        return
    for pattern in ("units/*-[0-9]", "units", "experts", "archives/*/corrections"):
        for folder in list(store.root.glob(pattern)):
            with suppress(OSError):
                folder.rmdir()
