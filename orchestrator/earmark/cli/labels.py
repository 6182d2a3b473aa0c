"""Commands that say what a file holds: describe, label and labels."""

import click

from earmark import Archive, Labelled
from earmark.api import requests
from earmark.cli import options
from earmark.cli.tables import clock, local_time, print_json, print_records, say, short_path
from earmark.exports.files import Output

_SAVED = "It counts in search now, and teaches at the next `earmark index`."


@click.command()
@options.with_request(requests.Describe)
@options.with_archive
def describe(archive: Archive, request: requests.Describe, as_json: bool) -> None:
    archive.send(request)
    say(f"Saved. {_SAVED}", err=as_json)


@click.command()
@options.with_request(requests.AddLabel)
@options.with_archive
def label(archive: Archive, request: requests.AddLabel, as_json: bool) -> None:
    saved = archive.send(request)
    if as_json:
        print_json(saved)
    else:
        say(f"Saved as {saved.id}. {_SAVED}")


@click.command()
@click.option("--undo", metavar="ID", help="Take this correction or verdict back.")
@click.option("--output", metavar="FILE", help="Save the history, as .csv or .jsonl.")
@options.force
@options.with_archive
def labels(
    archive: Archive, undo: str | None, output: str | None, force: bool, as_json: bool
) -> None:
    """List the history of corrections and verdicts, or undo one."""
    target = Output.checked(output, None, force) if output else None
    found = archive.labels() if undo is None else [archive.undo_label(undo)]
    if target:
        target.save_labels(found)
        say(f"Saved {target.path}.", err=True)
    else:
        headings = ["Id", "When", "Path", "Where", "Said"]
        empty = "Nobody has corrected or labelled a file yet."
        print_records(found, as_json, headings, map(_row, found), if_none=empty)


def _row(label: Labelled) -> list[str]:
    where = "" if label.end is None else f"{clock(label.start or 0)}-{clock(label.end)}"
    if label.kind == "correction":
        said = f"described as: {label.words}" if label.words else "description taken back"
    else:
        said = f"{'has' if label.present else 'has no'}: {label.words}"
    said += " (undone)" if label.undone else ""
    return [label.id, local_time(label.at), short_path(label.path), where, said]
