"""Open an ended job again. It looks afresh at its sources, and redoes no finished work."""

import os
from contextlib import suppress
from dataclasses import replace

from msgspec.structs import replace as evolve

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Progress
from earmark.jobs.lifecycle import RESUME, Claim, failures_key
from earmark.jobs.plan import Choices, Plan, load_plan, plan_key
from earmark.jobs.record import Job, cancel_key
from earmark.pipelines import evaluate
from earmark.pipelines.allowlist import PathAllowlist
from earmark.pipelines.ingest.planning import to_index
from earmark.pipelines.submit import submit
from earmark.pipelines.uploads import uploaded_tracks
from earmark_core.errors import DamageError, EarmarkError
from earmark_core.index.model import current_model
from earmark_core.labels.entry import Entry
from earmark_core.store import Store
from earmark_core.store.records import read_record
from earmark_core.store.sources import is_remote, is_under, list_source, stat_file, under_any


def resubmit(
    backend: Backend, job: Job, allowlist: PathAllowlist, progress: Progress | None
) -> Claim:
    store = backend.store
    if not job.ended:
        raise EarmarkError(f"Job {job.id} is still {job.state}.")
    if job.state == "done" and not job.failed_count:
        raise EarmarkError(f"Job {job.id} is done, and no file failed. There is nothing to retry.")
    if not store.exists(plan_key(job.id)):
        raise EarmarkError(f"Job {job.id} has no plan, so it cannot be retried. {RESUME}")
    old, failed = load_plan(store, job.id), _failed_paths(store, job)
    allowlist.check(job.sources + sorted(failed), (source.sheet for source in old.sources))

    # Files that were uploaded from another machine cannot be listed from this one.
    is_at_hand = all(is_remote(path) or os.path.lexists(path) for path in job.sources)
    if is_at_hand and job.kind == "evaluate":
        plan = allowlist.confine(evaluate.make_plan(old.sources, old.choices))
    elif is_at_hand and old.scope and (job.state != "done" or any(map(os.path.isdir, failed))):
        plan = allowlist.confine(_listed_again(backend, job, old, allowlist))
    else:
        plan = replace(old, entries=_with_fresh_files(store, old.entries, failed))
        if job.kind == "tag":
            unfinished = sorted(failed) if job.state == "done" else job.sources
            plan = _with_new_files(plan, unfinished, allowlist)
        elif job.state == "done":  # The rest is done, and may have changed since.
            plan = Plan([entry for entry in plan.entries if entry.path in failed], old.model)
    plan = replace(plan, attempt=old.attempt + 1, retried=sorted(failed))
    store.delete([cancel_key(job.id)])
    job.restart([], [])
    job.state = "queued"
    return submit(backend, job, plan, progress)


def _failed_paths(store: Store, job: Job) -> set[str]:
    with suppress(FileNotFoundError, DamageError):
        if job.failed_count:
            return read_record(store, failures_key(job.id), set[str])
    return {failure.path for failure in job.failed}


def _listed_again(backend: Backend, job: Job, old: Plan, allowlist: PathAllowlist) -> Plan:
    model, sources, scope = current_model(backend.store, job.archive), old.sources, old.scope
    choices = old.choices
    if job.state == "done" and model:  # Later jobs may have changed its settings, or removed it.
        paths = {source.path for source in sources}
        sources = [source for source in model.manifest.sources if source.path in paths]
        scope = list(filter(under_any(source.path for source in sources), scope))
        choices = Choices()
        allowlist.check([], (source.sheet for source in sources))
    uploaded = uploaded_tracks(backend.store) if backend.uploads else None
    return to_index(model, sources, scope, choices, uploaded)


def _with_fresh_files(store: Store, entries: list[Entry], failed: set[str]) -> list[Entry]:
    uploads = {key for key in {entry.file.upload for entry in entries} if key and store.exists(key)}
    fresh = []
    for entry in entries:
        is_failed = entry.path in failed
        now = stat_file(entry.path) if is_failed or not is_remote(entry.path) else entry.file
        if is_failed or (not now.error and now.identity != entry.file.identity):
            entry = evolve(entry, file=now, track=None, error=None)
        elif entry.file.upload not in uploads:  # `gc` may have removed it
            entry = evolve(entry, file=evolve(entry.file, upload=None, offset=0))
        fresh.append(entry)
    return fresh


def _with_new_files(plan: Plan, sources: list[str], allowlist: PathAllowlist) -> Plan:
    """Results are kept by position, so new files go last, or in place of a folder that failed."""
    found = []
    for source in sources:
        with suppress(EarmarkError):
            found += allowlist.confine(Plan([*map(Entry, list_source(source))])).entries
    known = {entry.path for entry in plan.entries}
    new = {entry.path: entry for entry in found if entry.path not in known}
    entries = []
    for entry in plan.entries:
        inside = (path for path in new if is_under(path, entry.path))
        first = next(inside, None) if entry.file.error else None
        entries.append(new.pop(first) if first else entry)
    return replace(plan, entries=[*entries, *new.values()])
