"""Before any work: find the sources' files, and what is said about each."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePosixPath

from earmark_core.errors import SheetError, UsageError
from earmark_core.storage.catalogue import Entry, Text
from earmark_core.storage.published import Source
from earmark_core.storage.sources import list_source, within
from earmark_core.text.matching import Matches, match_names
from earmark_core.text.names import descriptions_from_names
from earmark_core.text.sheet import Row, join_texts, read_sheet

DESCRIBE_FROM = ("sheet", "names", "none")
_NAMES_SHOWN = 5


@dataclass
class Listing:
    entries: dict[str, Entry] = field(default_factory=dict)  # by path
    folds: dict[str, str] = field(default_factory=dict)  # by path, where the sheet gives one
    notes: list[str] = field(default_factory=list)


def list_sources(sources: Sequence[Source]) -> Listing:
    """Sources with the same settings are matched with their sheet together."""
    listing = Listing()
    for _, alike in groupby(sorted(sources, key=_settings), key=_settings):
        _add(listing, list(alike))
    return listing


def _settings(source: Source) -> str:
    return repr(
        (source.sheet, source.file_column, source.description_columns, source.describe_from)
    )


def _add(listing: Listing, sources: list[Source]) -> None:
    teachers = _teachers(sources[0])
    found = {file.path: (file, s.path) for s in sources for file in list_source(s.path)}
    relative = {path: within(path, source) for path, (_, source) in found.items()}
    rows: dict[str, list[Row]] = {}
    if "sheet" in teachers:
        rows = _rows_by_path(sources, {p: str(r) for p, r in relative.items()}, listing.notes)
    names = {}
    if "names" in teachers:
        names = dict(zip(found, descriptions_from_names(list(relative.values())), strict=True))
    for path, (file, source) in found.items():
        own = rows.get(path, [])
        text = Text(
            join_texts([*(row.description for row in own), names.get(path, "")]),
            next((row.category for row in own if row.category), ""),
            join_texts(row.collection for row in own),
            from_sheet=bool(own),
        )
        listing.entries[path] = Entry(file, source, text)
        if fold := next((row.fold for row in own if row.fold), None):
            listing.folds[path] = fold


def _teachers(source: Source) -> tuple[str, ...]:
    teachers = source.describe_from or (("sheet",) if source.sheet else ("names",))
    if set(teachers) - set(DESCRIBE_FROM) or ("none" in teachers and len(teachers) > 1):
        raise UsageError(
            f"--describe-from takes sheet, names, sheet,names or none, not {','.join(teachers)}."
        )
    if not source.sheet and (
        "sheet" in teachers or source.file_column or source.description_columns
    ):
        raise UsageError(f"{source.path} has no sheet. Give one with --descriptions SHEET.")
    return teachers


def _rows_by_path(
    sources: list[Source], files: dict[str, str], notes: list[str]
) -> dict[str, list[Row]]:
    settings, path = sources[0], sources[0].sheet or ""
    sheet = read_sheet(
        path, file_column=settings.file_column, description_columns=settings.description_columns
    )
    roots = [*(source.path for source in sources), os.path.dirname(path)]
    name = os.path.basename(path)
    matches = match_names((row.file for row in sheet.rows), files, roots)
    if not matches.paths:
        raise SheetError(_no_match(name, sources, matches))
    rows = defaultdict(list)
    for row in sheet.rows:
        if row.file in matches.paths:
            rows[matches.paths[row.file]].append(row)
    notes.append(
        f"{name} names {len(rows):,} of the {len(files):,} files. File column: "
        f"{sheet.file_column}. Descriptions: {', '.join(sheet.description_columns)}."
    )
    for names, fault in ((matches.missing, "no file"), (matches.ambiguous, "more than one file")):
        if names:
            more = ", ..." if len(names) > _NAMES_SHOWN else ""
            notes.append(
                f"Names in {name} that match {fault}, and are left out ({len(names):,}): "
                f"{', '.join(names[:_NAMES_SHOWN])}{more}"
            )
    return rows


def _no_match(sheet: str, sources: list[Source], matches: Matches) -> str:
    where = ", ".join(source.path for source in sources)
    if matches.ambiguous:
        return (
            f'{sheet} describes no file under {where}: "{matches.ambiguous[0]}" fits more '
            "than one.\nGive each file's folder and extension in the sheet."
        )
    first = matches.missing[0]
    steps = PurePosixPath(first.replace("\\", "/")).parts
    wanted = steps[-2] if len(steps) > 1 else "that file, or choose another --file-column"
    return (
        f"{sheet} names {len(matches.missing):,} files, and none is under {where}.\n"
        f'Its first row says "{first}". Give the folder that holds {wanted}.'
    )
