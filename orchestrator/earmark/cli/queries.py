"""Commands that find tracks: search, similar, tracks, duplicates and clusters."""

import attrs
import click
import msgspec

from earmark import Archive, Hits
from earmark.api import requests
from earmark.cli import options
from earmark.cli.reports import counted, print_hits, print_tracks
from earmark.cli.tables import clock, print_json, print_records, say, short_path
from earmark.exports.files import Output
from earmark_core.index.options import MAX_HITS, SearchOptions

_ALL, _UNSET = 10**9, click.core.ParameterSource.DEFAULT


# A word such as -horn is an exclusion, not a cluster of short options.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@options.with_request(requests.Search)
@options.with_output
@options.with_archive
def search(
    archive: Archive, request: requests.Search, output: Output | None, as_json: bool
) -> None:
    _deliver(_ask(archive, request, output), output, as_json)


@click.command()
@options.with_request(requests.Similar)
@options.with_output
@options.with_archive
def similar(
    archive: Archive, request: requests.Similar, output: Output | None, as_json: bool
) -> None:
    _deliver(_ask(archive, request, output), output, as_json)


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


def _ask(
    archive: Archive, request: requests.Search | requests.Similar, output: Output | None
) -> Hits:
    """A file that is to hold all that passes a bar is not cut to the length of a screen."""
    if not output or click.get_current_context().get_parameter_source("top") != _UNSET:
        return archive.send(request)
    if request.min_score is not None or request.all_hits:
        request = attrs.evolve(request, top=_ALL if isinstance(archive, Archive) else MAX_HITS)
    if len(hits := archive.send(request)) == request.top:
        say(f"These are only the best {request.top:,}: see --top and --min-score.", err=True)
    return hits


def _deliver(hits: Hits, output: Output | None, as_json: bool) -> None:
    for word, known in hits.substituted.items():
        say(f'The archive never says "{word}", so "{known}" stands in.', err=True)
    if hits.unknown:
        say(f"Left out as unknown: {', '.join(hits.unknown)}", err=True)
    if hits.did_you_mean:
        say(f"Did you mean {hits.did_you_mean}?", err=True)
    if output:
        output.save(hits)
        say(f"Saved {output.path}, with {counted(len(hits), 'hit')}.", err=True)
    elif as_json:
        for hit in hits:
            more = {"substituted": hits.substituted} if hits.substituted else {}
            print_json(msgspec.to_builtins(hit) | more)
    elif hits:
        print_hits(hits)
    else:
        say("Nothing fits. Try fewer filters or exclusions.")
