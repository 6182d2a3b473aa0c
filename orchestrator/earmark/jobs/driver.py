"""The driver runs a job's units, a few at a time, and keeps its record up to date."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import replace

from earmark.jobs.batches import time_allowed
from earmark.jobs.leases import Lease, LeaseLostError
from earmark.jobs.outages import patient
from earmark.jobs.record import Job, Stage, cancel_key, save_job
from earmark_core.errors import EarmarkError
from earmark_core.storage.formats import keep, read_json, to_json
from earmark_core.storage.store import Store
from earmark_workers.files import Files, Outcome
from earmark_workers.units import Reply, Runner, Unit

TRIES = 3
_SAVE_EVERY = 0.5  # seconds

ENDINGS = Counter[str]()  # of units in this process, by state, and of failed files, for metrics

Progress = Callable[[Job], None]


class CancelledError(Exception):
    """Somebody asked for the job to stop."""


class Driver:
    runner: Runner

    def __init__(self, job: Job, store: Store, lease: Lease, progress: Progress | None) -> None:
        self.job, self.store = job, patient(store, self.wait_for)
        self.leases = [lease]
        self.attempt = 0
        self.failed: list[str] = []  # every path, where the record has only the first
        self.used: set[str] = set()  # the keys that the job's result was made from
        self._progress, self._saved = progress, 0.0
        self._stage: tuple[Stage, float, int] | None = None

    @property
    def token(self) -> str:
        """Units that read files take this, so that a passing fault is not kept under their key."""
        return f"{self.job.id}/{self.attempt}"

    def wait_for(self, reason: str | None) -> None:
        self.job.waiting = reason
        if self._progress:
            self._progress(self.job)

    def note_file(self, path: str, error: str | None, warning: str | None) -> None:
        if error:
            ENDINGS["file"] += 1
            self.failed.append(path)
            self.job.add_failure(path, error)
        elif warning:
            self.job.add_warning(path, warning)

    def keep(self, folder: str, data: bytes) -> str:
        key = keep(self.store, folder, data)
        self.used.add(key)
        return key

    def check_leases(self) -> None:
        if not all(lease.is_ours() for lease in self.leases):
            raise LeaseLostError

    def report(self, *, now: bool = False) -> None:
        """Raises CancelledError or LeaseLostError if this driver must stop."""
        if now or time.monotonic() - self._saved > _SAVE_EVERY:
            self._estimate()
            if self.store.exists(cancel_key(self.job.id)):
                raise CancelledError
            self.check_leases()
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

    def run(self, name: str, units: Sequence[Unit]) -> list[str]:
        """Finish the units, and return the keys of their outputs."""
        keys = [unit.key for unit in units]
        self.used.update(keys)
        folders = {key.rpartition("/")[0] for key in keys}
        done = {key for folder in folders for key in self.store.keys(folder)}
        queue = deque(unit for unit in units if unit.key not in done)
        with self.stage(name, len(units), len(units) - len(queue)) as stage:
            for _, crashed in self._finish(queue):
                if crashed:
                    raise EarmarkError(
                        f"A worker died or hung {TRIES} times on one unit of the {name} stage. "
                        "If memory ran out, run fewer workers on each machine."
                    )
                stage.done += 1
        return keys

    def run_on_files(
        self, name: str, batches: Iterable[Files], make: Callable[[Files], Unit], *, reused: int = 0
    ) -> Iterator[Outcome]:
        """One outcome for each file, in no set order, even if the file kills its worker."""

        def limited(batch: Files) -> Unit:
            unit = make(batch)
            return replace(unit, time_limit=unit.time_limit * time_allowed(batch))

        queue = deque(map(limited, batches))
        with self.stage(name, sum(len(u.args["files"]) for u in queue) + reused, reused) as stage:
            for unit, crashed in self._finish(queue):
                batch, decodes = unit.args["files"], "hearing" in unit.args
                if not crashed:
                    outcomes = read_json(self.store, unit.key, list[Outcome])
                elif len(batch) > 1:
                    queue.extendleft(limited({key: file}) for key, file in batch.items())
                    continue
                else:
                    error = f"it crashed or hung the decoder, {TRIES} times"
                    outcomes = [Outcome(key, error=error, lasting=decodes) for key in batch]
                    self.store.write(unit.key, to_json(outcomes))
                stage.done += len(outcomes)
                yield from outcomes

    def _estimate(self) -> None:
        if self._stage:
            stage, start, before = self._stage
            if rate := (stage.done - before) / max(time.monotonic() - start, 1e-3):
                stage.rate = round(rate, 3)
                stage.seconds_left = round((stage.total - stage.done) / rate, 1)

    def _finish(self, queue: deque[Unit]) -> Iterator[tuple[Unit, bool]]:
        """Yield each unit, and whether it crashed on every try. The caller may add to the queue.

        So few are in flight that another job's units never wait long behind them.
        """
        running: dict[Future[Reply], Unit] = {}
        crashes: Counter[str] = Counter()
        try:
            while queue or running:
                while queue and len(running) < 2 * self.runner.capacity:
                    unit = queue.popleft()
                    running[self.runner.submit(unit)] = unit
                outage = None
                for future in wait(running, _SAVE_EVERY, FIRST_COMPLETED).done:
                    unit, reply = running.pop(future), future.result()
                    ENDINGS[reply.state] += 1
                    if reply.state == "failed":
                        raise EarmarkError(f"A unit of {unit.kind} failed. {reply.value}")
                    crashes[unit.key] += reply.state == "crashed"
                    if reply.state == "done" or crashes[unit.key] == TRIES:
                        yield unit, reply.state != "done"
                    else:
                        outage = outage or reply.value
                        queue.appendleft(unit)
                self.job.waiting = outage or self.runner.waiting
                self.report()
                if outage:
                    time.sleep(_SAVE_EVERY)
            self.job.waiting = None
        finally:
            for future in running:
                future.cancel()
