"""Commands that change an archive or test one: index, describe, remove, relocate, evaluate."""

import sys
from typing import Any

import click

from earmark import Archive, report
from earmark.cli import options
from earmark.cli.jobs import conclude, showing_failure
from earmark.cli.progress import showing_progress
from earmark.cli.reports import print_evaluation, print_failures, print_forecast
from earmark.cli.tables import print_json, say
from earmark.exports import check_free, replacing


@click.command()
@options.sources
@options.teaching(sheet_required=False)
@click.option(
    "--describe-from",
    metavar="sheet,embedded,names|none",
    default="",
    help="Which text teaches the model. [default: sheet if there is one, else embedded,names]",
)
@click.option("--refit", is_flag=True, help="Learn everything afresh. No audio is decoded again.")
@click.option("--allow-removal", is_flag=True, help="Forget missing files, however many.")
@click.option(
    "--dry-run", is_flag=True, help="Only show what would change, and what it would cost."
)
@options.detach
@options.with_archive
def index(
    archive: Archive,
    describe_from: str,
    dry_run: bool,
    detach: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Add files and folders to the archive, and learn from their descriptions.

    Sheets and settings are remembered, and finished work is never redone.
    """
    settings["describe_from"] = describe_from.replace(",", " ").split()
    if dry_run:
        (print_json if as_json else print_forecast)(archive.preview(**settings))
        return
    with showing_failure(as_json), showing_progress() as progress:
        job = archive.index(detach=detach, progress=progress, **settings)
    conclude(job, as_json)


@click.command()
@click.argument("file")
@click.argument("words", nargs=-1, required=True)
@options.with_archive
def describe(archive: Archive, file: str, words: tuple[str, ...], as_json: bool) -> None:
    """Correct a file's description, for good. "" takes the correction back."""
    archive.describe(file, " ".join(words))
    say("Saved. The model learns from it at the next `earmark index`.", err=as_json)


@click.command()
@options.sources
@options.with_archive
def remove(archive: Archive, sources: tuple[str, ...], as_json: bool) -> None:
    """Forget a source. No audio is touched."""
    with showing_failure(as_json), showing_progress() as progress:
        job = archive.remove(sources, progress=progress)
    conclude(job, as_json)


@click.command()
@click.argument("old")
@click.argument("new")
@options.with_archive
def relocate(archive: Archive, old: str, new: str, as_json: bool) -> None:
    """Follow a folder or a drive to its new place, without reading it again."""
    with showing_failure(as_json), showing_progress() as progress:
        job = archive.relocate(old, new, progress=progress)
    conclude(job, as_json)


@click.command()
@options.sources
@options.teaching(sheet_required=True)
@click.option("--report", "page", metavar="FILE.html", help="Also save a page of the results.")
@options.force
@options.with_archive
def evaluate(
    archive: Archive, page: str | None, force: bool, as_json: bool, **settings: Any
) -> None:
    """Measure a recipe on held-out tracks. Publishes nothing.

    Each value of the sheet's `fold` column is held out in turn. Without one, a seeded fifth is.
    """
    if page:
        check_free(page, overwrite=force)
    with showing_failure(as_json), showing_progress() as progress:
        result = archive.evaluate(progress=progress, **settings)
    if page:
        with replacing(page) as file:
            file.write(report(result))
        say(f"Saved {page}.", err=True)
    if as_json:
        print_json(result)
    else:
        print_failures(result)
        print_evaluation(result)
    if result.failed_count:
        sys.exit(options.SOME_FILES_FAILED)
