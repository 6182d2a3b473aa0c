"""Clear the store of what nothing needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from earmark.jobs.backend import Backend
from earmark.jobs.notice import Notice
from earmark.jobs.plan import load_plan, plan_key
from earmark.jobs.record import Job, load_job, pending_ids
from earmark.stages.results import part_keys
from earmark_core.errors import EarmarkError
from earmark_core.storage import versions
from earmark_core.storage.formats import read_json
from earmark_core.storage.published import Model, version_folder
from earmark_core.storage.store import Store
from earmark_workers import files
from earmark_workers.files import Outcome

_ID = r"\d{8}-\d{6}-[0-9a-f]{9}"
_HASH = re.compile(r"(units/[a-z_]+-\d+|packs|inputs|experts|uploads)/[0-9a-f]{32}")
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
    notice = Notice(store)
    try:
        live = [job for id in pending_ids(store) if not (job := load_job(store, id)).ended]
        if live:
            collected.notes.append(
                f"Unfinished jobs may yet use more, which is kept: {', '.join(j.id for j in live)}"
            )
        doomed: dict[str, int] = {}
        for found in _garbage(store, live, keep, job_days):
            notice.renew()
            doomed |= found
        keys = [] if dry_run else list(doomed)
        for start in range(0, len(keys), _DELETED_AT_ONCE):
            notice.renew()
            store.delete(keys[start : start + _DELETED_AT_ONCE])
        collected.keys, collected.bytes = len(doomed), sum(doomed.values())
    finally:
        notice.remove()
        lease.release()
    return collected


def _garbage(
    store: Store, live: list[Job], keep: int, job_days: float | None
) -> Iterator[dict[str, int]]:
    """Keys with their sizes, a few at a time. What points to a key comes before that key."""
    kept: list[Model] = []
    published = store.sizes("archives")
    for archive in sorted({key.split("/")[1] for key in published}):
        wanted = _versions_to_keep(store, archive, [j for j in live if j.archive == archive], keep)
        kept += [Model(store, archive, v) for v in wanted if Model.is_kept(store, archive, v)]
        pattern = re.compile(
            rf"({re.escape(version_folder(archive, ''))}|.*/current/.*\.)({_ID}).*"
        )
        # A live index job may have stored a version that it has yet to point to.
        busy = min((j.id for j in live if (j.archive, j.kind) == (archive, "index")), default="~")
        yield {
            key: published[key]
            for key in sorted(published, key=lambda key: not key.endswith("manifest.json"))
            if key.startswith(f"archives/{archive}/") and (found := pattern.fullmatch(key))
            if found[2] not in wanted and found[2] < busy
        }
    yield _dated(store, "scratch", 1, live)
    if job_days is not None:
        for folder in ("requests", "jobs", "plans", "failures", "results", "cancel"):
            yield _dated(store, folder, job_days, live)
    if all(job.kind == "tag" for job in live):
        yield from _unused_work(store, kept, uploads_too=not live)


def _versions_to_keep(store: Store, archive: str, live: list[Job], keep: int) -> set[str]:
    every = versions.versions_of(store, archive)
    wanted = {*every[-keep:], versions.read_pointer(store, archive).version}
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
        if (found := re.search(rf"/({_ID})(/|$)", key))
        and found[1] < before
        and found[1] not in ids
    }


def _unused_work(store: Store, kept: list[Model], *, uploads_too: bool) -> Iterator[dict[str, int]]:
    needed: set[str] = set()  # keys, tracks and files' identities
    for model in kept:
        needed.update(model.made_from)
        for entry in model.catalogue.entries():
            needed.update((entry.file.identity, entry.track or "", entry.file.upload or ""))
        yield {}
    for kind in (files.fingerprint, files.upload, files.features):
        for key in store.keys(kind.folder):
            outcomes = read_json(store, key, list[Outcome])
            if any(files.subject_of(outcome.name) in needed for outcome in outcomes):
                needed.add(key)
                needed.update(files.keys_in(outcomes))
            yield {}
    folders = ["units", "inputs", "experts", "packs", *(["uploads"] if uploads_too else [])]
    # A live tag job may be about to reuse an upload, or to read one of its own units.
    spared = (
        () if uploads_too else (files.fingerprint.folder, files.upload.folder, files.tags.folder)
    )
    for folder in folders:
        yield {
            key: size
            for key, size in store.sizes(folder).items()
            # Only names of our own making, in case the store shares a folder with other things.
            if _HASH.fullmatch(key) and key not in needed and not key.startswith(spared)
        }
