"""Submit a job: record it, hand its files over if workers cannot see them, and store its plan."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from msgspec.structs import replace as evolve

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver, Progress
from earmark.jobs.gc_lock import wait_for_gc
from earmark.jobs.leases import LeaseLostError
from earmark.jobs.lifecycle import (
    RESUME,
    Claim,
    cancel,
    failures_key,
    is_undriven,
    job_lease,
    recording_failure,
)
from earmark.jobs.plan import Plan, load_plan, plan_key, save_plan
from earmark.jobs.record import Job, cancel_key, load_job, open_job, pending_ids
from earmark.pipelines import evaluate, index, tag
from earmark.pipelines.allowlist import PathAllowlist
from earmark.pipelines.ingest.reading import upload
from earmark_core.errors import EarmarkError
from earmark_core.index.manifest import FORMAT_KEY, mark_format
from earmark_core.labels.entry import Entry
from earmark_core.store.codec import from_json
from earmark_core.store.sources import list_source, stat_file
from earmark_workers.local.pool import ThreadPool

_PIPELINES = {"index": index.run, "evaluate": evaluate.run, "tag": tag.run}


def run_pipeline(backend: Backend, driver: Driver, plan: Plan) -> Iterable[object] | None:
    return _PIPELINES[driver.job.kind](backend, driver, plan)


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
        open_job(driver.store, job)
        with recording_failure(backend, driver):
            wait_for_gc(driver)
            _replace_abandoned(backend, job)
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


def resubmit(
    backend: Backend, job: Job, allowlist: PathAllowlist, progress: Progress | None
) -> Claim:
    """Open an ended job again. Its failed files are looked at afresh, and no finished one is."""
    store = backend.store
    if not job.ended:
        raise EarmarkError(f"Job {job.id} is still {job.state}.")
    if job.state == "done" and not job.failed_count:
        raise EarmarkError(f"Job {job.id} is done, and no file failed. There is nothing to retry.")
    if not store.exists(plan_key(job.id)):
        raise EarmarkError(f"Job {job.id} stopped before its files were handed over. {RESUME}")
    plan = load_plan(store, job.id)
    failed = from_json(store.read(failures_key(job.id)), set[str]) if job.failed_count else set()
    allowlist.check(job.sources + sorted(failed))
    uploads = {key for key in {e.file.upload for e in plan.entries} if key and store.exists(key)}
    entries, more = [], []
    for entry in plan.entries:
        if entry.path not in failed:
            is_gone = entry.file.upload not in uploads  # `gc` may have removed it
            file = evolve(entry.file, upload=None, offset=0) if is_gone else entry.file
            entries.append(evolve(entry, file=file))
        elif not os.path.isdir(entry.path):
            entries.append(evolve(entry, file=stat_file(entry.path), track=None, error=None))
        elif job.kind == "tag":  # Results are kept by position, so a folder's files go last.
            found = Plan([Entry(file) for file in list_source(entry.path)])
            first, *rest = allowlist.confine(found).entries
            entries.append(first)
            more += rest
        else:
            raise EarmarkError(f"A whole folder failed. Index it again: {entry.path}")
    plan = replace(plan, entries=entries + more, attempt=plan.attempt + 1, retried=sorted(failed))
    if (job.kind, job.state) == ("index", "done"):  # The rest is done, and may have changed since.
        again = [entry for entry in entries if entry.path in failed]
        plan = Plan(again, model=plan.model, attempt=plan.attempt, retried=plan.retried)
    store.delete([cancel_key(job.id)])
    job.restart([], [])
    job.state = "queued"
    return submit(backend, job, plan, progress)


def _replace_abandoned(backend: Backend, job: Job) -> None:
    """Running a killed command again takes over from it. A detached job stays in the queue."""
    for old_id in set(pending_ids(backend.store)) - {job.id}:
        old = load_job(backend.store, old_id)
        same = (old.kind, old.archive, old.sources) == (job.kind, job.archive, job.sources)
        if same and not old.detached and is_undriven(backend, old):
            cancel(backend, old, f"Its driver died. Job {job.id} took over.")
