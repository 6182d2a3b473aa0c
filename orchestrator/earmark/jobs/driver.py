"""The driver runs a job's tasks, a few at a time, and keeps its record up to date."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from earmark.jobs.batches import time_allowed
from earmark.jobs.leases import Lease, LeaseLostError
from earmark.jobs.outages import retrying
from earmark.jobs.record import Job, Stage, cancel_key, save_job
from earmark_core.errors import DamageError, DiskFullError, EarmarkError
from earmark_core.store import Store
from earmark_core.store.base import REWRITE_SECONDS
from earmark_core.store.codec import digest, encode, to_json
from earmark_core.store.objects import Ref, load
from earmark_core.store.records import read_record
from earmark_core.store.sources import is_remote
from earmark_workers.tasks.base import Reply, Runner, Task
from earmark_workers.tasks.files import Files, Outcome

T = TypeVar("T")

TRIES = 3
_REPORT_EVERY = 0.5  # seconds

METRICS = Counter[str]()  # of tasks in this process, by state, and of failed files, for metrics

Progress = Callable[[Job], None]


class CancelledError(Exception):
    """Somebody asked for the job to stop."""


class Driver:
    runner: Runner

    def __init__(self, job: Job, store: Store, lease: Lease, progress: Progress | None) -> None:
        self.job, self.store = job, retrying(store, self.wait_for)
        self.leases = [lease]
        self.attempt = 0
        self.failed: list[str] = []  # every path, where the record has only the first
        self.used: set[str] = set()  # the keys that the job's result was made from
        self._progress, self._checked = progress, 0.0
        self._saved = time.monotonic()  # Whoever handed the job over may have just saved it.
        self._stage: tuple[Stage, float, int] | None = None

    @property
    def token(self) -> str:
        """Tasks that read files take this, so that a passing fault is not kept under their key."""
        return f"{self.job.id}/{self.attempt}"

    def wait_for(self, reason: str | None) -> None:
        self.job.waiting = reason
        if self._progress:
            self._progress(self.job)

    def note_file(self, path: str, error: str | None, warning: str | None) -> None:
        if error:
            METRICS["file"] += 1
            self.failed.append(path)
            self.job.add_failure(path, error)
        elif warning:
            self.job.add_warning(path, warning)

    def save_input(self, record: T) -> Ref[T]:
        """Store an argument of a task, since messages carry only keys."""
        data = encode(record)
        key = f"inputs/{digest(data)}"
        self.used.add(key)
        if not self.store.exists(key):
            self.store.write(key, data)
        return Ref(key)

    def check_leases(self) -> None:
        if not all(lease.is_ours() for lease in self.leases):
            raise LeaseLostError

    def report(self, *, now: bool = False) -> None:
        """Raises CancelledError or LeaseLostError if this driver must stop."""
        if now or time.monotonic() - self._checked > _REPORT_EVERY:
            self._estimate()
            if self.store.exists(cancel_key(self.job.id)):
                raise CancelledError
            self.check_leases()
            self._checked = time.monotonic()
            is_paced = is_remote(self.store.address) or not now
            if not is_paced or self._checked - self._saved > REWRITE_SECONDS:
                save_job(self.store, self.job)
                self._saved = time.monotonic()
        self.wait_for(self.job.waiting)

    @contextmanager
    def stage(self, name: str, total: int, reused: int = 0) -> Iterator[Stage]:
        """Count and time some work. Work under a name that was used before adds to it."""
        stage, start = self.job.stage(name), time.monotonic()
        stage.total += total
        stage.done += reused
        stage.reused += reused
        self._stage = stage, start, stage.done
        self.report()
        yield stage
        self._estimate()
        stage.seconds, self._stage = round(stage.seconds + time.monotonic() - start, 3), None
        self.report()

    def run(self, name: str, tasks: Sequence[Task[T]]) -> list[Ref[T]]:
        """Finish the tasks, as the stage of that name. Their results stay in the store."""
        self.used.update(task.key for task in tasks)
        folders = {task.folder for task in tasks}
        done = {key for folder in folders for key in self.store.keys(folder)}
        queue = deque(task for task in tasks if task.key not in done)
        with self.stage(name, len(tasks), len(tasks) - len(queue)) as stage:
            for _, crashed in self._finish(queue):
                if crashed:
                    raise EarmarkError(
                        f"A worker died or hung {TRIES} times on one task of the {name} stage. "
                        "If memory ran out, run fewer workers on each machine."
                    )
                stage.done += 1
        return [task.result for task in tasks]

    def results(self, name: str, tasks: Sequence[Task[T]]) -> list[T]:
        """`run`, and fetch the results."""
        self.run(name, tasks)
        return [load(self.store, task.result, task.result_type) for task in tasks]

    def run_on_files(
        self,
        name: str,
        batches: Iterable[Files],
        make_task: Callable[[Files], Task[list[Outcome[T]]]],
        *,
        reused: int = 0,
        crash_is_final: bool = False,
    ) -> Iterator[Outcome[T]]:
        """One outcome for each file, in no set order, even if the file kills its worker."""
        files_of: dict[str, Files] = {}

        def task_for(batch: Files) -> Task[list[Outcome[T]]]:
            task = make_task(batch)
            files_of[task.key] = batch
            return replace(task, time_limit=task.time_limit * time_allowed(batch))

        queue = deque(map(task_for, batches))
        with self.stage(name, sum(map(len, files_of.values())) + reused, reused) as stage:
            for task, crashed in self._finish(queue):
                batch = files_of[task.key]
                if not crashed:
                    outcomes = read_record(self.store, task.key, task.result_type)
                elif len(batch) > 1:
                    queue.extendleft(task_for({key: file}) for key, file in batch.items())
                    continue
                else:
                    error = f"it crashed or hung the decoder, {TRIES} times"
                    outcomes = [Outcome(key, error=error, is_final=crash_is_final) for key in batch]
                    self.store.write(task.key, to_json(outcomes))
                stage.done += len(outcomes)
                yield from outcomes

    def _estimate(self) -> None:
        if self._stage:
            stage, start, before = self._stage
            if rate := (stage.done - before) / max(time.monotonic() - start, 1e-3):
                stage.rate = round(rate, 3)
                stage.seconds_left = round((stage.total - stage.done) / rate, 1)

    def _finish(self, queue: deque[Task[T]]) -> Iterator[tuple[Task[T], bool]]:
        """Yield each task, and whether it crashed on every try. The caller may add to the queue.

        So few are in flight that another job's tasks never wait long behind them.
        """
        running: dict[Future[Reply], Task[T]] = {}
        crashes: Counter[str] = Counter()
        try:
            while queue or running:
                while queue and len(running) < 2 * self.runner.capacity:
                    task = queue.popleft()
                    running[self.runner.submit(task)] = task
                outage = None
                for future in wait(running, _REPORT_EVERY, FIRST_COMPLETED).done:
                    task, reply = running.pop(future), future.result()
                    METRICS[reply.state] += 1
                    if reply.state == "failed":
                        raise _failure(task.name, *reply.value)
                    crashes[task.key] += reply.state == "crashed"
                    if reply.state == "done" or crashes[task.key] == TRIES:
                        yield task, reply.state != "done"
                    else:
                        outage = outage or reply.value
                        queue.appendleft(task)
                self.job.waiting = outage or self.runner.waiting
                self.report()
                if outage:
                    time.sleep(_REPORT_EVERY)
            self.job.waiting = None
        finally:
            for future in running:
                future.cancel()


def _failure(task: str, kind: str, message: str) -> EarmarkError:
    """What a worker raised, as the driver raises it."""
    known = {error.__name__: error for error in (DamageError, DiskFullError)}
    if kind in known:
        return known[kind](message)
    return EarmarkError(f"The task {task} failed. {kind}: {message}")
