"""Which column of a sheet holds what, judged by the names that people give them."""

import re
from dataclasses import dataclass

from earmark_core.errors import SheetError

# Patterns for whole names, without case, spaces or punctuation. The first that matches wins.
_FILE = (
    "(file|audio|full|relative|rel)?path",
    "(audio|sound|wav)?(file|filename)|fname",
    "audio|sound|recording|clip|wav",
    "location|name|track",
)
_PROSE = r"(descriptions?|desc|captions?|text)\d*"
_LABELS = "title|name|tags?|keywords?|labels?"
_LAST_RESORTS = ("notes?|comments?", "category|class|species")
_COLLECTION = ("cdname|cdtitle|album|collection|library|cd",)


@dataclass(frozen=True)
class Columns:
    """Positions in a row."""

    file: int
    descriptions: list[int]
    category: int | None
    collection: int | None
    fold: int | None


def could_be_header(row: list[str], file_column: str | None) -> bool:
    return len(row) > 1 and bool(_first_match(row, _patterns(file_column) or _FILE))


def find_columns(
    header: list[str], file_column: str | None, description_columns: tuple[str, ...]
) -> Columns:
    """The columns of a header that `could_be_header` accepted."""
    listed = f"Its columns are: {', '.join(filter(None, header))}."
    file, *others = _first_match(header, _patterns(file_column) or _FILE)
    if others:
        raise SheetError(
            f"could name its files in {header[file]!r} or {header[others[0]]!r}. {listed} "
            "Choose one with --file-column."
        )

    rest = [name if position != file else "" for position, name in enumerate(header)]
    descriptions = []
    for name in description_columns:
        if not (found := _first_match(header, _patterns(name))):
            raise SheetError(f"has no column {name!r}. {listed}")
        descriptions += found
    descriptions = (
        descriptions
        or _first_match(rest, (_PROSE,)) + _first_match(rest, (_LABELS,))
        or _first_match(rest, _LAST_RESORTS)
    )
    if not descriptions:
        raise SheetError(
            f"has no column that looks like descriptions. {listed} "
            "Name one with --description-column."
        )
    category, collection, fold = (
        next(iter(_first_match(rest, patterns)), None)
        for patterns in (("category",), _COLLECTION, ("fold",))
    )
    return Columns(file, descriptions, category, collection, fold)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def _patterns(name: str | None) -> tuple[str, ...]:
    return (re.escape(_plain(name)),) if name else ()


def _first_match(header: list[str], patterns: tuple[str, ...]) -> list[int]:
    for pattern in patterns:
        if found := [n for n, name in enumerate(header) if re.fullmatch(pattern, _plain(name))]:
            return found
    return []
