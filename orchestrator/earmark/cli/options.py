"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any

import click

from earmark import connect
from earmark.exports import FORMATS, Output
from earmark.service import Service
from earmark_core.recipes import RECIPES

SOME_FILES_FAILED = 3

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def with_archive(command: Command) -> Command:
    """Add the settings of every command, and pass it `archive` and `as_json`."""

    @click.option(
        "--store",
        metavar="FOLDER|s3://BUCKET",
        help="Where archives are kept. [default: $EARMARK_STORE, or your data folder]",
    )
    @click.option(
        "--server",
        metavar="URL",
        envvar="EARMARK_SERVER",
        help="Work through `earmark serve`, with $EARMARK_TOKEN. [default: $EARMARK_SERVER]",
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
        server, name = rest.pop("server"), click.get_current_context().command.name
        if not server or name in ("demo", "serve", "worker") or store or settings["broker"]:
            command(Service(store, archive, **settings), **rest)
            return
        remote = connect(server)
        if archive not in (None, remote.name):
            raise click.UsageError(f"{server} serves the archive {remote.name!r}, not {archive!r}.")
        command(remote, **rest)

    return run


def _together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda found, option: option(found), reversed(options), command)


def teaching(*, sheet_required: bool) -> Decorator:
    return _together(
        click.option(
            "--descriptions",
            metavar="SHEET",
            required=sheet_required,
            help="A table of files and descriptions: CSV, TSV, XLSX or JSON Lines. Or Raven or "
            "Audacity labels, or a folder of those.",
        ),
        click.option(
            "--file-column", metavar="NAME", help="The column of files, if it is unusual."
        ),
        click.option(
            "--description-column",
            "description_columns",
            metavar="NAME",
            multiple=True,
            help="A column of descriptions, if its name is unusual. May be repeated.",
        ),
        click.option(
            "--label-column",
            "label_columns",
            metavar="NAME",
            multiple=True,
            help="A column whose labels stay whole, as one tag each. May be repeated.",
        ),
        click.option(
            "--ignore-times",
            is_flag=True,
            help="The sheet's start and end are not places in a file.",
        ),
        click.option("--recipe", type=click.Choice(list(RECIPES)), help="[default: default]"),
        click.option("--language", metavar="NAME", help="Of the descriptions. [default: english]"),
        click.option(
            "--time-expansion",
            type=float,
            metavar="N",
            help="Hear the whole archive N times slower, for ultrasound. Try 10 for bats.",
        ),
    )


def top(default: int, what: str) -> Decorator:
    return _together(
        click.option(
            "--top",
            type=click.IntRange(min=1),
            metavar="N",
            default=default,
            help=f"How many {what}.",
        ),
        click.option("--min-score", type=float, metavar="S", help="Leave out any that score less."),
    )


filtering = _together(
    click.option(
        "--min-seconds",
        "--min-length",
        type=float,
        metavar="S",
        help="Only tracks this long or more.",
    ),
    click.option(
        "--max-seconds",
        "--max-length",
        type=float,
        metavar="S",
        help="Only tracks this long or less.",
    ),
    click.option(
        "--folder", "folders", metavar="PATH", multiple=True, help="Only tracks under this folder."
    ),
    click.option(
        "--where",
        metavar="COLUMN=VALUE",
        multiple=True,
        help="Only tracks whose sheet says so. Also != < <= > >=, and ~ for 'contains'.",
    ),
)
ranking = _together(
    top(10, "tracks"),
    click.option("--all-hits", is_flag=True, help="List a long track once for each place."),
    filtering,
)
force = click.option("--force", is_flag=True, help="Replace the output if it exists.")


def with_output(command: Command) -> Command:
    """Pass the command an `output`, which is None if results are to be printed."""

    @click.option("--output", metavar="FILE", help="Save the results instead of printing them.")
    @click.option(
        "--format",
        "kind",
        type=click.Choice(FORMATS),
        help="[default: by the name: .csv, .jsonl, .selections.txt for raven, .txt for audacity]",
    )
    @force
    @wraps(command)
    def run(*args: Any, output: str | None, kind: str | None, force: bool, **rest: Any) -> None:
        if kind and not output:
            raise click.UsageError("--format goes with --output FILE.")
        command(*args, output=Output.checked(output, kind, force) if output else None, **rest)

    return run


detach = click.option(
    "--detach", is_flag=True, help="Print the job's id and return. `earmark serve` drives it."
)
job_id = click.argument("job_id", metavar="JOB")
sources = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
