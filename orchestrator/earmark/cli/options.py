"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from earmark import Archive
from earmark_core.recipes import RECIPES

SOME_FILES_FAILED = 3

Command = Callable[..., None]


def with_archive(command: Command) -> Command:
    """Add the settings of every command, and pass it `archive` and `as_json`."""

    @click.option(
        "--store",
        metavar="FOLDER|s3://BUCKET",
        help="Where archives are kept. [default: $EARMARK_STORE, or your data folder]",
    )
    @click.option(
        "--broker",
        metavar="redis://...",
        help="Use the cluster that this Redis serves. [default: $EARMARK_BROKER, or none]",
    )
    @click.option(
        "--shared-paths",
        is_flag=True,
        help="The cluster's workers see your files at the same paths, so upload none.",
    )
    @click.option(
        "--archive",
        metavar="NAME",
        help="One store holds many. [default: $EARMARK_ARCHIVE, or main]",
    )
    @click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Processes to work with. [default: $EARMARK_WORKERS, or all cores]",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print JSON Lines instead of a table.")
    @wraps(command)
    def run(store: str | None, archive: str | None, **rest: Any) -> None:
        settings = {name: rest.pop(name) for name in ("broker", "shared_paths", "workers")}
        command(Archive(store, archive, **settings), **rest)

    return run


def with_sheet(*, required: bool) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in (
            click.option(
                "--description-column",
                "description_columns",
                metavar="NAME",
                multiple=True,
                help="A column of descriptions, if its name is unusual. May be repeated.",
            ),
            click.option(
                "--file-column", metavar="NAME", help="The column of files, if its name is unusual."
            ),
            click.option(
                "--descriptions",
                metavar="SHEET",
                required=required,
                help="A CSV or TSV file with a column of files and a column of descriptions.",
            ),
        ):
            command = option(command)
        return command

    return add


def top(default: int, what: str) -> Callable[[Command], Command]:
    return click.option(
        "--top", type=click.IntRange(min=1), metavar="N", default=default, help=f"How many {what}."
    )


def with_output(command: Command) -> Command:
    force = click.option("--force", is_flag=True, help="Replace the output if it exists.")
    output = click.option("--output", metavar="FILE", help="Save as .csv or .jsonl instead.")
    return output(force(command))


detach = click.option(
    "--detach", is_flag=True, help="Print the job's id and return. `earmark serve` drives it."
)
job_id = click.argument("job_id", metavar="JOB")
sources = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
recipe_names = click.Choice(list(RECIPES))
