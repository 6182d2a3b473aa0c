"""Commands that ask the published model: search, tag and tracks."""

import sys
from collections.abc import Callable, Iterable, Iterator

import click

from earmark import Archive, Tagged
from earmark.cli import options
from earmark.cli.jobs import conclude
from earmark.cli.progress import showing_progress
from earmark.cli.reports import print_hits, print_tags
from earmark.cli.tables import clock, print_json, print_table, say, short_path, short_text
from earmark.exports import check_output, export
from earmark.jobs.driver import Progress
from earmark_core.queries.search import By


@click.command()
@click.argument("words", nargs=-1, required=True)
@options.top(10, "tracks")
@click.option(
    "--by",
    type=click.Choice(["both", "sound", "words"]),
    default="both",
    help="words: tracks whose text has the words. sound: tracks that sound like the words. "
    "both: the first kind, then undescribed tracks of the second.",
)
@options.with_archive
def search(archive: Archive, words: tuple[str, ...], top: int, by: By, as_json: bool) -> None:
    """Find the tracks that best fit some words."""
    hits = archive.search(" ".join(words), top=top, by=by)
    if hits.unknown:
        say(f"Left out as unknown: {', '.join(hits.unknown)}", err=True)
    if as_json:
        for hit in hits:
            print_json(hit)
    else:
        print_hits(hits)


@click.command()
@options.sources
@options.top(5, "tags for each file")
@options.with_output
@options.detach
@options.with_archive
def tag(
    archive: Archive,
    sources: tuple[str, ...],
    top: int,
    output: str | None,
    force: bool,
    detach: bool,
    as_json: bool,
) -> None:
    """Put words to files, or to all the audio in folders."""
    if output and detach:
        raise click.UsageError("A detached job is saved with: earmark results JOB --output FILE")
    if output:
        check_output(output, overwrite=force)
    if detach:
        with showing_progress() as progress:
            job = archive.submit_tagging(sources, top=top, progress=progress)
        conclude(job, as_json)
    else:
        _deliver(lambda bar: archive.tag(sources, top=top, progress=bar), output, force, as_json)


@click.command()
@options.job_id
@options.with_output
@options.with_archive
def results(archive: Archive, job_id: str, output: str | None, force: bool, as_json: bool) -> None:
    """Print or save what a tagging job has finished so far."""
    if (job := archive.status(job_id)).state != "done":
        say(f"Job {job.id} is {job.state}, so these are only some of its results.", err=True)
    _deliver(lambda _: archive.results(job_id), output, force, as_json)


def _deliver(
    start: Callable[[Progress], Iterable[Tagged]], output: str | None, force: bool, as_json: bool
) -> None:
    failed, table = 0, []

    def counted(results: Iterable[Tagged]) -> Iterator[Tagged]:
        nonlocal failed
        for tagged in results:
            failed += tagged.error is not None
            yield tagged

    with showing_progress() as progress:
        found = counted(start(progress))
        if output:
            export(found, output, overwrite=force)
        elif as_json:
            for tagged in found:
                print_json(tagged)
        else:
            table = list(found)
    if output:
        say(f"Saved {output}." + f" Files that failed: {failed:,}." * bool(failed), err=True)
    elif not as_json:
        print_tags(table)
    if failed:
        sys.exit(options.SOME_FILES_FAILED)


@click.command()
@options.with_archive
def tracks(archive: Archive, as_json: bool) -> None:
    """List what is indexed, and what failed."""
    if as_json:
        for track in archive.tracks():
            print_json(track)
        return
    print_table(
        ["Path", ">Length", "Description"],
        (
            [
                short_path(track.path),
                "" if track.seconds is None else clock(track.seconds),
                f"FAILED: {track.error}" if track.error else short_text(track.description or "-"),
            ]
            for track in archive.tracks()
        ),
    )
