"""Commands that look after the store: models and gc."""

from typing import Any

import click

from earmark import Archive
from earmark.cli import options
from earmark.cli.tables import local_time, print_json, print_table, say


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
    if as_json:
        for model in found:
            print_json(model)
    elif not found:
        say(f"Archive {archive.name!r} has no model yet.")
    else:
        print_table(
            ["Version", "", "Published", "Recipe", ">Tracks", ">Described", ">MB"],
            (
                [
                    *(m.version, "current" if m.current else "", local_time(m.created), m.recipe),
                    *(f"{m.counts[name]:,}" for name in ("tracks", "described")),
                    f"{m.bytes / 1e6:,.1f}",
                ]
                for m in found
            ),
        )


@click.command()
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    default=3,
    metavar="N",
    help="Each archive keeps its last N models, and its current one.",
)
@click.option(
    "--jobs-older-than",
    "job_days",
    type=click.FloatRange(min=0, max=100_000),
    metavar="DAYS",
    help="Also remove ended jobs of this age, with their results.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@options.with_archive
def gc(archive: Archive, as_json: bool, **settings: Any) -> None:
    """Clear the store of what no kept model, indexed track or live job needs."""
    collected = archive.gc(**settings)
    if as_json:
        print_json(collected)
        return
    verb = "Would remove" if settings["dry_run"] else "Removed"
    say(f"{verb} {collected.keys:,} files from the store, {collected.bytes / 1e6:,.1f} MB.")
    for note in collected.notes:
        say(note)
