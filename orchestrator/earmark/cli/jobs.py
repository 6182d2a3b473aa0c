"""Commands about jobs: jobs, status, cancel and retry."""

import sys
from typing import TypeVar

import attrs
import click

from earmark import Archive, EarmarkError, Job, JobFailedError
from earmark.api import requests
from earmark.cli import options
from earmark.cli.progress import showing_progress
from earmark.cli.reports import print_failures, print_status, summary
from earmark.cli.tables import local_time, print_json, print_records, say, short_path, short_text

T = TypeVar("T")


@click.command()
@options.with_request(requests.Jobs)
@options.with_archive
def jobs(archive: Archive, request: requests.Jobs, as_json: bool) -> None:
    def row(job: Job) -> list[str]:
        sources = short_text(" ".join(map(short_path, job.sources)))
        return [
            job.id,
            job.kind,
            job.state,
            local_time(job.created),
            str(job.failed_count),
            sources,
        ]

    found, empty = archive.send(request), f"Archive {archive.name!r} has had no jobs."
    headings = ["Job", "Kind", "State", "Started", ">Failed files", "Sources"]
    print_records(found, as_json, headings, map(row, found), if_none=empty)


@click.command()
@click.argument("job_id", metavar="[JOB]", required=False)
@click.option("--wait", is_flag=True, help="Wait for it to end, and exit with its status.")
@options.with_archive
def status(archive: Archive, job_id: str | None, wait: bool, as_json: bool) -> None:
    """Show a job's stages and failed files. Without JOB, the latest."""
    if not (job_id := job_id or next((job.id for job in archive.jobs(last=1)), None)):
        raise EarmarkError(f"Archive {archive.name!r} has had no jobs.")
    with showing_progress() as progress:
        job = archive.status(job_id, wait=wait, progress=progress)
    (print_json if as_json else print_status)(job)
    if wait:
        sys.exit(1 if job.state != "done" else options.SOME_FILES_FAILED * bool(job.failed_count))


@click.command()
@options.with_request(requests.Cancel)
@options.with_archive
def cancel(archive: Archive, request: requests.Cancel, as_json: bool) -> None:
    (print_json if as_json else print_status)(archive.send(request))


@click.command()
@options.with_request(requests.Retry)
@options.with_archive
def retry(archive: Archive, request: requests.Retry, as_json: bool) -> None:
    conclude(follow(archive, request, as_json), as_json)


def follow(archive: Archive, request: requests.Request[T], as_json: bool) -> T:
    """Send a request that takes `progress`, and show that, or why its job failed."""
    try:
        with showing_progress() as progress:
            return archive.send(attrs.evolve(request, progress=progress))  # type: ignore[misc]
    except JobFailedError as error:
        (print_json if as_json else print_failures)(error.job)
        raise


def conclude(job: Job, as_json: bool) -> None:
    """Print a job that was just run or queued, and exit with its status."""
    if as_json:
        print_json(job)
    elif not job.ended:
        say(job.id)
        say(
            f"It is queued for `earmark serve`. Follow it: earmark status {job.id} --wait", err=True
        )
    elif job.kind == "index":
        print_failures(job)
        say(summary(job))
    else:
        print_status(job)
    if job.failed_count:
        sys.exit(options.SOME_FILES_FAILED)
