"""The options of queries, each defined once for Python, the command line and HTTP."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from attrs import field, frozen

from earmark_core.errors import UsageError
from earmark_core.store.sources import absolute

T = TypeVar("T")
PathLike = str | os.PathLike[str]

MAX_TEXT = 10_000  # characters of a query or a label
MAX_HITS = 10_000  # that a server gives at once


@dataclass(frozen=True)
class Option:
    """How an option is shown and checked. It annotates a field of an `Options` class."""

    help: str = ""
    metavar: str | None = None
    flags: tuple[str, ...] | None = None  # by default its name; () keeps it off the command line
    minimum: float | None = None
    maximum: float | None = None
    is_argument: bool = False  # on the command line
    is_local: bool = False  # it steers the calling process, and is never sent to a server


@cache
def _options_of(kind: Any) -> dict[str, tuple[Any, Option]]:
    hints = get_type_hints(kind, include_extras=True).items()
    return {name: get_args(hint) for name, hint in hints if get_origin(hint) is Annotated}


def options_of(kind: type) -> dict[str, tuple[Any, Option]]:
    """The type and the `Option` of each annotated field, by name."""
    return _options_of(kind)


def choices_of(kind: Any) -> tuple[str, ...]:
    """The values of a Literal type, or of an optional one. Other types have none."""
    literals = [own for own in (kind, *get_args(kind)) if get_origin(own) is Literal]
    return get_args(literals[0]) if literals else ()


class Options:
    """Checks each field against its annotation when an instance is made."""

    def __attrs_post_init__(self) -> None:
        for name, (kind, option) in options_of(type(self)).items():
            value = getattr(self, name)
            if (choices := choices_of(kind)) and value is not None and value not in choices:
                raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
            if isinstance(value, float) and not math.isfinite(value):
                raise UsageError(f"{name} must be a number, not {value}.")
            if value is not None and option.minimum is not None and value < option.minimum:
                raise UsageError(f"{name} must be {option.minimum:g} or more, not {value}.")
            if value is not None and option.maximum is not None and value > option.maximum:
                raise UsageError(f"{name} must be {option.maximum:g} or less, not {value}.")

    def as_options(self, kind: type[T]) -> T:
        """Those of its fields that another class has."""
        shared = options_of(kind).keys() & options_of(type(self)).keys()
        return kind(**{name: getattr(self, name) for name in shared})


def as_path(name: PathLike) -> str:
    if not str(name) or "\0" in str(name):
        raise UsageError("A file or folder needs a name.")
    return absolute(name)


def as_paths(names: PathLike | Iterable[PathLike] | None) -> tuple[str, ...]:
    given = [names] if isinstance(names, str | os.PathLike) else names or ()
    return tuple(dict.fromkeys(map(as_path, given)))


def as_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def as_text(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise UsageError(f"Give up to {MAX_TEXT:,} characters of words.")
    return text.encode(errors="replace").decode()


@frozen(slots=False, kw_only=True)
class Filters(Options):
    min_seconds: Annotated[
        float | None,
        Option("Only tracks this long or more.", "S", ("--min-seconds", "--min-length")),
    ] = None
    max_seconds: Annotated[
        float | None,
        Option("Only tracks this long or less.", "S", ("--max-seconds", "--max-length")),
    ] = None
    folders: Annotated[
        tuple[str, ...], Option("Only tracks under any of these folders.", "PATH", ("--folder",))
    ] = field(default=(), converter=as_paths)
    where: Annotated[
        tuple[str, ...],
        Option(
            "Only tracks whose sheet or file name says so, as in site=Oban. Also != < <= > >=, "
            "and ~ for 'contains'.",
            "COLUMN=VALUE",
        ),
    ] = field(default=(), converter=as_names)


@frozen(slots=False, kw_only=True)
class SearchOptions(Filters):
    top: Annotated[int, Option("How many tracks.", "N", minimum=1)] = 10
    min_score: Annotated[float | None, Option("Leave out any that score less.", "S")] = None
    all_hits: Annotated[bool, Option("List a long track once for each place.")] = False


@frozen(slots=False, kw_only=True)
class TagOptions(Options):
    top: Annotated[int, Option("How many tags for each file.", "N", minimum=1)] = 5
    min_score: Annotated[
        float | None,
        Option("Leave out tags that score less: by default 0.5, or 0 with the paper recipe.", "S"),
    ] = None
    segments: Annotated[bool, Option("Tag each stretch of a file, with its times.")] = False
    longest: Annotated[float | None, Option("A file of more seconds fails.", flags=())] = None
