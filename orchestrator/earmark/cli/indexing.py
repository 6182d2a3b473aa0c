"""Commands that change an archive or test one: index, remove, relocate and evaluate."""

import sys

import click

from earmark import Archive, report
from earmark.api import requests
from earmark.cli import options
from earmark.cli.jobs import conclude, follow
from earmark.cli.reports import print_evaluation, print_failures, print_forecast
from earmark.cli.tables import print_json, say
from earmark.exports.files import check_free, replacing


@click.command()
@options.with_request(requests.Index)
@click.option("--dry-run", is_flag=True, help="Only show what would change, and its cost.")
@options.with_archive
def index(archive: Archive, request: requests.Index, dry_run: bool, as_json: bool) -> None:
    if dry_run:
        forecast = archive.send(request.as_options(requests.Preview))
        (print_json if as_json else print_forecast)(forecast)
    else:
        conclude(follow(archive, request, as_json), as_json)


@click.command()
@options.with_request(requests.Remove)
@options.with_archive
def remove(archive: Archive, request: requests.Remove, as_json: bool) -> None:
    conclude(follow(archive, request, as_json), as_json)


@click.command()
@options.with_request(requests.Relocate)
@options.with_archive
def relocate(archive: Archive, request: requests.Relocate, as_json: bool) -> None:
    conclude(follow(archive, request, as_json), as_json)


@click.command()
@options.with_request(requests.Evaluate)
@click.option("--report", "page", metavar="FILE.html", help="Also save a page of the results.")
@options.force
@options.with_archive
def evaluate(
    archive: Archive, request: requests.Evaluate, page: str | None, force: bool, as_json: bool
) -> None:
    if page:
        check_free(page, overwrite=force)
    result = follow(archive, request, as_json)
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
