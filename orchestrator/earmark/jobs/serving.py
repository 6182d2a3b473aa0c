"""Drive every job that has no driver: detached ones, and those whose driver died."""

import logging
import threading
import time
from contextlib import suppress

from earmark.jobs.backend import Backend
from earmark.jobs.leases import LeaseLostError
from earmark.jobs.lifecycle import Claim, Work, drive, job_lease
from earmark.jobs.plan import plan_key
from earmark.jobs.record import Job, JobFailedError, close_job, load_job, pending_ids
from earmark_core.errors import EarmarkError

MOST_AT_ONCE = 64  # jobs; they share the workers evenly
_POLL_EVERY, _AGAIN_AFTER = 0.3, 10  # seconds

log = logging.getLogger("earmark")


def drive_jobs(backend: Backend, work: Work, stop: threading.Event) -> None:
    """Until `stop` is set. Unfinished jobs are then left for the next driver."""
    drivers: dict[str, threading.Thread] = {}
    tried: dict[str, float] = {}  # when. Jobs that are another's to drive must not starve the rest.
    trouble = None
    while not stop.wait(_POLL_EVERY):
        drivers = {job_id: thread for job_id, thread in drivers.items() if thread.is_alive()}
        try:
            tried = {job_id: tried.get(job_id, 0) for job_id in pending_ids(backend.store)}
            for job_id in sorted(tried, key=tried.__getitem__):
                if job_id not in drivers and len(drivers) < MOST_AT_ONCE:
                    tried[job_id] = time.monotonic()
                    args = backend, job_id, work, stop
                    drivers[job_id] = threading.Thread(target=_adopt, args=args, daemon=True)
                    drivers[job_id].start()
            trouble = None
        except (EarmarkError, OSError) as error:
            if trouble != (trouble := str(error)):
                log.warning("%s", error)
    for thread in drivers.values():
        thread.join(5)


def _adopt(backend: Backend, job_id: str, work: Work, stop: threading.Event) -> None:
    def hand_over(_: Job) -> None:
        if stop.is_set():
            raise LeaseLostError

    lease = job_lease(backend, job_id)
    with suppress(LeaseLostError, EarmarkError):  # A job's own errors are in its record.
        # Without a plan, the submitter may still be uploading under a lease that Redis lost.
        if not backend.store.exists(plan_key(job_id)) and not lease.is_held():
            stop.wait(backend.takeover)
        try:
            if not lease.acquire(wait=0):
                return
            job = load_job(backend.store, job_id)
            if job.ended:
                close_job(backend.store, job)
            elif job.mode == backend.mode:
                log.info("Driving job %s (%s).", job.id, job.kind)
                with suppress(JobFailedError):
                    for _ in drive(backend, job, Claim(lease), work, hand_over):
                        pass
                log.info("Job %s is %s. %s", job.id, job.state, job.error or "")
                if job_id in pending_ids(backend.store):  # The store could not even record that.
                    stop.wait(_AGAIN_AFTER)
        finally:
            lease.release()
