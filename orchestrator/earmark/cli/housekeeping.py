"""Commands that look after the store: models, gc and check."""

import sys

import click

from earmark import Archive, Version
from earmark.api import requests
from earmark.cli import options
from earmark.cli.jobs import follow
from earmark.cli.tables import local_time, print_json, print_records, say


@click.command()
@click.option(
    "--roll-back",
    "--rollback",
    "version",
    is_flag=False,
    flag_value="",
    default=None,
    metavar="[VERSION]",
    help="Make this version current, or the one before the current one.",
)
@options.with_archive
def models(archive: Archive, version: str | None, as_json: bool) -> None:
    """List the kept versions of the archive's model, or roll back to one."""
    if version is not None:
        archive.roll_back(version or None)
    found = archive.models()
    headings = ["Version", "", "Published", "Recipe", ">Tracks", ">Described", ">MB"]
    empty = f"Archive {archive.name!r} has no model yet."
    print_records(found, as_json, headings, map(_model_row, found), if_none=empty)


def _model_row(model: Version) -> list[str]:
    counts = (f"{model.counts[name]:,}" for name in ("tracks", "described"))
    mark, published = "current" if model.current else "", local_time(model.created)
    return [model.version, mark, published, model.recipe, *counts, f"{model.bytes / 1e6:,.1f}"]


@click.command()
@options.with_request(requests.Gc)
@options.with_archive
def gc(archive: Archive, request: requests.Gc, as_json: bool) -> None:
    collected = archive.send(request)
    if as_json:
        print_json(collected)
        return
    verb = "Would remove" if request.dry_run else "Removed"
    say(f"{verb} {collected.keys:,} files from the store, {collected.bytes / 1e6:,.1f} MB.")
    for note in collected.notes:
        say(note)


@click.command()
@options.with_request(requests.Check)
@options.with_archive
def check(archive: Archive, request: requests.Check, as_json: bool) -> None:
    problems = follow(archive, request, as_json)
    for one in problems:
        if as_json:
            print_json(one)
        else:
            say(f"{'Repaired' if one.repaired else 'Damaged'}: {one.key} {one.problem}")
    if not problems:
        say(f"Nothing is damaged in {archive.store}.", err=as_json)
    elif not request.repair:
        say("To mend what can be mended, run: earmark check --repair", err=True)
    if not all(one.repaired for one in problems):
        sys.exit(1)
