"""A job's life: whoever holds its lease drives it, and its record says how it ended."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver, Progress
from earmark.jobs.leases import Lease
from earmark.jobs.record import Job, JobFailedError, load_job, load_jobs, save_job
from earmark_core.errors import EarmarkError

_RESUME = "Run the same command again to resume."


@contextmanager
def driving(backend: Backend, job: Job, progress: Progress | None) -> Iterator[Driver]:
    """Drive a new job for the length of the block. Raises JobFailedError if it cannot finish."""
    lease = backend.lease(f"job-{job.id}")
    lease.acquire(wait=1)
    try:
        _close_abandoned(backend, job)
        with closing(backend.runner()) as runner:
            job.state = "running"
            driver = Driver(job, backend.store, runner, progress)
            driver.report(now=True)
            yield driver
        job.state = "done"
    except (EarmarkError, OSError) as error:
        job.state, job.error = "failed", str(error)
        raise JobFailedError(job) from error
    except Exception as error:
        job.state, job.error = "failed", repr(error)
        raise
    except BaseException:
        job.state, job.error = "cancelled", f"It was interrupted. {_RESUME}"
        raise
    finally:
        try:
            job.waiting = None
            save_job(backend.store, job)
        finally:
            lease.release()


@contextmanager
def taking_turn(backend: Backend, driver: Driver) -> Iterator[Lease]:
    """Hold the archive's lease, so that no other job publishes on top of a stale parent."""
    job, lease = driver.job, backend.lease(f"archive-{driver.job.archive}")
    while not lease.acquire(wait=0.5 if job.waiting else 0):
        job.state, job.waiting = "queued", "Another job is indexing this archive."
        driver.report()
    job.state, job.waiting = "running", None
    try:
        yield lease
    finally:
        lease.release()


def observed(backend: Backend, job: Job) -> Job:
    """The job as it stands. A killed driver could not say that it had stopped."""
    if not _is_abandoned(backend, job):
        return job
    job = load_job(backend.store, job.id)  # it may have ended since it was read
    return job if job.ended else replace(job, state="queued", waiting=f"Its driver died. {_RESUME}")


def _is_abandoned(backend: Backend, job: Job) -> bool:
    if job.ended:
        return False
    lease = backend.lease(f"job-{job.id}")
    free = lease.acquire(wait=0)
    lease.release()
    return free


def _close_abandoned(backend: Backend, job: Job) -> None:
    for old in load_jobs(backend.store, job.archive):
        if (old.kind, old.sources) == (job.kind, job.sources) and _is_abandoned(backend, old):
            old = load_job(backend.store, old.id)
            if not old.ended:
                old.state, old.error = "cancelled", f"Its driver died. Job {job.id} took over."
                save_job(backend.store, old)
