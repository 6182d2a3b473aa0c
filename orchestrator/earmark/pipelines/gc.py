"""Clear the store of what nothing needs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from earmark.jobs.backend import Backend
from earmark.jobs.gc_lock import GcLock
from earmark.jobs.plan import load_plan
from earmark.jobs.record import Job, load_job, pending_jobs
from earmark.pipelines.damage import HASH, key_in, keys_like
from earmark.pipelines.ingest.reading import subject_of
from earmark.pipelines.tag_results import part_keys
from earmark.pipelines.uploads import blank_other_uploads
from earmark_core.errors import DamageError, EarmarkError
from earmark_core.index.model import Model, open_model
from earmark_core.index.versions import is_stored, kept_versions, read_pointer
from earmark_core.store import Store
from earmark_core.store.ids import ID_PATTERN
from earmark_core.store.objects import OBJECTS, load
from earmark_core.store.records import read_each
from earmark_workers.tasks import files

_HASHED = re.compile(rf"(tasks/[a-z_]+-\d+|inputs|{OBJECTS}|packs|uploads)/{HASH}")
_DELETED_AT_ONCE = 500


@dataclass
class Collected:
    keys: int = 0
    bytes: int = 0
    notes: list[str] = field(default_factory=list)


def forget_job(store: Store, job_id: str) -> None:
    if load_job(store, job_id).ended:
        own = [f"{folder}/{job_id}" for folder in ("jobs", "plans", "failures")]
        store.delete(own + part_keys(store, job_id))


def collect(backend: Backend, *, keep: int, job_days: float | None, dry_run: bool) -> Collected:
    """Remove what no kept model, indexed track or live job needs, in the whole store."""
    store, collected, lease = backend.store, Collected(), backend.lease("gc")
    if not store.keys("jobs") and not store.sizes("archives"):
        return collected
    if not lease.acquire(wait=0):
        raise EarmarkError("Another `earmark gc` is running on this store.")
    lock = GcLock(store)
    try:
        if live := pending_jobs(store):
            collected.notes.append(
                f"Unfinished jobs may yet use more, which is kept: {', '.join(j.id for j in live)}"
            )
        needed, doomed = _Needed(), dict[str, int]()
        for found in _garbage(store, live, keep, job_days, needed):
            lock.renew()
            doomed |= found
        keys = [] if dry_run else list(doomed)
        for start in range(0, len(keys), _DELETED_AT_ONCE):
            lock.renew()
            store.delete(keys[start : start + _DELETED_AT_ONCE])
        if not (dry_run or live or needed.faults):
            blank_other_uploads(store, needed.playable, lock.renew)
        collected.keys, collected.bytes = len(doomed), sum(doomed.values())
        collected.notes += [f"{why}. Until then, gc keeps all features." for why in needed.faults]
    finally:
        lock.release()
        lease.release()
    return collected


@dataclass
class _Needed:
    """What the kept models need."""

    names: set[str] = field(default_factory=set)  # keys, tracks and files' revisions
    # Audio that was removed from an archive does not wait for the older versions to go.
    playable: set[str] = field(default_factory=set)  # the current models' tracks
    faults: list[str] = field(default_factory=list)  # why there may be more

    def add(self, model: Model, *, is_current: bool) -> None:
        self.names.update(ref.key for ref in model.manifest.objects())
        if classifier := model.manifest.classifier:
            with suppress(DamageError):
                self.names.update(load(model.store, classifier.work, list[str]))
        for entry in (own for shard in model.shards for own in shard.live_entries.values()):
            self.names.update((entry.file.revision, entry.track or ""))
            if is_current:
                self.playable.add(entry.track or "")
                self.names.add(entry.file.upload or "")


def _garbage(
    store: Store, live: list[Job], keep: int, job_days: float | None, needed: _Needed
) -> Iterator[dict[str, int]]:
    """Keys with their sizes, a few at a time. What points to a key comes before that key.

    Of an archive's own keys only manifests and pointers can be garbage. The label log never is.
    """
    published = store.sizes("archives")
    for archive in sorted({key.split("/")[1] for key in published}):
        jobs = [job for job in live if job.archive == archive]
        wanted = _versions_to_keep(store, archive, jobs, keep)
        current, n_faults = read_pointer(store, archive).version, len(needed.faults)
        for version in wanted:
            try:
                if version == current or is_stored(store, archive, version):
                    needed.add(open_model(store, archive, version), is_current=version == current)
            except DamageError as error:
                needed.faults.append(str(error))
            yield {}
        if len(needed.faults) > n_faults:
            continue  # A repair may need an older version.
        pattern = re.compile(
            rf"archives/{re.escape(archive)}/(models/|current/.*\.)({ID_PATTERN}).*"
        )
        # A live index job may have stored a version that it has yet to point to.
        busy = min((job.id for job in jobs if job.kind == "index"), default="~")
        yield {
            key: size
            for key, size in sorted(published.items(), reverse=True)
            if (found := pattern.fullmatch(key)) and found[2] not in wanted and found[2] < busy
        }
    yield _dated(store, "scratch", 1, live)
    if job_days is not None:
        for folder in ("requests", "jobs", "plans", "failures", "results", "cancel"):
            yield _dated(store, folder, job_days, live)
    if all(job.kind == "tag" for job in live) and not needed.faults:
        yield from _unused_work(store, needed, uploads_too=not live)


def _versions_to_keep(store: Store, archive: str, live: list[Job], keep: int) -> set[str]:
    wanted = {*kept_versions(store, archive)[-keep:], read_pointer(store, archive).version}
    for job in live:
        wanted.add(job.result.get("model"))
        with suppress(FileNotFoundError, DamageError):
            wanted.add(load_plan(store, job.id).model)
    return {version for version in wanted if version}


def _dated(store: Store, folder: str, days: float, live: list[Job]) -> dict[str, int]:
    before = f"{datetime.now(UTC) - timedelta(days):%Y%m%d-%H%M%S}~"
    ids = {job.id for job in live}
    return {
        key: size
        for key, size in store.sizes(folder).items()
        if (found := re.search(rf"/({ID_PATTERN})(/|$)", key))
        and found[1] < before
        and found[1] not in ids
    }


def _unused_work(store: Store, needed: _Needed, *, uploads_too: bool) -> Iterator[dict[str, int]]:
    kept = set(needed.names)
    for definition, subjects in (
        (files.hash_files, needed.names),
        (files.encode_files, needed.names),
        (files.upload_files, needed.playable),
    ):
        keys = keys_like(store, definition.folder, HASH)
        for key, outcomes in read_each(store, keys, definition.hints["return"]):
            if any(subject_of(outcome.name) in subjects for outcome in outcomes):
                kept.update([key, *filter(None, map(key_in, outcomes))])
            yield {}

    # A live tag job may be about to reuse an upload, or to read the result of its own task.
    of_tag_jobs = (files.hash_files.folder, files.upload_files.folder, files.tag_files.folder)
    spared = () if uploads_too else (*of_tag_jobs, "uploads")
    for folder in ("tasks", "inputs", OBJECTS, "packs", "uploads"):
        yield {
            key: size
            for key, size in store.sizes(folder).items()
            # Only names of our own making, in case the store shares a folder with other things.
            if _HASHED.fullmatch(key) and key not in kept and not key.startswith(spared)
        }
