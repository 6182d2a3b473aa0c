"""A job is a record in the store."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from earmark_core.errors import EarmarkError, NotFoundError
from earmark_core.store import Store
from earmark_core.store.codec import from_json, to_json
from earmark_core.store.ids import now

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
    job.updated = now()
    store.write(f"jobs/{job.id}", to_json(job))


def open_job(store: Store, job: Job) -> None:
    save_job(store, job)
    store.write(f"pending/{job.id}", b"")


def close_job(store: Store, job: Job) -> None:
    job.waiting = None
    save_job(store, job)
    store.delete([f"pending/{job.id}"])


def pending_ids(store: Store) -> list[str]:
    """The jobs of all archives that have not ended, oldest first, without reading any record."""
    return [key.removeprefix("pending/") for key in store.keys("pending")]


def cancel_key(job_id: str) -> str:
    return f"cancel/{job_id}"


def load_job(store: Store, job_id: str) -> Job:
    with suppress(FileNotFoundError):
        if re.fullmatch(r"[0-9a-f-]{1,64}", job_id):
            return from_json(store.read(f"jobs/{job_id}"), Job)
    raise NotFoundError(f"There is no job {job_id!r}. `earmark jobs` lists them.")


def load_jobs(store: Store, archive: str, *, after: str = "", last: int | None = None) -> list[Job]:
    """Oldest first."""
    keys = (key for key in reversed(store.keys("jobs")) if key > f"jobs/{after}")
    jobs: list[Job] = []
    for key in keys:
        if len(jobs) == last:
            break
        with suppress(FileNotFoundError):  # it was cleared away just now
            jobs += [job] if (job := from_json(store.read(key), Job)).archive == archive else []
    return jobs[::-1]
