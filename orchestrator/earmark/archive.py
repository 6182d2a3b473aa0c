"""The Python API. The command line is a thin layer over it."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

from platformdirs import user_data_dir

from earmark import housekeeping
from earmark.housekeeping import Collected, Version
from earmark.jobs import life
from earmark.jobs.backend import Backend
from earmark.jobs.driver import Progress
from earmark.jobs.leases import Lease
from earmark.jobs.outages import patient
from earmark.jobs.plan import Plan
from earmark.jobs.record import Job, load_job, load_jobs
from earmark.jobs.serving import drive_jobs
from earmark.stages import evaluation, indexing, submitting, tagging
from earmark.stages.evaluation import Evaluation
from earmark.stages.tagging import Tagged
from earmark_core.errors import EarmarkError, UsageError
from earmark_core.queries.search import By, Found, Hit
from earmark_core.storage.published import Source
from earmark_core.storage.sources import absolute
from earmark_core.storage.store import open_store
from earmark_core.storage.versions import new_id
from earmark_workers import queries

if TYPE_CHECKING:
    from earmark_workers.cluster.broker import Worker

PathLike = str | os.PathLike[str]
Sources = PathLike | Iterable[PathLike]

LONGEST_QUERY = 10_000  # characters


@dataclass(frozen=True)
class IndexedFile:
    path: str
    seconds: float | None
    description: str | None
    error: str | None


class Hits(list[Hit]):
    """Best first. `unknown` holds the words of the query that were left out as unknown."""

    def __init__(self, found: Found) -> None:
        super().__init__(found.hits)
        self.unknown = found.unknown


class Archive:
    """A named set of tracks in a store, and the model that was learnt from them.

    With a `broker`, work and queries go to a cluster's workers, and local files are uploaded for
    them unless `shared_paths`. Without one, work runs here in so many `workers`. Each setting that
    is not given comes from its EARMARK_ variable. Errors are EarmarkErrors.
    """

    def __init__(
        self,
        store: PathLike | None = None,
        name: str | None = None,
        *,
        broker: str | None = None,
        shared_paths: bool = False,
        workers: int | None = None,
    ) -> None:
        self.name = name or os.environ.get("EARMARK_ARCHIVE") or "main"
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", self.name):
            raise UsageError(
                f"{self.name!r} cannot name an archive. Use up to 64 ASCII letters, digits, dots, "
                "dashes and underscores, starting with a letter or digit."
            )
        count = str(os.environ.get("EARMARK_WORKERS", "") if workers is None else workers)
        if count and not (count.isdecimal() and int(count) > 0):
            raise UsageError(f"The number of workers must be 1 or more, not {count}.")
        address = store or os.environ.get("EARMARK_STORE") or user_data_dir("earmark", False)
        opened = open_store(os.fspath(address))
        self._backend = Backend(opened, int(count) if count else None)
        if broker := broker or os.environ.get("EARMARK_BROKER"):
            from earmark.jobs.cluster import ClusterBackend  # a laptop never needs its imports

            shared_paths |= os.environ.get("EARMARK_SHARED_PATHS", "").lower() in ("1", "true")
            self._backend = ClusterBackend(opened, broker, shared_paths=shared_paths)

    @property
    def store(self) -> str:
        return self._backend.store.address

    def index(
        self,
        sources: Sources,
        *,
        descriptions: PathLike | None = None,
        file_column: str | None = None,
        description_columns: Sequence[str] = (),
        describe_from: Sequence[str] = (),
        recipe: str | None = None,
        detach: bool = False,
        progress: Progress | None = None,
    ) -> Job:
        """Add files and folders, or bring them up to date, then learn and publish a model.

        Settings that are not given are as when the source was last indexed. Files that cannot be
        read are in the job's `failed`. `progress` is called with the job as it advances. With
        `detach` the job is returned once it is queued, for `serve` to drive.
        """
        wanted = _sources(sources, descriptions, file_column, description_columns, describe_from)
        plan = indexing.plan(self._backend.store, self.name, wanted, recipe)
        return self._run("index", [s.path for s in wanted], plan, detach, progress)

    def search(self, words: str, *, top: int = 10, by: By = "both") -> Hits:
        """The tracks that best fit the words. Raises UnknownWordsError if it knows none of them."""
        if by not in get_args(By):
            raise UsageError(f"Search by both, sound or words, not by {by!r}.")
        if len(words) > LONGEST_QUERY:
            raise UsageError(f"A query can have up to {LONGEST_QUERY:,} characters.")
        return Hits(
            self._backend.ask(self.name, queries.search, words=words, by=by, top=_at_least_one(top))
        )

    def tag(
        self, sources: Sources, *, top: int = 5, progress: Progress | None = None
    ) -> Iterator[Tagged]:
        """Words for each file, which need not be in the archive. Work advances as you iterate."""
        backend, paths, top = self._backend, _paths(sources), _at_least_one(top)
        found = tagging.list_files(paths)
        if tagging.are_few(found):
            return iter(tagging.tag_now(backend, self.name, found, top))
        plan = tagging.plan(backend.shelf.current(self.name), found, top)
        job = Job(new_id(), "tag", self.name, paths)

        def steps() -> Iterator[Job]:
            lease = submitting.submit(backend, job, plan, progress)
            yield from life.see_through(backend, job, lease, submitting.work, progress)

        return tagging.results_as_they_come(patient(backend.store, lambda _: None), job.id, steps())

    def submit_tagging(
        self, sources: Sources, *, top: int = 5, progress: Progress | None = None
    ) -> Job:
        """Queue a tagging job for `serve` to drive. All its `results` come from today's model."""
        paths = _paths(sources)
        model = self._backend.shelf.current(self.name)
        plan = tagging.plan(model, tagging.list_files(paths), _at_least_one(top))
        return self._run("tag", paths, plan, True, progress)

    def results(self, job: str) -> Iterator[Tagged]:
        """What a tagging job has finished so far, in the order of its files."""
        found = load_job(self._backend.store, job)
        if found.kind != "tag":
            raise EarmarkError(f"Job {job} is an {found.kind} job. Only tagging jobs have results.")
        return tagging.results(self._backend.store, job)

    def evaluate(
        self,
        sources: Sources,
        *,
        descriptions: PathLike,
        file_column: str | None = None,
        description_columns: Sequence[str] = (),
        recipe: str = "default",
        progress: Progress | None = None,
    ) -> Evaluation:
        """Test a recipe on held-out tracks: each `fold` of the sheet in turn, or a seeded fifth."""
        wanted = _sources(sources, descriptions, file_column, description_columns, ())
        plan = evaluation.plan(wanted, recipe)
        return evaluation.evaluation_of(
            self._run("evaluate", [s.path for s in wanted], plan, False, progress)
        )

    def tracks(self) -> Iterator[IndexedFile]:
        """Every path in the archive, failed ones too, in order."""
        return (
            IndexedFile(entry.file.path, entry.seconds, entry.text.description or None, entry.error)
            for entry in self._backend.shelf.current(self.name).catalogue.entries()
        )

    def jobs(self) -> list[Job]:
        """This archive's jobs, oldest first."""
        self._backend.check()
        found = load_jobs(self._backend.store, self.name)
        return [life.observed(self._backend, job) for job in found]

    def status(self, job: str, *, wait: bool = False, progress: Progress | None = None) -> Job:
        """A job's record. With `wait`, once the job has ended."""
        found = life.observed(self._backend, load_job(self._backend.store, job))
        return life.await_end(self._backend, found, progress) if wait else found

    def cancel(self, job: str) -> Job:
        """Stop a job. What it finished is kept, and `retry` goes on from there."""
        return life.cancel(self._backend, load_job(self._backend.store, job))

    def retry(self, job: str, *, detach: bool = False, progress: Progress | None = None) -> Job:
        """Try a job's failed files again, and finish it if it was stopped. Its id stays."""
        found = load_job(self._backend.store, job)
        found.detached = detach
        return self._finish(found, submitting.resubmit(self._backend, found, progress), progress)

    def workers(self) -> "list[Worker]":
        """The cluster's live workers. Embedded, there are none."""
        return self._backend.workers()

    def models(self) -> list[Version]:
        """The kept versions of this archive's model, oldest first."""
        return housekeeping.list_versions(self._backend.store, self.name)

    def roll_back(self, version: str | None = None) -> None:
        """Make a kept version current: by default the one before the current one."""
        housekeeping.roll_back(self._backend, self.name, version)

    def gc(
        self, *, keep: int = 3, job_days: float | None = None, dry_run: bool = False
    ) -> Collected:
        """Clear the whole store of what no kept model, indexed track or live job needs.

        Each archive keeps its current model and its last `keep`. Ended jobs and their results
        stay, unless they are older than `job_days`.
        """
        if keep < 1:
            raise UsageError(f"keep must be 1 or more, not {keep}.")
        return housekeeping.collect(self._backend, keep=keep, job_days=job_days, dry_run=dry_run)

    def check(self) -> None:
        """Raises ServiceError, naming the service, unless the store and the broker answer."""
        self._backend.check()

    def drive_jobs(self, stop: threading.Event) -> None:
        """Drive the store's detached and abandoned jobs, of any archive, until `stop` is set."""
        drive_jobs(self._backend, submitting.work, stop)

    def work(self, role: str, concurrency: int | None, ready: Callable[[], None]) -> None:
        """Become a worker of the cluster. This replaces the process."""
        self._backend.become_worker(role, concurrency, ready)

    def _run(
        self, kind: str, sources: list[str], plan: Plan, detach: bool, progress: Progress | None
    ) -> Job:
        job = Job(new_id(), kind, self.name, sources, detached=detach)
        return self._finish(job, submitting.submit(self._backend, job, plan, progress), progress)

    def _finish(self, job: Job, lease: Lease, progress: Progress | None) -> Job:
        if job.detached:
            lease.release()
            return job
        return deque(life.see_through(self._backend, job, lease, submitting.work, progress), 1)[0]


def _at_least_one(top: int) -> int:
    if top < 1:
        raise UsageError(f"top must be 1 or more, not {top}.")
    return top


def _paths(sources: Sources) -> list[str]:
    given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not given or not all(map(os.fspath, given)):
        raise UsageError("Give at least one file or folder, and no empty name.")
    return list(dict.fromkeys(map(absolute, given)))


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _sources(
    sources: Sources,
    sheet: PathLike | None,
    file_column: str | None,
    description_columns: Sequence[str],
    describe_from: Sequence[str],
) -> list[Source]:
    settings = file_column, _names(description_columns), _names(describe_from)
    return [Source(path, absolute(sheet) if sheet else None, *settings) for path in _paths(sources)]
