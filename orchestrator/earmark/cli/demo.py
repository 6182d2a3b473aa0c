"""The demo command."""

import shlex
from pathlib import Path

import click
from platformdirs import user_data_dir

from earmark import Archive
from earmark.cli import options
from earmark.cli.progress import showing_progress
from earmark.cli.reports import print_hits, print_tags, summary
from earmark.cli.services import PORT
from earmark.cli.tables import print_json, say
from earmark_core.store.sources import is_remote

QUERY = "a ringing bell"


@click.command()
@options.with_archive
def demo(archive: Archive, as_json: bool) -> None:
    """Make up a small archive, index it, then search and tag it.

    It uses the archive `demo`, unless --archive names another.
    """
    from earmark.demo import write_demo

    given = click.get_current_context().params
    settings = {name: given[name] for name in ("broker", "shared_paths", "workers")}
    archive = Archive(archive.store, given["archive"] or "demo", **settings)
    home = user_data_dir("earmark", False) if is_remote(archive.store) else archive.store
    folder = Path(home, "demo")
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
    say(f"Listen:        earmark serve {shlex.join(where)}   then open http://127.0.0.1:{PORT}")
