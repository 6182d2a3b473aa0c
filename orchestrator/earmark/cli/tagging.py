"""Commands that put words to files: tag and results."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from earmark import Archive, Tagged
from earmark.cli import options
from earmark.cli.jobs import conclude
from earmark.cli.progress import showing_progress
from earmark.cli.reports import print_tags
from earmark.cli.tables import print_json, say
from earmark.exports import Output
from earmark.jobs.driver import Progress


@click.command()
@options.sources
@options.top(5, "tags for each file")
@click.option("--segments", is_flag=True, help="Tag each stretch of a file, with its times.")
@options.with_output
@options.detach
@options.with_archive
def tag(
    archive: Archive, output: Output | None, detach: bool, as_json: bool, **settings: Any
) -> None:
    """Put words to files, or to all the audio in folders."""
    if output and detach:
        raise click.UsageError("A detached job is saved with: earmark results JOB --output FILE")
    if detach:
        with showing_progress() as progress:
            job = archive.submit_tagging(progress=progress, **settings)
        conclude(job, as_json)
    else:
        settings["segments"] |= bool(output and output.is_timed)
        _deliver(lambda progress: archive.tag(progress=progress, **settings), output, as_json)


@click.command()
@options.job_id
@options.with_output
@options.with_archive
def results(archive: Archive, job_id: str, output: Output | None, as_json: bool) -> None:
    """Print or save what a tagging job has finished so far."""
    if (job := archive.status(job_id)).state != "done":
        say(f"Job {job.id} is {job.state}, so these are only some of its results.", err=True)
    _deliver(lambda _: archive.results(job_id), output, as_json)


def _deliver(
    start: Callable[[Progress], Iterable[Tagged]], output: Output | None, as_json: bool
) -> None:
    failed, table = 0, []

    def watched(results: Iterable[Tagged]) -> Iterator[Tagged]:
        nonlocal failed
        last = None
        for tagged in results:
            failed += tagged.error is not None
            # A label file has nowhere to put an error.
            if tagged.path != last and (remark := tagged.warning or (output and tagged.error)):
                say(f"{tagged.path}: {remark}.", err=True)
            last = tagged.path
            yield tagged

    with showing_progress() as progress:
        found = watched(start(progress))
        if output:
            output.save(found)
        elif as_json:
            for tagged in found:
                print_json(tagged)
        else:
            table = list(found)
    if output:
        say(f"Saved {output.path}.", err=True)
    elif not as_json:
        print_tags(table)
    if failed:
        sys.exit(options.SOME_FILES_FAILED)
