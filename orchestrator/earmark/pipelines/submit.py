"""Submit a job: record it, hand its files over if workers cannot see them, and store its plan."""

from collections.abc import Iterable
from contextlib import closing
from copy import deepcopy
from dataclasses import replace

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver, Progress
from earmark.jobs.gc_lock import wait_for_gc
from earmark.jobs.leases import LeaseLostError
from earmark.jobs.lifecycle import (
    RESUME,
    Claim,
    cancel,
    is_undriven,
    job_lease,
    recording_failure,
    reserve_room,
)
from earmark.jobs.plan import Plan, save_plan
from earmark.jobs.record import Job, open_job, pending_jobs
from earmark.pipelines import evaluate, index, tag
from earmark.pipelines.damage import damaged_work, discard_work
from earmark.pipelines.ingest.reading import upload
from earmark_core.errors import DamageError, EarmarkError
from earmark_core.index.manifest import FORMAT_KEY, mark_format
from earmark_workers.local.pool import ThreadPool
from earmark_workers.tasks.files import hash_files

_PIPELINES = {"index": index.run, "evaluate": evaluate.run, "tag": tag.run}


def run_pipeline(backend: Backend, driver: Driver, plan: Plan) -> Iterable[object] | None:
    """If it meets damaged work, all such is discarded, and it starts once more."""
    pipeline = _PIPELINES[driver.job.kind]
    try:
        return pipeline(backend, driver, plan)
    except DamageError as error:
        discard_work(driver.store, damaged_work(driver.store))
        note = f"{str(error).partition('. Run:')[0]}. That work was done again."
        driver.job.restart(deepcopy(plan.stages), [*plan.notes, note])
        driver.failed.clear()
        return pipeline(backend, driver, plan)


def submit(backend: Backend, job: Job, plan: Plan, progress: Progress | None) -> Claim:
    """Once the lease is released, any driver may take the job."""
    backend.check()
    if not backend.store.exists(FORMAT_KEY):
        backend.store.create()
        mark_format(backend.store)
    job.mode, job.notes = backend.mode, list(plan.notes)
    lease = job_lease(backend, job.id)
    if not lease.acquire(wait=2):
        raise EarmarkError(f"Job {job.id} is already being driven.")
    driver = Driver(job, backend.store, lease, progress)
    driver.attempt = plan.attempt
    try:
        reserve_room(driver.store)
        open_job(driver.store, job)
        with recording_failure(backend, driver):
            wait_for_gc(driver)
            _replace_abandoned(backend, job)
            if plan.choices.rehash:
                driver.store.delete(driver.store.keys(hash_files.folder))
            if backend.uploads:
                with closing(ThreadPool(backend.store)) as driver.runner:
                    plan = replace(plan, entries=upload(driver, plan.entries), stages=job.stages)
            save_plan(driver.store, job.id, plan)
            driver.report(now=True)
    except LeaseLostError:
        lease.release()
        raise EarmarkError(f"Redis was away too long while files were sent. {RESUME}") from None
    except BaseException:
        lease.release()
        raise
    return Claim(lease, plan)


def _replace_abandoned(backend: Backend, job: Job) -> None:
    """Running a killed command again takes over from it. A detached job stays in the queue."""
    for old in pending_jobs(backend.store):
        same = (old.kind, old.archive, old.sources) == (job.kind, job.archive, job.sources)
        if same and old.id != job.id and not old.detached and is_undriven(backend, old):
            cancel(backend, old, f"Its driver died. Job {job.id} took over.")
