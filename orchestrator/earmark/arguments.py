"""The Python API's settings, and the checks that turn them into what the stages take."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, get_args

from earmark.jobs.plan import Choices
from earmark_core.errors import UsageError
from earmark_core.queries.filters import Filters
from earmark_core.queries.hits import Wanted
from earmark_core.queries.tags import Asked
from earmark_core.storage.published import Source
from earmark_core.storage.sources import absolute
from earmark_core.text.columns import Named

PathLike = str | os.PathLike[str]
Sources = PathLike | Iterable[PathLike]

LONGEST_QUERY = 10_000  # characters, of a correction too
MOST_EXAMPLES = 100


class Teaching(TypedDict, total=False):
    """What teaches a model, and how."""

    descriptions: PathLike | None  # a sheet, or a folder of Raven or Audacity tables
    file_column: str | None
    description_columns: Sequence[str]
    label_columns: Sequence[str]  # whose cells are kept whole, as one tag each
    ignore_times: bool  # the sheet's start and end columns are not places in a file
    recipe: str | None
    language: str | None
    time_expansion: float | None


class Indexing(Teaching, total=False):
    describe_from: Sequence[str]  # of "sheet", "embedded" and "names", or "none"
    refit: bool  # learn afresh what later runs otherwise keep
    allow_removal: bool  # forget missing files, however many


class Filtering(TypedDict, total=False):
    min_seconds: float | None
    max_seconds: float | None
    folders: Sources  # any of them
    where: Sequence[str]  # all of them, such as "site=Marsh"


class Ranking(Filtering, total=False):
    top: int  # 10
    all_hits: bool  # list a long track once for each place
    min_score: float | None


class Tagging(TypedDict, total=False):
    top: int  # 5
    min_score: float | None
    segments: bool  # a result for each stretch of a file
    longest: float | None  # seconds; a longer file fails


def only(settings: Mapping[str, Any], kind: type) -> None:
    if strange := settings.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(strange)!r}")


def paths(sources: Sources) -> list[str]:
    given: list[PathLike] = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not given or not all(str(name) and "\0" not in str(name) for name in given):
        raise UsageError("Give at least one file or folder, and no empty name.")
    return list(dict.fromkeys(map(absolute, given)))


def sources_of(sources: Sources, given: Indexing) -> list[Source]:
    columns = Named(
        given.get("file_column"),
        _names(given.get("description_columns")),
        _names(given.get("label_columns")),
        given.get("ignore_times", False),
    )
    sheet = paths(name)[0] if (name := given.get("descriptions")) else None
    return [
        Source(path, sheet, columns, _names(given.get("describe_from"))) for path in paths(sources)
    ]


def choices_of(given: Indexing) -> Choices:
    return Choices(
        *(given.get("recipe"), given.get("language"), given.get("time_expansion")),
        *(given.get("refit", False), given.get("allow_removal", False)),
    )


def filters_of(given: Filtering) -> Filters:
    folders = tuple(paths(named)) if (named := given.get("folders")) else ()
    lengths = _finite(given.get("min_seconds")), _finite(given.get("max_seconds"))
    return Filters(*lengths, folders, _names(given.get("where")))


def wanted_of(given: Ranking) -> Wanted:
    only(given, Ranking)
    top, least = _top(given.get("top", 10)), _finite(given.get("min_score"))
    return Wanted(top, given.get("all_hits", False), least, filters_of(given))


def asked_of(given: Tagging) -> Asked:
    only(given, Tagging)
    least = _finite(given.get("min_score")) or 0.0
    return Asked(
        _top(given.get("top", 5)), least, given.get("segments", False), given.get("longest")
    )


def check_choice(value: str, choices: Any, what: str) -> None:
    if value not in get_args(choices):
        raise UsageError(f"{what} must be one of {', '.join(get_args(choices))}, not {value!r}.")


def check_words(words: str) -> str:
    if len(words) > LONGEST_QUERY:
        raise UsageError(f"Give up to {LONGEST_QUERY:,} characters of words.")
    return words.encode(errors="replace").decode()


def check_stretch(start: float | None, end: float | None) -> None:
    if not 0 <= (_finite(start) or 0) < (math.inf if _finite(end) is None else end or 0):
        raise UsageError("The start must be 0 or more, and the end must come after it.")


def _top(top: int) -> int:
    if top < 1:
        raise UsageError(f"top must be 1 or more, not {top}.")
    return min(top, 1 << 30)


def _finite(number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise UsageError(f"Give a number, not {number}.")
    return number


def _names(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
