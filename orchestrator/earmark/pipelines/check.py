"""Verify a whole store, and repair it. Nothing that a person wrote is ever deleted."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec.structs import replace as evolve

from earmark.jobs.backend import Backend
from earmark.jobs.plan import Plan
from earmark.jobs.record import Job, load_job, pending_ids, save_job
from earmark.pipelines.damage import (
    Problem,
    damaged_work,
    discard_work,
    keys_like,
    unreadable_records,
)
from earmark.pipelines.ingest.planning import as_listed, known_entries
from earmark.pipelines.tag_results import Part, missing_parts
from earmark.pipelines.uploads import forget_uploads
from earmark_core.errors import DamageError, EarmarkError
from earmark_core.index import versions
from earmark_core.index.manifest import FORMAT_KEY, Manifest, manifest_key
from earmark_core.index.model import current_model, open_model
from earmark_core.labels.entry import Entry
from earmark_core.labels.lineage import Location
from earmark_core.labels.log import RECORD_ID, LogRecord
from earmark_core.store import Store
from earmark_core.store.ids import ID_PATTERN, new_id
from earmark_core.store.objects import OBJECTS, has_its_checksum
from earmark_core.store.records import ALTERED, MISSING, SPARE, UNREADABLE, read_each
from earmark_core.store.sources import open_source, stat_file, track_of

SET_ASIDE = "damaged"  # the folder for what a repair takes out of use, which `gc` leaves alone

RunIndex = Callable[[str, Plan], object]  # an index job on the archive of that name

_JOB_RECORDS: dict[str, Any] = {"jobs": Job, "plans": Plan, "failures": list[str]}
_WITH_SPARES: dict[str, Any] = {  # by key within an archive
    f"labels/{RECORD_ID.pattern}": LogRecord,
    rf"models/{ID_PATTERN}/manifest\.json": Manifest,
    "last-seen": dict[str, Location],
}
_NOT_OURS = "is not a file of Earmark's"


def check(backend: Backend, run_index: RunIndex | None) -> list[Problem]:
    """With a way to `run_index`, it repairs."""
    store = backend.store
    if not store.keys("jobs") and not store.sizes("archives"):
        return []
    checker = _Checker(backend, run_index)
    checker.check_copies()
    checker.check_spares()
    checker.check_strays()
    checker.check_jobs()
    checker.check_models()
    return list({problem.key: problem for problem in checker.problems}.values())


@dataclass
class _Checker:
    backend: Backend
    run_index: RunIndex | None
    problems: list[Problem] = field(default_factory=list)

    @property
    def store(self) -> Store:
        return self.backend.store

    @property
    def repairs(self) -> bool:
        return self.run_index is not None

    def check_spares(self) -> None:
        """Of the two copies of a record, a good one mends the other."""
        kinds = {FORMAT_KEY: int}
        for pattern, kind in _WITH_SPARES.items():
            keys = keys_like(self.store, "archives", rf"[^/]+/{pattern}(\{SPARE})?")
            kinds |= {key.removesuffix(SPARE): kind for key in keys}
        for key, kind in kinds.items():
            faults = {
                own: fault for own in (key, key + SPARE) if (fault := self._fault_of(own, kind))
            }
            good = next((own for own in (key, key + SPARE) if own not in faults), None)
            for own, fault in faults.items():
                self._set_aside(own, fault if good else f"{fault}, and it has no good copy")
                if good and self.repairs:
                    self.store.write(own, self.store.read(good))

    def check_strays(self) -> None:
        """Such as desktop.ini, and marks of jobs that have no record."""
        known = {"current": versions.POINTER_NAME.pattern, "labels": rf"{RECORD_ID.pattern}.*"}
        strays = keys_like(self.store, "pending", f"(?!{ID_PATTERN}$).*")
        for folder, name in known.items():
            strays += keys_like(self.store, "archives", f"[^/]+/{folder}/(?!{name}$).*")
        for key in strays:
            self._set_aside(key, _NOT_OURS)

    def check_jobs(self) -> None:
        store = self.store
        for folder, kind in _JOB_RECORDS.items():
            for fault in unreadable_records(store, keys_like(store, folder, ID_PATTERN), kind):
                self._set_aside(fault.key, fault.problem)
        for job_id in pending_ids(store):
            if not store.exists(f"jobs/{job_id}"):
                self._set_aside(f"pending/{job_id}", "marks a job that has no record")
        parts = keys_like(store, "results", rf"{ID_PATTERN}/\d+")
        faults = list(unreadable_records(store, parts, Part))
        for _, job in read_each(store, keys_like(store, "jobs", ID_PATTERN), Job):
            faults += [Problem(key, MISSING) for key in missing_parts(store, job)]
        for fault in faults:
            self._set_aside(fault.key, fault.problem)
            if self.repairs:
                self._reopen(fault.key.split("/")[1])

    def check_models(self) -> None:
        """Damaged work is discarded, and an index job of no files then does it again."""
        store, faults = self.store, damaged_work(self.store)
        archives = sorted({key.split("/")[1] for key in keys_like(store, "archives", ".+/.+")})
        work, present = list(faults), set(store.keys(OBJECTS))
        for archive in archives:
            faults += self._missing_parts(archive, present)
        resent = {archive: self._damaged_uploads(archive, faults) for archive in archives}
        if not (faults and self.run_index):
            self.problems += faults
            return

        discard_work(store, work)
        forget_uploads(store, {entry.track or "" for own in resent.values() for entry in own})
        obstacles = [why for name in archives if (why := self._rebuild(name, resent[name]))]
        unmended: list[Problem] = []
        for archive in archives:
            self._damaged_uploads(archive, unmended)
        for fault in faults:
            why = obstacles[0] if obstacles else ""
            if fault.key in {own.key for own in unmended}:
                why = "Index its files again, from a machine that has them."
            problem = f"{fault.problem}. {why}" if why else fault.problem
            self.problems.append(Problem(fault.key, problem, repaired=not why))

    def _missing_parts(self, archive: str, present: set[str]) -> Iterator[Problem]:
        current = versions.read_pointer(self.store, archive).version
        if current and not versions.is_stored(self.store, archive, current):
            yield Problem(manifest_key(archive, current), "is lost, with what that version added")
        for version in versions.kept_versions(self.store, archive):
            with suppress(DamageError):
                refs = open_model(self.store, archive, version).manifest.objects()
                # A job may have published since the listing.
                absent = {ref.key for ref in refs} - present
                yield from (Problem(key, MISSING) for key in absent if not self.store.exists(key))

    def _damaged_uploads(self, archive: str, faults: list[Problem]) -> list[Entry]:
        """Adds to `faults`, and returns the entries whose uploaded copy is wrong."""
        entries = known_entries(current_model(self.store, archive)).values()
        uploaded = [entry for entry in entries if entry.file.upload and entry.track]
        damaged = []
        for entry in sorted(uploaded, key=lambda entry: entry.file.upload or ""):
            with suppress(OSError), open_source(entry.file, self.store) as copy:
                if track_of(copy) == entry.track:
                    continue
            damaged.append(entry)
            problem = f"does not hold the audio of {entry.path}"
            faults.append(Problem(entry.file.upload or "", problem))
        return damaged

    def check_copies(self) -> None:
        """This machine's copies of objects in S3. Any reader would mend them in the same way."""
        if str(self.store.scratch) != self.store.address:
            for path in (self.store.scratch / OBJECTS).glob("[!.]*"):
                if not has_its_checksum(path):
                    self.problems.append(Problem(str(path), f"{ALTERED} (a copy)", self.repairs))
                    if self.repairs:
                        self.store.drop_copies(f"{OBJECTS}/{path.name}")

    def _rebuild(self, archive: str, resent: list[Entry]) -> str | None:
        """Returns why it cannot be done, if it cannot."""
        assert self.run_index
        store, model = self.store, current_model(self.store, archive)
        if model is None:
            for key in keys_like(store, f"archives/{archive}", "current/.*"):
                self._move(key)
            return None
        at_hand = [e for e in resent if stat_file(e.path).identity == e.file.identity]
        entries = [evolve(as_listed(e), file=stat_file(e.path)) for e in at_hand]
        paths = [entry.path for entry in entries]
        try:
            self.run_index(
                archive, Plan(entries, model.manifest.version, retried=paths, mends=True)
            )
        except EarmarkError as error:
            return str(error)
        for version in versions.kept_versions(store, archive):
            with suppress(DamageError):
                if open_model(store, archive, version).is_intact():
                    continue
            for key in keys_like(store, f"archives/{archive}/models/{version}", ".*"):
                self._move(key)
        return None

    def _reopen(self, job_id: str) -> None:
        with suppress(EarmarkError):
            if (job := load_job(self.store, job_id)).state == "done":
                error = f"Some of its results were damaged. Run: earmark retry {job.id}"
                save_job(self.store, replace(job, state="failed", error=error))

    def _fault_of(self, key: str, kind: Any) -> str | None:
        if not self.store.exists(key):
            return MISSING
        return UNREADABLE if any(unreadable_records(self.store, [key], kind)) else None

    def _set_aside(self, key: str, problem: str) -> None:
        if self.repairs and self.store.exists(key):
            problem += f". It is now {self._move(key)}"
        self.problems.append(Problem(key, problem, self.repairs))

    def _move(self, key: str) -> str:
        target = f"{SET_ASIDE}/{new_id()}/{key}"
        self.store.write(target, self.store.read(key))
        self.store.delete([key])
        return target
