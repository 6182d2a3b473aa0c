"""Commands that find tracks: search, similar, tracks, duplicates and clusters."""

import click
import msgspec

from earmark import Archive, Hits
from earmark.api import requests
from earmark.cli import options
from earmark.cli.reports import print_hits, print_tracks
from earmark.cli.tables import clock, print_json, print_records, say, short_path
from earmark.exports.files import Output
from earmark_core.index.options import SearchOptions


# A word such as -horn is an exclusion, not a cluster of short options.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@options.with_request(requests.Search)
@options.with_output
@options.with_archive
def search(
    archive: Archive, request: requests.Search, output: Output | None, as_json: bool
) -> None:
    _deliver(archive.send(request), output, as_json)


@click.command()
@options.with_request(requests.Similar)
@options.with_output
@options.with_archive
def similar(
    archive: Archive, request: requests.Similar, output: Output | None, as_json: bool
) -> None:
    _deliver(archive.send(request), output, as_json)


@click.command()
@options.with_request(requests.Tracks)
@options.with_archive
def tracks(archive: Archive, request: requests.Tracks, as_json: bool) -> None:
    if as_json:
        for track in archive.send(request):
            print_json(track)
    else:
        print_tracks(list(archive.send(request)))


@click.command()
@options.with_request(requests.Duplicates)
@options.with_archive
def duplicates(archive: Archive, request: requests.Duplicates, as_json: bool) -> None:
    groups = archive.send(request)
    rows = (
        [str(n), "exact" if group.exact else "re-encoded", clock(group.seconds), short_path(path)]
        for n, group in enumerate(groups, 1)
        for path in group.paths
    )
    headings = [">Group", "Copies", ">Length", "Path"]
    print_records(groups, as_json, headings, rows, if_none="There are no duplicates.")


@click.command()
@click.argument("number", type=int, required=False)
@options.with_request(SearchOptions)
@options.with_archive
def clusters(archive: Archive, number: int | None, request: SearchOptions, as_json: bool) -> None:
    """See what the archive holds: its acoustic clusters, or one's most typical tracks."""
    if number is not None:
        _deliver(archive.browse(number, **vars(request)), None, as_json)
        return
    found = archive.clusters()
    rows = (
        [str(c.number), f"{c.tracks:,}", ", ".join(c.words) or "-", short_path(c.example.path)]
        for c in found
    )
    headings = [">Cluster", ">Tracks", "Words", "Most typical"]
    print_records(found, as_json, headings, rows, if_none="The archive holds no sound yet.")


def _deliver(hits: Hits, output: Output | None, as_json: bool) -> None:
    for word, known in hits.substituted.items():
        say(f'The archive never says "{word}", so "{known}" stands in.', err=True)
    if hits.unknown:
        say(f"Left out as unknown: {', '.join(hits.unknown)}", err=True)
    if output:
        output.save(hits)
        say(f"Saved {output.path}.", err=True)
    elif as_json:
        for hit in hits:
            more = {"substituted": hits.substituted} if hits.substituted else {}
            print_json(msgspec.to_builtins(hit) | more)
    elif hits:
        print_hits(hits)
    else:
        say("Nothing fits. Try fewer filters or exclusions.")
