"""Which column of a sheet holds what, judged by the names that people give them."""

import re
from dataclasses import dataclass

from earmark_core.errors import SheetError

# Patterns for whole names, without case, spaces or punctuation. The first that matches wins.
_FILE = (
    "(file|audio|full|relative|rel|begin)?path",
    "(audio|sound|wav|begin)?(file|filename)|fname|fichier|datei(name)?|archivo",
    "audio|sound|recording|clip|wav",
    "(slice|in|clip|recording|source)file(name)?|(clip|recording|audio)name|itemid|ytid|youtubeid",
    "location|name|track",
)
_PROSE = r"(descriptions?|desc|captions?|text|annotations?|beschreibung|descripci[oó]n)\d*"
_LABELS = "title|name|tags?|keywords?|words?|(event|scene|primary|positive|class)?labels?"
_SPECIES = "species(code|name)?|commonname|scientificname|calltype|manualid"
_LAST_RESORTS = (_SPECIES, "notes?|comments?", "category|class(name)?", "autoid|sentence")
_COLLECTION = ("cdname|cdtitle|album|collection|library|cd",)
_UNIT = "(s|secs?|seconds)?"
_START, _END = f"(start|begin|onset)(time)?{_UNIT}", f"(end|stop|offset)(time)?{_UNIT}"
_OFFSET, _DURATION = f"(file)?offset{_UNIT}", f"(duration|deltatime){_UNIT}"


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
    folder: int | None
    descriptions: list[int]
    labels: list[int]
    category: int | None
    collection: int | None
    fold: int | None
    present: int | None
    times: list[int]  # none, or the start, the end and perhaps Raven's offset
    has_duration: bool  # in place of the end
    others: list[int]


def could_be_header(row: list[str], choices: ColumnChoices) -> bool:
    found = _first_match(row, _patterns(choices.file) or _FILE) or (
        not choices.file and _times(row)[0]
    )
    return len(row) > 1 and bool(found)


def find_columns(header: list[str], choices: ColumnChoices) -> Columns:
    """The columns of a header that `could_be_header` accepted."""
    listed = f"Its columns are: {', '.join(filter(None, header))}."
    files = _first_match(header, _patterns(choices.file) or _FILE)
    times, has_duration = _times(header)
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

    def position(*patterns: str) -> int | None:
        return next(iter(_first_match(rest, patterns)), None)

    return Columns(
        file=files[0] if files else None,
        folder=position("(sub)?folder|dir(ectory)?"),
        descriptions=descriptions,
        labels=labels,
        category=position("category"),
        collection=position(*_COLLECTION),
        fold=position("fold"),
        present=position("present"),
        times=times,
        has_duration=has_duration,
        others=[n for n, name in enumerate(rest) if name and n not in descriptions + times],
    )


def _times(header: list[str]) -> tuple[list[int], bool]:
    """The positions, and whether the second is a duration."""
    start, end, in_file, offset, duration = (
        _first_match(header, (pattern,))[:1]
        for pattern in (_START, _END, "fileoffsets?", _OFFSET, _DURATION)
    )
    if start and end:
        return start + end + in_file, False
    return (offset or start) + duration if (offset or start) and duration else [], True


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _patterns(name: str | None) -> tuple[str, ...]:
    return (re.escape(_plain(name)),) if name else ()


def _first_match(header: list[str], patterns: tuple[str, ...]) -> list[int]:
    for pattern in patterns:
        if found := [n for n, name in enumerate(header) if re.fullmatch(pattern, _plain(name))]:
            return found
    return []
