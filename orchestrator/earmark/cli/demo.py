"""The demo command."""

import shlex
from pathlib import Path

import click

from earmark import Archive
from earmark.cli import options
from earmark.cli.jobs import summary
from earmark.cli.progress import showing_progress
from earmark.cli.queries import print_hits, print_tags
from earmark.cli.tables import print_json, say

QUERY = "a ringing bell"


@click.command()
@options.with_archive
def demo(archive: Archive, as_json: bool) -> None:
    """Make up a small archive, index it, then search and tag it.

    It uses the archive `demo`, unless --archive names another.
    """
    from earmark.demo import write_demo

    given = click.get_current_context().params
    archive = Archive(archive.store, given["archive"] or "demo", workers=given["workers"])
    folder = Path(archive.store, "demo")
    say(f"Synthesising sounds in {folder}", err=True)
    sounds = write_demo(folder)
    with showing_progress() as progress:
        job = archive.index(sounds.library, descriptions=sounds.sheet, progress=progress)
    hits = archive.search(QUERY, by="sound", top=5)
    results = list(archive.tag(sounds.unheard, top=3))
    if as_json:
        for record in (job, *hits, *results):
            print_json(record)
        return

    say(summary(job))
    say()
    say(f'Searching by sound for "{QUERY}". Nobody described the tracks marked "-".', bold=True)
    print_hits(hits, str(folder))
    say()
    say("Tagging new sounds, which are not in the archive. Their names are not read.", bold=True)
    print_tags(results, str(folder))
    say()
    where = ["--archive", archive.name, *(["--store", archive.store] if given["store"] else [])]
    say(f"Try another:   earmark search 'heavy rain' --by sound {shlex.join(where)}")
    say("Your own:      earmark index FOLDER --descriptions SHEET.csv")
