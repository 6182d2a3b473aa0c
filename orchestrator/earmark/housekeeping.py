"""An archive's versions, and clearing the store of what nothing needs."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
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

_NOTICE, _NOTICE_SECONDS = "collecting", 120  # long enough for clocks to differ a little
_ID = r"\d{8}-\d{6}-[0-9a-f]{9}"
_HASH = re.compile(r"(units/[a-z_]+-\d+|packs|inputs|experts|uploads)/[0-9a-f]{32}")
_DELETED_AT_ONCE = 500


@dataclass(frozen=True)
class Version:
    version: str
    current: bool
    created: str
    parent: str | None
    job: str
    recipe: str
    expansion: float
    counts: dict[str, int]
    bytes: int


@dataclass
class Collected:
    keys: int = 0
    bytes: int = 0
    notes: list[str] = field(default_factory=list)


def list_versions(store: Store, archive: str) -> list[Version]:
    current = versions.read_pointer(store, archive).version
    return [
        Version(
            *(m.version, m.version == current, m.created, m.parent, m.job, m.recipe.name),
            *(m.recipe.expansion, m.counts),
            sum(file.size for file in m.files.values()),
        )
        for version in versions.versions_of(store, archive)
        if Model.is_kept(store, archive, version)
        for m in [Model(store, archive, version).manifest]
    ]


def roll_back(backend: Backend, archive: str, version: str | None) -> None:
    """Make a kept version current: by default the current one's parent."""
    store, lease = backend.store, backend.lease(f"archive-{archive}")
    current = backend.shelf.current(archive).manifest
    version = version or current.parent
    if version not in [kept.version for kept in list_versions(store, archive)]:
        wanted = f"version {version!r}" if version else "earlier version"
        raise EarmarkError(f"Archive {archive!r} keeps no {wanted}. `earmark models` lists them.")
    try:
        if not lease.acquire(wait=1) or _is_collecting(store):
            raise EarmarkError("An index job or gc is running. Wait for it, or cancel it.")
        if not Model(store, archive, version).is_intact():
            raise EarmarkError(f"Version {version} is damaged.")
        pointer = versions.read_pointer(store, archive)
        versions.make_current(store, archive, version, after=pointer, turn=versions.new_id())
    finally:
        lease.release()


def forget_job(store: Store, job_id: str) -> None:
    if load_job(store, job_id).ended:
        own = [f"{folder}/{job_id}" for folder in ("jobs", "plans", "failures")]
        store.delete(own + part_keys(store, job_id))


def await_collector(driver: Driver) -> None:
    """Call once the job is pending. Either gc then sees the job, or the job sees gc and waits."""
    while _is_collecting(driver.store):
        driver.job.waiting = "`earmark gc` is running."
        driver.report()
        time.sleep(0.2)
    driver.job.waiting = None


def collect(backend: Backend, *, keep: int, job_days: float | None, dry_run: bool) -> Collected:
    """Remove what no kept model, indexed track or live job needs, in the whole store."""
    store, collected, lease = backend.store, Collected(), backend.lease("gc")
    if not store.keys("jobs") and not store.sizes("archives"):
        return collected
    if not lease.acquire(wait=0):
        raise EarmarkError("Another `earmark gc` is running on this store.")
    notice = _Notice(store)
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
        store.delete([_NOTICE])
        lease.release()
    return collected


class _Notice:
    """Tells new jobs to wait. It is in the store, where jobs of every mode can see it."""

    def __init__(self, store: Store) -> None:
        self._store, self._until = store, 0.0
        self.renew()

    def renew(self) -> None:
        if 0 < self._until < time.time() + 10:
            raise EarmarkError("gc was held up for so long that jobs may have begun. Run it again.")
        if self._until < time.time() + _NOTICE_SECONDS - 5:
            self._until = time.time() + _NOTICE_SECONDS
            self._store.write(_NOTICE, str(self._until).encode())


def _is_collecting(store: Store) -> bool:
    try:
        return float(store.read(_NOTICE)) > time.time()
    except FileNotFoundError:
        return False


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
