"""Before any work: find the sources' files, and what is said about each."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from earmark_core.errors import SheetError, UsageError
from earmark_core.storage.entries import Entry, Stretch, Text, join_texts
from earmark_core.storage.published import Source
from earmark_core.storage.sources import list_source, within
from earmark_core.text.columns import Named
from earmark_core.text.matching import Matches, match_names
from earmark_core.text.names import name_words
from earmark_core.text.sheet import Row, Sheet, read_sheet

DESCRIBE_FROM = ("sheet", "embedded", "names", "none")
_NAMES_SHOWN = 20
_TABLES = (".txt", ".csv", ".tsv")


@dataclass
class Listing:
    entries: dict[str, Entry] = field(default_factory=dict)  # by path
    folds: dict[str, str] = field(default_factory=dict)  # by path, where the sheet gives one
    notes: list[str] = field(default_factory=list)


def list_sources(sources: Sequence[Source], unnamed: Collection[str] = ()) -> Listing:
    """Sources with the same settings are matched with their sheet together.

    It is an error if it names none of their files, unless it is known to be so: `unnamed`.
    """
    listing = Listing()
    for _, alike in groupby(sorted(sources, key=_settings), key=_settings):
        _add(listing, list(alike), unnamed)
    return listing


def _settings(source: Source) -> str:
    return repr((source.sheet, source.columns, source.describe_from))


def _add(listing: Listing, sources: list[Source], unnamed: Collection[str]) -> None:
    teachers = _teachers(sources[0])
    found = {file.path: (file, s.path) for s in sources for file in list_source(s.path)}
    relative = {path: within(path, source) for path, (_, source) in found.items()}
    rows: dict[str, list[Row]] = {}
    if "sheet" in teachers:
        rows = _rows_by_path(sources, relative, listing.notes, unnamed)
    for path, (file, source) in found.items():
        own, other = rows.get(path, []), listing.entries.get(path)
        if other and other.text.from_sheet and not own:
            continue  # Sources can nest.
        name = " ".join(name_words(relative[path])) if "names" in teachers else None
        text = _text(own, name, with_embedded="embedded" in teachers)
        listing.entries[path] = Entry(file, source, text)
        if fold := next((row.fold for row in own if row.fold), None):
            listing.folds[path] = fold


def _text(rows: list[Row], name: str | None, *, with_embedded: bool) -> Text:
    if not rows:
        return Text(name=name, with_embedded=with_embedded)
    by_span = defaultdict(list)
    for row in rows:
        by_span[row.span].append(row)

    def said(rows: list[Row]) -> tuple[str, tuple[str, ...]]:
        labels = dict.fromkeys(label for row in rows for label in row.labels)
        return join_texts(row.description for row in rows), tuple(labels)

    whole = by_span.pop(None, [])
    # Of a file's stretches, only what they all say is true of the file.
    fields = {k: v for k, v in rows[0].fields.items() if all(r.fields.get(k) == v for r in rows)}
    fields |= {
        k: join_texts(r.fields.get(k, "") for r in whole) for row in whole for k in row.fields
    }
    description, labels = said(whole)
    return Text(
        *(description, name, labels),
        category=next((row.category for row in rows if row.category), ""),
        collection=join_texts(row.collection for row in rows),
        from_sheet=True,
        with_embedded=with_embedded,
        fields=fields,
        stretches=tuple(
            Stretch(*span, *said(by_span[span])) for span in sorted(filter(None, by_span))
        ),
    )


def _teachers(source: Source) -> tuple[str, ...]:
    teachers = source.describe_from or (("sheet",) if source.sheet else ("embedded", "names"))
    if set(teachers) - set(DESCRIBE_FROM) or ("none" in teachers and len(teachers) > 1):
        raise UsageError(
            "--describe-from takes any of sheet,embedded,names or else none, "
            f"not {','.join(teachers)}."
        )
    if not source.sheet and ("sheet" in teachers or source.columns != Named()):
        raise UsageError(f"{source.path} has no sheet. Give one with --descriptions SHEET.")
    return teachers


def _read(source: Source) -> Sheet:
    """A folder stands for the tables in it, as Raven and Audacity write one for each recording."""
    path = source.sheet or ""
    if not os.path.isdir(path):
        return read_sheet(path, source.columns)
    tables = sorted(p for p in Path(path).rglob("[!.]*") if p.suffix.lower() in _TABLES)
    if not (
        sheets := [
            read_sheet(str(table), source.columns) for table in tables if table.stat().st_size
        ]
    ):
        raise SheetError(f"{path} is a folder with no table in it ({', '.join(_TABLES)}).")
    return replace(sheets[0], rows=[row for sheet in sheets for row in sheet.rows])


def _rows_by_path(
    sources: list[Source], files: dict[str, str], notes: list[str], unnamed: Collection[str]
) -> dict[str, list[Row]]:
    sheet, (folder, name) = _read(sources[0]), os.path.split(sources[0].sheet or "")
    named = {row.file for row in sheet.rows}
    matches = match_names(
        (row.file for row in sheet.rows), files, [*(s.path for s in sources), folder]
    )
    if not sheet.file_column and len(files) == len(named) == 1:
        matches = Matches({named.pop(): next(iter(files))}, [], [])
    if not sheet.rows:
        raise SheetError(f"{name} has no rows.")
    if not matches.paths and not all(source.path in unnamed for source in sources):
        raise SheetError(_no_match(name, sheet, sources, matches))
    rows = defaultdict(list)
    for row in sheet.rows:
        if row.file in matches.paths:
            rows[matches.paths[row.file]].append(row)
    notes.append(
        f"{name} names {len(rows):,} of the {len(files):,} files. File column: "
        f"{sheet.file_column or 'none'}. Descriptions: {', '.join(sheet.description_columns)}."
        + f" Stretches: {', '.join(sheet.time_columns)}."
        * bool(sheet.time_columns)
    )
    for names, fault in ((matches.missing, "no file"), (matches.ambiguous, "more than one file")):
        if names:
            more = ", ..." if len(names) > _NAMES_SHOWN else ""
            notes.append(
                f"Names in {name} that match {fault}, and are left out ({len(names):,}): "
                f"{', '.join(names[:_NAMES_SHOWN])}{more}"
            )
    return rows


def _no_match(sheet: str, read: Sheet, sources: list[Source], matches: Matches) -> str:
    where = ", ".join(source.path for source in sources)
    if not read.file_column:
        return (
            f"{sheet} has no column of files, and is not named for one recording under {where}.\n"
            "Give it the name of its recording, or give that one file as the source."
        )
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
