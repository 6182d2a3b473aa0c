"""An archive as `earmark serve` and `earmark worker` use it, beyond what users call."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

from earmark.api.archive import Archive
from earmark.api.playback import Playable
from earmark.jobs.idempotency import once
from earmark.jobs.record import Job
from earmark.jobs.serving import drive_jobs
from earmark.pipelines import gc, submit, tag_results
from earmark.pipelines.allowlist import PathAllowlist
from earmark_core.index.tagging import Tagged


class Service(Archive):
    def confine(self, allowed: Iterable[str]) -> None:
        """From now on, jobs read only under these folders."""
        self._allowlist = PathAllowlist(allowed)

    @property
    def allowed(self) -> list[str] | None:
        return self._allowlist.roots

    def check_services(self) -> None:
        """Raises ServiceError, naming the service, unless the store and the broker answer."""
        self._context().backend.check()

    def queues(self) -> dict[str, int]:
        """How many jobs are unfinished, and on a cluster, how many calls wait for each role."""
        return self._backend.queues()

    def playable(self, track: str) -> Playable:
        return Playable.of(self._context().model, track)

    def result_parts(self, job: str, first: int) -> Iterator[tuple[int, list[Tagged]]]:
        """`results` in numbered parts, which finish in any order."""
        return tag_results.parts(self._backend.store, job, first)

    def once(self, key: str, request: bytes, submit: Callable[[], Job]) -> Job:
        """Call `submit`, unless that key has already made a job of the same request."""
        return once(self._backend, self.name, key, request, submit)

    def forget(self, job: str) -> None:
        """Remove an ended job's record and results."""
        gc.forget_job(self._backend.store, job)

    def drive_jobs(self, stop: threading.Event) -> None:
        """Drive the store's detached and abandoned jobs, of any archive, until `stop` is set."""
        drive_jobs(self._context().backend, submit.run_pipeline, stop)

    def serving(self) -> AbstractContextManager[None]:
        """Within it, no file that a query decodes can crash this process."""
        return self._backend.serving()

    def unfinished(self, job: str) -> Iterator[Tagged]:
        """A line for each file that a tagging job has yet to reach."""
        return tag_results.unfinished(self._backend.store, job)

    def work(self, role: str, concurrency: int | None, ready: Callable[[], None]) -> None:
        """Become a worker of the cluster. This replaces the process."""
        self._backend.become_worker(role, concurrency, ready)
