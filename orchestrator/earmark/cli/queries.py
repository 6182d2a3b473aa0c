"""Commands that find tracks: search, similar, tracks, duplicates and clusters."""

from typing import Any, get_args

import click
import msgspec

from earmark import Archive, Hits
from earmark.cli import options
from earmark.cli.reports import print_hits, print_tracks
from earmark.cli.tables import clock, print_json, print_table, say, short_path
from earmark.exports import Output
from earmark_core.queries.search import By
from earmark_core.queries.similar import Method


# A word such as -horn is an exclusion, not a cluster of short options.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--by",
    type=click.Choice(get_args(By)),
    default="both",
    help="words: tracks whose text has the words. sound: tracks that sound like the words. "
    "both: the first kind, then undescribed tracks of the second.",
)
@options.ranking
@options.with_output
@options.with_archive
def search(
    archive: Archive, words: tuple[str, ...], output: Output | None, as_json: bool, **settings: Any
) -> None:
    """Find the tracks that best fit some words.

    A "quoted phrase" must occur whole, and a -word must not occur.
    """
    for word in words:
        if word.startswith("--"):
            raise click.NoSuchOption(word)
    _deliver(archive.search(" ".join(words), **settings), output, as_json)


@click.command()
@click.argument("examples", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--method",
    type=click.Choice(get_args(Method)),
    default="default",
    help="sound: by texture alone. topics: by Gaussian-LDA alone. "
    "default: by texture, and by what the descriptions taught.",
)
@click.option("--words", default="", metavar="WORDS", help="Words that must fit as well.")
@click.option("--start", type=float, metavar="S", help="Hear each example from this second.")
@click.option("--end", type=float, metavar="S", help="Hear each example up to this second.")
@options.ranking
@options.with_output
@options.with_archive
def similar(archive: Archive, output: Output | None, as_json: bool, **settings: Any) -> None:
    """Find the tracks that sound most like some files, which need not be in the archive."""
    _deliver(archive.similar(**settings), output, as_json)


@click.command()
@options.filtering
@options.with_archive
def tracks(archive: Archive, as_json: bool, **settings: Any) -> None:
    """List what is indexed, and what failed."""
    if as_json:
        for track in archive.tracks(**settings):
            print_json(track)
    else:
        print_tracks(list(archive.tracks(**settings)))


@click.command()
@options.with_archive
def duplicates(archive: Archive, as_json: bool) -> None:
    """Group exact copies, and one recording at another level, rate or codec."""
    groups = archive.duplicates()
    if as_json:
        for group in groups:
            print_json(group)
    elif not groups:
        say("There are no duplicates.")
    else:
        print_table(
            [">Group", "Copies", ">Length", "Path"],
            (
                [
                    str(n),
                    "exact" if group.exact else "re-encoded",
                    clock(group.seconds),
                    short_path(path),
                ]
                for n, group in enumerate(groups, 1)
                for path in group.paths
            ),
        )


@click.command()
@click.argument("number", type=int, required=False)
@options.ranking
@options.with_archive
def clusters(archive: Archive, number: int | None, as_json: bool, **settings: Any) -> None:
    """See what the archive holds: its acoustic clusters, or one's most typical tracks."""
    if number is not None:
        _deliver(archive.browse(number, **settings), None, as_json)
    elif as_json:
        for cluster in archive.clusters():
            print_json(cluster)
    else:
        print_table(
            [">Cluster", ">Tracks", "Words", "Most typical"],
            (
                [str(c.number), f"{c.tracks:,}", ", ".join(c.words), short_path(c.example.path)]
                for c in archive.clusters()
            ),
        )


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
