"""A job is a record in the store."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

from earmark_core.errors import EarmarkError, NotFoundError
from earmark_core.store import Store
from earmark_core.store.base import REWRITE_SECONDS
from earmark_core.store.codec import to_json
from earmark_core.store.ids import ID_PATTERN, now
from earmark_core.store.records import read_each, read_record
from earmark_core.store.sources import is_remote

FAILURES_LISTED = 100

State = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass
class Stage:
    """Counts are of files in the stages that read them, and of tasks in the others."""

    name: str
    done: int = 0
    total: int = 0
    reused: int = 0  # of `done`, how much was found finished in the store
    seconds: float = 0.0
    rate: float | None = None  # of `done`, each second
    seconds_left: float | None = None


@dataclass(frozen=True)
class Failure:
    path: str
    error: str


@dataclass(frozen=True)
class Caveat:
    """Something to know of a file that was used all the same."""

    path: str
    warning: str


@dataclass
class Job:
    id: str
    kind: str
    archive: str
    sources: list[str]
    state: State = "queued"
    mode: str = "embedded"
    detached: bool = False
    created: str = field(default_factory=now)
    updated: str = field(default_factory=now)
    stages: list[Stage] = field(default_factory=list)
    failed_count: int = 0
    failed: list[Failure] = field(default_factory=list)  # the first FAILURES_LISTED
    warning_count: int = 0
    warnings: list[Caveat] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    waiting: str | None = None  # why it is not advancing
    error: str | None = None  # why it failed or was cancelled
    result: dict[str, Any] = field(default_factory=dict)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def restart(self, stages: list[Stage], notes: list[str]) -> None:
        """Each driver counts afresh, and finds finished work in the store."""
        self.state, self.stages, self.notes = "running", stages, notes
        self.failed_count, self.failed, self.waiting, self.error = 0, [], None, None
        self.warning_count, self.warnings = 0, []

    def stage(self, name: str) -> Stage:
        """The stage of that name, which is added if it is new."""
        if not any(stage.name == name for stage in self.stages):
            self.stages.append(Stage(name))
        return next(stage for stage in self.stages if stage.name == name)

    def add_warning(self, path: str, warning: str) -> None:
        self.warning_count += 1
        if len(self.warnings) < FAILURES_LISTED:
            self.warnings.append(Caveat(path, warning))

    def add_failure(self, path: str, error: str) -> None:
        self.failed_count += 1
        if len(self.failed) < FAILURES_LISTED:
            self.failed.append(Failure(path, error))


class JobFailedError(EarmarkError):
    """A job that started and could not finish. `job` is its record."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.error)
        self.job = job


def save_job(store: Store, job: Job) -> None:
    """In S3 it may wait a moment, since another process may just have written the record."""
    if is_remote(store.address):
        age = (datetime.now(UTC) - datetime.fromisoformat(job.updated)).total_seconds()
        time.sleep(max(0, REWRITE_SECONDS - abs(age)))
    _write(store, job)


def _write(store: Store, job: Job) -> None:
    job.updated = now()
    store.write(f"jobs/{job.id}", to_json(job))


def open_job(store: Store, job: Job) -> None:
    (save_job if store.exists(f"jobs/{job.id}") else _write)(store, job)
    store.write(f"pending/{job.id}", b"")


def close_job(store: Store, job: Job) -> None:
    job.waiting = None
    save_job(store, job)
    store.delete([f"pending/{job.id}"])


def pending_ids(store: Store) -> list[str]:
    """The jobs of all archives that have not ended, oldest first, without reading any record."""
    return _ids_under(store, "pending")


def pending_jobs(store: Store) -> list[Job]:
    """Those that have not ended, and whose records can be read."""
    keys = [f"jobs/{job_id}" for job_id in pending_ids(store)]
    return [job for _, job in read_each(store, keys, Job) if not job.ended]


def _ids_under(store: Store, folder: str) -> list[str]:
    names = (key.rpartition("/")[2] for key in store.keys(folder))
    return [name for name in names if re.fullmatch(ID_PATTERN, name)]


def cancel_key(job_id: str) -> str:
    return f"cancel/{job_id}"


def load_job(store: Store, job_id: str) -> Job:
    with suppress(FileNotFoundError):
        if re.fullmatch(r"[0-9a-f-]{1,64}", job_id):
            return read_record(store, f"jobs/{job_id}", Job)
    raise NotFoundError(f"There is no job {job_id!r}. `earmark jobs` lists them.")


def load_jobs(store: Store, archive: str, *, after: str = "", last: int | None = None) -> list[Job]:
    """Oldest first."""
    keys = [f"jobs/{id}" for id in reversed(_ids_under(store, "jobs")) if id > after]
    jobs = (job for _, job in read_each(store, keys, Job) if job.archive == archive)
    return list(islice(jobs, last))[::-1]
