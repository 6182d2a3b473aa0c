"""A job's life: whoever holds its lease drives it, and its record says how it ended."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from earmark.jobs.backend import Backend
from earmark.jobs.driver import CancelledError, Driver, Progress
from earmark.jobs.leases import Lease, LeaseLostError
from earmark.jobs.outages import retry_outages
from earmark.jobs.plan import Plan, load_plan, plan_key
from earmark.jobs.record import (
    Job,
    JobFailedError,
    State,
    cancel_key,
    close_job,
    load_job,
    save_job,
)
from earmark_core.errors import DiskFullError, EarmarkError, OutageError
from earmark_core.store import Store
from earmark_core.store.codec import to_json

Work = Callable[[Backend, Driver, Plan], Iterable[object] | None]  # it may pause by yielding

RESUME = "Run the same command again to resume."
_POLL_EVERY = 0.3  # seconds
_RESERVE_KEY, _RESERVE_BYTES = "reserve", 1 << 18


class Claim(NamedTuple):
    """A job's lease, with its plan if the holder has just made that."""

    lease: Lease
    plan: Plan | None = None


def job_lease(backend: Backend, job_id: str) -> Lease:
    return backend.lease(f"job-{job_id}")


def reserve_room(store: Store) -> None:
    """Keep some bytes to give up when the disk is full, so that the job's record can say so."""
    if not store.exists(_RESERVE_KEY):
        store.write(_RESERVE_KEY, os.urandom(_RESERVE_BYTES))  # which no file system can compress


@contextmanager
def recording_failure(backend: Backend, driver: Driver) -> Iterator[None]:
    """If the block stops the job, record why. Raises JobFailedError for a failure or a cancel."""
    job = driver.job

    def end(state: State, error: str, *, wait: bool = True) -> None:
        job.state, job.error = state, error
        if driver.leases[0].is_ours():
            with suppress(OutageError, DiskFullError):
                close_job(driver.store if wait else backend.store, job)

    try:
        yield
    except LeaseLostError:
        raise
    except CancelledError:
        end("cancelled", "It was cancelled.")
        raise JobFailedError(job) from None
    except (EarmarkError, OSError) as error:
        if isinstance(error, DiskFullError):
            driver.store.delete([_RESERVE_KEY])
        end("failed", str(error))
        raise JobFailedError(job) from error
    except Exception as error:
        end("failed", repr(error))
        raise
    except BaseException:
        end("cancelled", f"It was interrupted. {RESUME}", wait=False)
        raise


def drive(
    backend: Backend, job: Job, claim: Claim, work: Work, progress: Progress | None
) -> Iterator[None]:
    """Do the job from its plan, under a lease that is already held. Finished tasks are skipped."""
    lease, plan = claim
    driver = Driver(job, backend.store, lease, progress)
    with recording_failure(backend, driver):
        if not driver.store.exists(plan_key(job.id)):
            raise EarmarkError(f"It was stopped before its files were handed over. {RESUME}")
        plan = plan or load_plan(driver.store, job.id)
        job.restart(deepcopy(plan.stages), list(plan.notes))
        driver.attempt = plan.attempt
        driver.report(now=True)
        if claim.plan is None:  # It was waiting, and somebody may be watching for it to start.
            save_job(driver.store, job)
        try:
            with backend.runner() as driver.runner:
                for _ in work(backend, driver, plan) or ():
                    yield
        except OutageError:
            raise LeaseLostError from None  # Whoever drives next waits for the service first.
        finally:
            if driver.failed and lease.is_ours():
                driver.store.write(failures_key(job.id), to_json(driver.failed))
        driver.check_leases()
        job.state = "done"
        close_job(driver.store, job)


def failures_key(job_id: str) -> str:
    return f"failures/{job_id}"


def run_to_end(
    backend: Backend, job: Job, claim: Claim, work: Work, progress: Progress | None
) -> Iterator[Job]:
    """Drive a job to its end, yielding now and then. If another driver takes it, follow that one.

    Raises JobFailedError unless it ends as done.
    """

    def waiting(reason: str | None) -> None:
        if progress:
            progress(replace(job, waiting=reason))

    def poll() -> Job:
        return load_job(backend.store, job.id)

    lease = claim.lease
    try:
        while not job.ended:
            ours = retry_outages(lambda: lease.acquire(wait=_POLL_EVERY), waiting)
            job = retry_outages(poll, waiting)
            if ours and not job.ended:
                with suppress(LeaseLostError):
                    for _ in drive(backend, job, claim, work, progress):
                        yield job
            claim = Claim(lease)  # Under another driver, a retry may change the plan.
            waiting(job.waiting)
            yield job
    finally:
        lease.release()
    if job.state != "done":
        raise JobFailedError(job)


@contextmanager
def holding_archive(backend: Backend, driver: Driver) -> Iterator[None]:
    """Hold the archive's lease, so that no other job publishes on top of a stale parent."""
    job, lease = driver.job, backend.lease(f"archive-{driver.job.archive}")
    while not retry_outages(lambda: lease.acquire(wait=0.5 if job.waiting else 0), driver.wait_for):
        job.state, job.waiting = "queued", "Another job is indexing this archive."
        driver.report()
    job.state, job.waiting = "running", None
    driver.leases.append(lease)
    try:
        yield
    finally:
        driver.leases.remove(lease)
        lease.release()


def is_undriven(backend: Backend, job: Job) -> bool:
    return not job.ended and job.mode == backend.mode and not job_lease(backend, job.id).is_held()


def observed(backend: Backend, job: Job) -> Job:
    """The job as it stands. A killed driver could not say that it had stopped."""
    if not is_undriven(backend, job):
        return job
    job = load_job(backend.store, job.id)  # it may have ended since it was read
    if job.ended:
        return job
    cause = "Its driver died" if job.state == "running" else "No driver has taken it"
    return replace(job, state="queued", waiting=f"{cause}. `earmark serve` drives such jobs.")


def await_end(backend: Backend, job: Job, progress: Progress | None) -> Job:
    def show(reason: str | None) -> None:
        if progress:
            progress(replace(job, waiting=reason))

    def poll() -> Job:
        return observed(backend, load_job(backend.store, job.id))

    while not job.ended:
        show(job.waiting)
        time.sleep(_POLL_EVERY)
        job = retry_outages(poll, show)
    return job


def cancel(backend: Backend, job: Job, reason: str = "It was cancelled.") -> Job:
    """Its driver stops at its next report. A job that has none is closed here."""
    if job.ended:
        return job
    backend.store.write(cancel_key(job.id), b"")
    lease = job_lease(backend, job.id)
    try:
        ours = job.mode == backend.mode and lease.acquire(wait=backend.takeover + 5)
        job = load_job(backend.store, job.id)
        if ours and not job.ended:
            job.state, job.error = "cancelled", reason
            close_job(backend.store, job)
    finally:
        lease.release()
    return job
