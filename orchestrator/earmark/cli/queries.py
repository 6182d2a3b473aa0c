"""Commands that ask the published model: search, tag and tracks."""

import sys
from collections.abc import Iterable

import click

from earmark import Archive, Hit, Tagged
from earmark.cli import options
from earmark.cli.progress import showing_progress
from earmark.cli.tables import clock, print_json, print_table, say, short_path, short_text
from earmark.search import By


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
@options.with_archive
def tag(archive: Archive, sources: tuple[str, ...], top: int, as_json: bool) -> None:
    """Put words to files, or to all the audio in folders."""
    results, failed = [], False
    with showing_progress() as progress:
        for tagged in archive.tag(sources, top=top, progress=progress):
            failed |= tagged.error is not None
            if as_json:
                print_json(tagged)
            else:
                results.append(tagged)
    if not as_json:
        print_tags(results)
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


def print_hits(hits: Iterable[Hit], folder: str | None = None) -> None:
    print_table(
        [">Score", "By", "Path", "Where", "Description"],
        (
            [
                f"{hit.score:.3f}",
                hit.found_by,
                short_path(hit.path, folder),
                f"{clock(hit.start)}-{clock(hit.end)}",
                short_text(hit.description or "-"),
            ]
            for hit in hits
        ),
    )


def print_tags(results: Iterable[Tagged], folder: str | None = None) -> None:
    def words(tagged: Tagged) -> str:
        if tagged.error:
            return f"FAILED: {tagged.error}"
        worth_showing = [t for t in tagged.tags if t.score >= 0.005 or t is tagged.tags[0]]
        return ", ".join(f"{tag.word} {tag.score:.2f}" for tag in worth_showing) or "(silent)"

    print_table(["Path", "Tags"], ([short_path(r.path, folder), words(r)] for r in results))
