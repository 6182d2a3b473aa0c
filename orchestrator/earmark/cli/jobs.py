"""Commands about jobs: jobs, status, cancel and retry."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from earmark import Archive, EarmarkError, Job, JobFailedError
from earmark.cli import options
from earmark.cli.progress import showing_progress
from earmark.cli.reports import print_failures, print_status, summary
from earmark.cli.tables import local_time, print_json, print_table, say, short_path, short_text


@click.command()
@options.with_archive
def jobs(archive: Archive, as_json: bool) -> None:
    """List the archive's jobs, oldest first."""
    found = archive.jobs()
    if as_json:
        for job in found:
            print_json(job)
    elif not found:
        say(f"Archive {archive.name!r} has had no jobs.")
    else:
        print_table(
            ["Job", "Kind", "State", "Started", ">Failed files", "Sources"],
            (
                [
                    *(job.id, job.kind, job.state, local_time(job.created), str(job.failed_count)),
                    short_text(" ".join(map(short_path, job.sources))),
                ]
                for job in found
            ),
        )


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
@options.job_id
@options.with_archive
def cancel(archive: Archive, job_id: str, as_json: bool) -> None:
    """Stop a job. What it finished is kept."""
    (print_json if as_json else print_status)(archive.cancel(job_id))


@click.command()
@options.job_id
@options.detach
@options.with_archive
def retry(archive: Archive, job_id: str, detach: bool, as_json: bool) -> None:
    """Try a job's failed files again, and finish it if it was stopped."""
    with showing_failure(as_json), showing_progress() as progress:
        job = archive.retry(job_id, detach=detach, progress=progress)
    conclude(job, as_json)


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


@contextmanager
def showing_failure(as_json: bool) -> Iterator[None]:
    try:
        yield
    except JobFailedError as error:
        (print_json if as_json else print_failures)(error.job)
        raise
