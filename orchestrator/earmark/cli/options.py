"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, get_args, get_origin

import attrs
import click

from earmark import connect
from earmark.api.service import Service
from earmark.exports.files import FORMATS, Output
from earmark_core.index.options import choices_of, options_of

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


def with_request(kind: type) -> Decorator:
    """Add a request's arguments and options, and pass the command the `request` that they make."""
    shown = {name: own for name in attrs.fields_dict(kind) if (own := _parameter(kind, name))}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*args: Any, **given: Any) -> None:
            values = {name: given.pop(name) for name in shown}
            if isinstance(words := values.get("words"), tuple):
                for word in words:
                    if word.startswith("--"):
                        raise click.NoSuchOption(word)
                values["words"] = " ".join(words)
            command(*args, request=kind(**values), **given)

        run.__doc__ = command.__doc__ or inspect.getdoc(kind)
        decorated: Command = run
        for parameter in reversed(shown.values()):
            decorated = parameter(decorated)
        return decorated

    return decorate


def _parameter(kind: type, name: str) -> Decorator | None:
    annotation, option = options_of(kind)[name]
    is_repeatable = get_origin(annotation) is tuple
    if option.is_argument:
        count = -1 if is_repeatable or name == "words" else 1
        return click.argument(name, metavar=option.metavar, nargs=count, required=True)
    if option.flags == ():
        return None
    settings: dict[str, Any] = {"help": option.help, "metavar": option.metavar}
    types = (annotation, *get_args(annotation))
    if is_repeatable:
        settings |= {"multiple": True, "help": f"{option.help} May be repeated."}
    else:
        settings["default"] = attrs.fields_dict(kind)[name].default
    if choices := choices_of(annotation):
        settings["type"] = click.Choice(choices)
    elif bool in types:
        settings |= {"is_flag": True, "show_default": False}
    elif int in types or float in types:
        number: type = int if int in types else float
        bounded: Any = click.IntRange if int in types else click.FloatRange
        is_bounded = option.minimum is not None
        settings["type"] = bounded(option.minimum, option.maximum) if is_bounded else number
    return click.option(*option.flags or ["--" + name.replace("_", "-")], name, **settings)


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
