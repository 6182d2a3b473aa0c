"""Requests that start jobs, follow them, or look after the store."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from earmark.api import requests
from earmark.api.context import Context, handle
from earmark.jobs import lifecycle
from earmark.jobs.driver import Progress
from earmark.jobs.outages import retrying
from earmark.jobs.plan import Choices, Plan
from earmark.jobs.record import Job, load_job, load_jobs
from earmark.pipelines import check, evaluate, gc, history, retry, submit, tag, tag_results
from earmark.pipelines.damage import Problem
from earmark.pipelines.forecast import Forecast, forecast
from earmark.pipelines.ingest import planning
from earmark.pipelines.ingest.relocation import to_relocate
from earmark.pipelines.metrics import Evaluation, evaluation_of
from earmark.pipelines.uploads import uploaded_tracks
from earmark_core.errors import CrashError
from earmark_core.index.manifest import Source
from earmark_core.index.model import Model, current_model
from earmark_core.index.options import TagOptions
from earmark_core.index.tagging import Tagged
from earmark_core.labels.sheets.columns import ColumnChoices
from earmark_core.store.ids import new_id
from earmark_core.text.tokenizer import language_named
from earmark_workers.tasks import queries
from earmark_workers.tasks.base import Worker


@handle.register
def _index(request: requests.Index, context: Context) -> Job:
    plan = _index_plan(request, context)[1]
    job = Job(new_id(), "index", context.archive, plan.scope, detached=request.detach)
    return _run(context, job, plan, request.progress)


@handle.register
def _preview(request: requests.Preview, context: Context) -> Forecast:
    with context.backend.runner() as runner:
        cores, uploads = runner.capacity, context.backend.uploads
        return forecast(*_index_plan(request, context), cores, uploads=uploads)


@handle.register
def _remove(request: requests.Remove, context: Context) -> Job:
    plan = planning.to_remove(context.model, list(request.paths))
    job = Job(new_id(), "index", context.archive, plan.removed, detached=request.detach)
    return _run(context, job, plan, request.progress)


@handle.register
def _relocate(request: requests.Relocate, context: Context) -> Job:
    context.allowlist.check([request.new])
    plan = context.allowlist.confine(to_relocate(context.model, request.old, request.new))
    paths = [request.old, request.new]
    job = Job(new_id(), "index", context.archive, paths, detached=request.detach)
    return _run(context, job, plan, request.progress)


@handle.register
def _evaluate(request: requests.Evaluate, context: Context) -> Evaluation:
    job = Job(new_id(), "evaluate", context.archive, list(request.sources))
    return evaluation_of(_run(context, job, _evaluation_plan(request, context), request.progress))


@handle.register
def _submit_evaluation(request: requests.SubmitEvaluation, context: Context) -> Job:
    job = Job(new_id(), "evaluate", context.archive, list(request.sources), detached=True)
    return _run(context, job, _evaluation_plan(request, context), request.progress)


@handle.register
def _tag(request: requests.Tag, context: Context) -> Iterator[Tagged]:
    """A job advances as its results are read."""
    backend, options = context.backend, request.as_options(TagOptions)
    files = tag.list_files(request.sources)
    if tag.are_few(files):
        # After a crash, a job finds the file that is to blame, and tags the others.
        with suppress(CrashError), backend.within_reach(list(files.values())) as sent:
            ask, reachable = backend.ask_apart, dict(zip(files, sent, strict=True))
            if lines := ask(context.archive, queries.tag, files=reachable, options=options):
                return iter(lines)
    plan = tag.make_plan(context.model, files, options)
    job = Job(new_id(), "tag", context.archive, list(request.sources))

    def steps() -> Iterator[Job]:
        claim = submit.submit(backend, job, plan, request.progress)
        with tag.unless_no_file_was_read():
            yield from lifecycle.run_to_end(
                backend, job, claim, submit.run_pipeline, request.progress
            )
        yield job

    return tag_results.as_they_come(retrying(backend.store, lambda _: None), job.id, steps())


@handle.register
def _submit_tagging(request: requests.SubmitTagging, context: Context) -> Job:
    context.allowlist.check(request.sources)
    model, options = context.model, request.as_options(TagOptions)
    plan = context.allowlist.confine(tag.make_plan(model, tag.list_files(request.sources), options))
    job = Job(new_id(), "tag", context.archive, list(request.sources), detached=True)
    return _run(context, job, plan, request.progress)


@handle.register
def _results(request: requests.Results, context: Context) -> Iterator[Tagged]:
    parts = tag_results.parts(context.backend.store, request.job)
    return (line for _, part in parts for line in part)


@handle.register
def _jobs(request: requests.Jobs, context: Context) -> list[Job]:
    context.backend.check()
    jobs = load_jobs(context.backend.store, context.archive, last=request.last)
    return [lifecycle.observed(context.backend, job) for job in jobs]


@handle.register
def _status(request: requests.Status, context: Context) -> Job:
    job = lifecycle.observed(context.backend, load_job(context.backend.store, request.job))
    return lifecycle.await_end(context.backend, job, request.progress) if request.wait else job


@handle.register
def _cancel(request: requests.Cancel, context: Context) -> Job:
    return lifecycle.cancel(context.backend, load_job(context.backend.store, request.job))


@handle.register
def _retry(request: requests.Retry, context: Context) -> Job:
    job = load_job(context.backend.store, request.job)
    job.detached = request.detach
    claim = retry.resubmit(context.backend, job, context.allowlist, request.progress)
    return _finish(context, job, claim, request.progress)


@handle.register
def _workers(request: requests.Workers, context: Context) -> list[Worker]:
    return context.backend.workers()


@handle.register
def _models(request: requests.Models, context: Context) -> list[history.Version]:
    return history.list_versions(context.backend.store, context.archive)


@handle.register
def _roll_back(request: requests.RollBack, context: Context) -> None:
    history.roll_back(context.backend, context.archive, request.version)


@handle.register
def _gc(request: requests.Gc, context: Context) -> gc.Collected:
    return gc.collect(
        context.backend, keep=request.keep, job_days=request.job_days, dry_run=request.dry_run
    )


@handle.register
def _check(request: requests.Check, context: Context) -> list[Problem]:
    def run_index(archive: str, plan: Plan) -> Job:
        return _run(context, Job(new_id(), "index", archive, []), plan, request.progress)

    return check.check(context.backend, run_index if request.repair else None)


def _sources(request: requests.Training) -> list[Source]:
    columns = ColumnChoices(
        file=request.file_column,
        descriptions=request.description_columns,
        labels=request.label_columns,
        ignore_times=request.ignore_times,
    )
    sheet = request.descriptions
    return [Source(path, sheet, columns, request.describe_from) for path in request.sources]


def _choices(request: requests.Training) -> Choices:
    language = language_named(request.language) if request.language else None
    return Choices(request.recipe, language, request.time_expansion)


def _index_plan(request: requests.Indexing, context: Context) -> tuple[Model | None, Plan]:
    store, scope = context.backend.store, list(request.sources)
    choices = replace(
        _choices(request),
        topics=request.topics,
        refit=request.refit,
        rehash=request.rehash,
        allow_removal=request.allow_removal,
    )
    model = current_model(store, context.archive)
    sources = _sources(request)
    sources = planning.with_remembered(store, context.archive, model, sources)
    context.allowlist.check(scope, (source.sheet for source in sources))
    uploaded = uploaded_tracks(store) if context.backend.uploads else None
    plan = planning.to_index(model, sources, scope, choices, uploaded)
    return model, context.allowlist.confine(plan)


def _evaluation_plan(request: requests.Training, context: Context) -> Plan:
    choices = _choices(request)
    context.allowlist.check(request.sources, [request.descriptions])
    plan = evaluate.make_plan(_sources(request), choices)
    return context.allowlist.confine(plan)


def _run(context: Context, job: Job, plan: Plan, progress: Progress | None) -> Job:
    return _finish(context, job, submit.submit(context.backend, job, plan, progress), progress)


def _finish(context: Context, job: Job, claim: lifecycle.Claim, progress: Progress | None) -> Job:
    if job.detached:
        claim.lease.release()
        return job
    steps = lifecycle.run_to_end(context.backend, job, claim, submit.run_pipeline, progress)
    return deque(steps, maxlen=1)[0]
