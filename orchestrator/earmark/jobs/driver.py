"""The driver runs a job's units, a few at a time, and keeps its record up to date."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import replace

from earmark.jobs.record import Job, Stage, save_job
from earmark_core.errors import EarmarkError
from earmark_core.storage.formats import from_json
from earmark_core.storage.sources import SourceFile
from earmark_core.storage.store import Store
from earmark_workers.files import Files, Outcome
from earmark_workers.units import Runner, Unit, UnitCrashedError, UnitFailedError

TRIES = 3
UNIT_FILES, UNIT_BYTES = 64, 32 << 20
_SAVE_EVERY = 0.5  # seconds

Progress = Callable[[Job], None]


class Driver:
    def __init__(self, job: Job, store: Store, runner: Runner, progress: Progress | None) -> None:
        self.job, self.store = job, store
        self._runner, self._progress = runner, progress
        self._saved = 0.0

    def report(self, *, now: bool = False) -> None:
        if now or time.monotonic() - self._saved > _SAVE_EVERY:
            save_job(self.store, self.job)
            self._saved = time.monotonic()
        if self._progress:
            self._progress(self.job)

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Stage]:
        """Count and time some work. Work under a name that was used before adds to it."""
        stage, start = self.job.stage(name), time.monotonic()
        stage.total += total
        self.report(now=stage.total == total)
        yield stage
        stage.seconds = round(stage.seconds + time.monotonic() - start, 3)
        self.report()

    def run(self, name: str, units: Sequence[Unit]) -> list[str]:
        """Finish the units, and return the keys of their outputs."""
        with self.stage(name, len(units)) as stage:
            queue = deque(unit for unit in units if not self.store.exists(unit.key))
            stage.done += len(units) - len(queue)
            stage.reused += len(units) - len(queue)
            for _, crashed in self._finish(queue):
                if crashed:
                    raise EarmarkError(
                        f"A worker died or hung {TRIES} times on one unit of the {name} stage. "
                        "If memory ran out, try again with fewer --workers."
                    )
                stage.done += 1
        return [unit.key for unit in units]

    def run_on_files(
        self, name: str, files: Files, make: Callable[[Files], Unit], *, reused: int = 0
    ) -> Iterator[Outcome]:
        """One outcome for each file, in no set order, even if the file kills its worker."""

        def limited(batch: Files) -> Unit:
            megabytes = sum(file.size for file in batch.values()) / 1e6
            return replace(make(batch), time_limit=120 + 10 * megabytes)

        with self.stage(name, len(files) + reused) as stage:
            stage.done += reused
            stage.reused += reused
            queue = deque(map(limited, _batches(files)))
            for unit, crashed in self._finish(queue):
                batch = unit.args["files"]
                if not crashed:
                    outcomes = from_json(self.store.read(unit.key), list[Outcome])
                elif len(batch) > 1:
                    queue.extendleft(limited({key: file}) for key, file in batch.items())
                    continue
                else:
                    error = f"it crashed or hung the decoder, {TRIES} times"
                    outcomes = [Outcome(key, error=error, lasting=False) for key in batch]
                stage.done += len(outcomes)
                yield from outcomes

    def _finish(self, queue: deque[Unit]) -> Iterator[tuple[Unit, bool]]:
        """Yield each unit, and whether it crashed on every try. The caller may add to the queue."""
        running: dict[Future[None], Unit] = {}
        crashes: Counter[str] = Counter()
        while queue or running:
            while queue and len(running) < 2 * self._runner.capacity:
                unit = queue.popleft()
                running[self._runner.submit(unit)] = unit
            for future in wait(running, _SAVE_EVERY, FIRST_COMPLETED).done:
                unit = running.pop(future)
                try:
                    future.result()
                except UnitFailedError as error:
                    raise EarmarkError(f"A unit of {unit.kind} failed. {error}") from None
                except UnitCrashedError:
                    crashes[unit.key] += 1
                    if crashes[unit.key] < TRIES:
                        queue.appendleft(unit)
                        continue
                yield unit, crashes[unit.key] == TRIES
            self.report()


def _batches(files: Files) -> Iterator[Files]:
    batch: dict[str, SourceFile] = {}
    size = 0
    for name, file in files.items():
        if batch and (len(batch) == UNIT_FILES or size + file.size > UNIT_BYTES):
            yield batch
            batch, size = {}, 0
        batch[name] = file
        size += file.size
    if batch:
        yield batch
