"""Clear the store of what nothing needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from earmark.jobs.backend import Backend
from earmark.jobs.gc_lock import GcLock
from earmark.jobs.plan import load_plan, plan_key
from earmark.jobs.record import Job, load_job, pending_ids
from earmark.pipelines.ingest.reading import subject_of
from earmark.pipelines.tag_results import part_keys
from earmark_core.errors import EarmarkError
from earmark_core.index.manifest import manifest_key
from earmark_core.index.model import Model, open_model
from earmark_core.index.versions import kept_versions, read_pointer
from earmark_core.store import Store
from earmark_core.store.ids import ID_PATTERN
from earmark_core.store.objects import OBJECTS, Ref, load
from earmark_workers.tasks import files
from earmark_workers.tasks.base import DEFINITIONS
from earmark_workers.tasks.files import Encoded, Outcome, Upload

_HASHED = re.compile(rf"(tasks/[a-z_]+-\d+|inputs|{OBJECTS}|packs|uploads)/[0-9a-f]{{32}}")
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
        live = [job for id in pending_ids(store) if not (job := load_job(store, id)).ended]
        if live:
            collected.notes.append(
                f"Unfinished jobs may yet use more, which is kept: {', '.join(j.id for j in live)}"
            )
        doomed: dict[str, int] = {}
        for found in _garbage(store, live, keep, job_days):
            lock.renew()
            doomed |= found
        keys = [] if dry_run else list(doomed)
        for start in range(0, len(keys), _DELETED_AT_ONCE):
            lock.renew()
            store.delete(keys[start : start + _DELETED_AT_ONCE])
        collected.keys, collected.bytes = len(doomed), sum(doomed.values())
    finally:
        lock.release()
        lease.release()
    return collected


def forget_results_with_objects(store: Store) -> None:
    """Make every task that saves objects run again, and so mend those that are damaged."""
    for definition in DEFINITIONS.values():
        if definition.saves_objects:
            store.delete(store.keys(definition.folder))


def _garbage(
    store: Store, live: list[Job], keep: int, job_days: float | None
) -> Iterator[dict[str, int]]:
    """Keys with their sizes, a few at a time. What points to a key comes before that key.

    Of an archive's own keys only manifests and pointers can be garbage. The label log never is.
    """
    kept: list[Model] = []
    published = store.sizes("archives")
    for archive in sorted({key.split("/")[1] for key in published}):
        jobs = [job for job in live if job.archive == archive]
        wanted = _versions_to_keep(store, archive, jobs, keep)
        kept += [
            open_model(store, archive, v) for v in wanted if manifest_key(archive, v) in published
        ]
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
    if all(job.kind == "tag" for job in live):
        yield from _unused_work(store, kept, uploads_too=not live)


def _versions_to_keep(store: Store, archive: str, live: list[Job], keep: int) -> set[str]:
    wanted = {*kept_versions(store, archive)[-keep:], read_pointer(store, archive).version}
    for job in live:
        wanted.add(job.result.get("model"))
        if store.exists(plan_key(job.id)):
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


def _unused_work(store: Store, kept: list[Model], *, uploads_too: bool) -> Iterator[dict[str, int]]:
    needed: set[str] = set()  # keys, tracks and files' identities
    for model in kept:
        needed.update(ref.key for ref in model.manifest.objects())
        if classifier := model.manifest.classifier:
            needed.update(load(store, classifier.work, list[str]))
        for entry in model.entries():
            needed.update((entry.file.identity, entry.track or "", entry.file.upload or ""))
        yield {}

    for definition in (files.hash_files, files.upload_files, files.encode_files):
        for key in store.keys(definition.folder):
            outcomes: list[Outcome[object]] = load(store, Ref(key), definition.hints["return"])
            if any(subject_of(outcome.name) in needed for outcome in outcomes):
                needed.add(key)
                needed.update(filter(None, (_key_in(outcome.value) for outcome in outcomes)))
            yield {}

    # A live tag job may be about to reuse an upload, or to read the result of its own task.
    of_tag_jobs = (files.hash_files.folder, files.upload_files.folder, files.tag_files.folder)
    spared = () if uploads_too else (*of_tag_jobs, "uploads")
    for folder in ("tasks", "inputs", OBJECTS, "packs", "uploads"):
        yield {
            key: size
            for key, size in store.sizes(folder).items()
            # Only names of our own making, in case the store shares a folder with other things.
            if _HASHED.fullmatch(key) and key not in needed and not key.startswith(spared)
        }


def _key_in(value: object) -> str | None:
    if isinstance(value, Encoded) and value.run:
        return value.run.pack
    return value.key if isinstance(value, Upload) else None
