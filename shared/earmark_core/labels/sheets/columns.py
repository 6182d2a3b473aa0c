"""Which column of a sheet holds what, judged by the names that people give them."""

import re
from dataclasses import dataclass

from earmark_core.errors import SheetError

# Patterns for whole names, without case, spaces or punctuation. The first that matches wins.
_FILE = (
    "(file|audio|full|relative|rel|begin)?path",
    "(audio|sound|wav|begin)?(file|filename)|fname|fichier|datei(name)?|archivo",
    "audio|sound|recording|clip|wav",
    "location|name|track",
)
_PROSE = r"(descriptions?|desc|captions?|text|annotations?|beschreibung|descripci[oó]n)\d*"
_LABELS = "title|name|tags?|keywords?|(event)?labels?"
_SPECIES = "species(code|name)?|commonname|scientificname|calltype"
_LAST_RESORTS = (_SPECIES, "notes?|comments?", "category|class")
_COLLECTION = ("cdname|cdtitle|album|collection|library|cd",)
_UNIT = "(s|secs?|seconds)?"
_TIMES = (f"(start|begin|onset)(time)?{_UNIT}", f"(end|stop|offset)(time)?{_UNIT}", "fileoffsets")


@dataclass(frozen=True)
class ColumnChoices:
    """The columns that the user chose."""

    file: str | None = None
    descriptions: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    ignore_times: bool = False  # for start and end columns that are not places in a file


@dataclass(frozen=True)
class Columns:
    """Positions in a row."""

    file: int | None
    descriptions: list[int]
    labels: list[int]
    category: int | None
    collection: int | None
    fold: int | None
    times: list[int]  # none, or the start, the end and perhaps Raven's offset
    others: list[int]


def could_be_header(row: list[str], choices: ColumnChoices) -> bool:
    found = _first_match(row, _patterns(choices.file) or _FILE) or (
        not choices.file and _times(row)
    )
    return len(row) > 1 and bool(found)


def find_columns(header: list[str], choices: ColumnChoices) -> Columns:
    """The columns of a header that `could_be_header` accepted."""
    listed = f"Its columns are: {', '.join(filter(None, header))}."
    files, times = _first_match(header, _patterns(choices.file) or _FILE), _times(header)
    times = [] if choices.ignore_times and files else times
    if len(files) > 1:
        raise SheetError(
            f"could name its files in {header[files[0]]!r} or {header[files[1]]!r}. {listed} "
            "Choose one with --file-column."
        )

    def positions(names: tuple[str, ...]) -> list[int]:
        for name in names:
            if not _first_match(header, _patterns(name)):
                raise SheetError(f"has no column {name!r}. {listed}")
        return [n for name in names for n in _first_match(header, _patterns(name))]

    labels = positions(choices.labels)
    rest = ["" if n in files + labels else name for n, name in enumerate(header)]
    descriptions = (
        positions(choices.descriptions)
        or _first_match(rest, (_PROSE,)) + _first_match(rest, (_LABELS,))
        or ([] if labels else _first_match(rest, _LAST_RESORTS))
    )
    if not descriptions + labels:
        raise SheetError(
            f"has no column that looks like descriptions. {listed} "
            "Name one with --description-column."
        )
    category, collection, fold = (
        next(iter(_first_match(rest, patterns)), None)
        for patterns in (("category",), _COLLECTION, ("fold",))
    )
    others = [n for n, name in enumerate(rest) if name and n not in descriptions + times]
    file = files[0] if files else None
    return Columns(file, descriptions, labels, category, collection, fold, times, others)


def _times(header: list[str]) -> list[int]:
    start, end, offset = (_first_match(header, (pattern,))[:1] for pattern in _TIMES)
    return start + end + offset if start and end else []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _patterns(name: str | None) -> tuple[str, ...]:
    return (re.escape(_plain(name)),) if name else ()


def _first_match(header: list[str], patterns: tuple[str, ...]) -> list[int]:
    for pattern in patterns:
        if found := [n for n, name in enumerate(header) if re.fullmatch(pattern, _plain(name))]:
            return found
    return []
