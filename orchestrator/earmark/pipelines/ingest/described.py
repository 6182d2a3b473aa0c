"""Read a source's sheet, or its folder of tables, and give each row to its file."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from earmark_core.errors import AudioError, SheetError
from earmark_core.index.manifest import Source
from earmark_core.labels.sheets.matching import Matches, Reference, match_files, names_of_recording
from earmark_core.labels.sheets.reader import Row, Sheet, read_sheet
from earmark_core.labels.sheets.sequences import file_offsets
from earmark_core.store.sources import open_source, stat_file

_SHOWN = 20  # of each kind of note
_TABLES = (".txt", ".csv", ".tsv")


def rows_by_path(
    sources: list[Source], files: Mapping[str, str], notes: list[str], unnamed: Collection[str]
) -> dict[str, list[Row]]:
    """The sources share a sheet. `files` maps each path to its path within its source."""
    top = sources[0].sheet or ""
    sheets, (folder, name) = _read_all(sources[0], notes), os.path.split(top)
    first = next((sheet for sheet in sheets if sheet.rows), None)
    if first is None:
        raise SheetError(f"{name} has no rows.")
    named = [_references(sheet, top) for sheet in sheets]
    references = [reference for own in named for reference in own]
    matches = match_files(references, files, [*(source.path for source in sources), folder])
    if not first.file_column and len(files) == len(set(references)) == 1:
        matches = Matches({references[0]: next(iter(files))}, [], [])
    if not matches.paths and not all(source.path in unnamed for source in sources):
        raise SheetError(_no_match(name, first, sources, matches))

    rows = defaultdict(list)
    for sheet, own in zip(sheets, named, strict=True):
        pairs = zip(map(matches.paths.get, own), sheet.rows, strict=True)
        placed = [(path, row) for path, row in pairs if path]
        for path, row in _in_own_times(sheet, placed, files) if sheet.times_run_on else placed:
            rows[path].append(row)
    notes.append(
        f"{name} names {len(rows):,} of the {len(files):,} files. File column: "
        f"{first.file_column or 'none'}. Descriptions: {', '.join(first.description_columns)}."
        + (f" Stretches: {', '.join(first.time_columns)}." if first.time_columns else "")
    )
    for left, fault in ((matches.missing, "no file"), (matches.ambiguous, "more than one file")):
        if left:
            shown = ", ".join(map(_shown, left[:_SHOWN])) + ", ..." * (len(left) > _SHOWN)
            notes.append(
                f"Names in {name} that match {fault}, and are left out ({len(left):,}): {shown}"
            )
    return rows


def _read_all(source: Source, notes: list[str]) -> list[Sheet]:
    """A folder stands for the tables in it, as Raven and Audacity write one for each recording."""
    top, sheets, refusals = source.sheet or "", [], []
    if os.path.isdir(top):
        tables = (path for path in Path(top).rglob("[!.]*") if path.suffix.lower() in _TABLES)
        for table in sorted(path for path in tables if path.is_file() and path.stat().st_size):
            try:
                sheets.append(read_sheet(str(table), source.columns))
            except SheetError as error:  # Programs leave their settings and logs there too.
                refusals.append(str(error))
        if not sheets:
            none = f"{top} is a folder with no table in it ({', '.join(_TABLES)})."
            raise SheetError(refusals[0] if refusals else none)
    else:
        sheets.append(read_sheet(top, source.columns))
    faults = [f"{sheet.path} {fault}" for sheet in sheets for fault in sheet.faults]
    for what, reasons in (("file", refusals), ("row", faults)):
        notes += [f"A {what} is left out: {why.splitlines()[0]}" for why in reasons[:_SHOWN]]
        if len(reasons) > _SHOWN:
            notes.append(f"In all, {len(reasons):,} {what}s are left out.")
    return sheets


def _references(sheet: Sheet, top: str) -> list[Reference]:
    """One for each row."""
    beside, table = os.path.split(sheet.path)
    beside, recording = beside if sheet.path != top else "", names_of_recording(table)
    subfolder = beside[len(top) + 1 :]
    if not sheet.file_column:
        return [Reference(recording, subfolder, beside)] * len(sheet.rows)

    def reference(row: Row) -> Reference:
        # A table that is named for its recording still fits it after the folder has moved.
        last = row.file.replace("\\", "/").rpartition("/")[2]
        is_own = last != row.file and os.path.splitext(last)[0] in recording
        names = (row.file, last) if is_own else (row.file,)
        return Reference(names, row.folder or subfolder, "" if row.folder else beside)

    return list(map(reference, sheet.rows))


def _in_own_times(
    sheet: Sheet, rows: list[tuple[str, Row]], files: Collection[str]
) -> list[tuple[str, Row]]:
    starts = defaultdict(list)
    for path, row in rows:
        if row.span:
            starts[path].append(row.span[0])
    if not starts:
        return rows
    folders = set(map(os.path.dirname, starts))
    neighbours = sorted(path for path in files if os.path.dirname(path) in folders)
    if (offsets := file_offsets(starts, neighbours, cache(_seconds_of))) is None:
        raise SheetError(
            f"{sheet.path} has times that run on over several files, and their lengths do not show "
            "where each begins. In Raven, add the measurement File Offset, and save it again."
        )

    def shifted(row: Row, offset: float) -> Row:
        if not row.span:
            return row
        start, end = (max(0, round(time - offset, 6)) for time in row.span)
        return replace(row, span=(start, end))

    return [(path, shifted(row, offsets.get(path, 0))) for path, row in rows]


def _seconds_of(path: str) -> float:
    from earmark_core.audio.decode import Decoder  # most listings open no audio

    with suppress(AudioError, OSError), open_source(stat_file(path)) as file:
        decoder = Decoder(file)
        next(decoder.stretch(), None)
        return decoder.header.seconds or 0
    return 0


def _shown(reference: Reference) -> str:
    name = reference.names[0] if "/" in reference.names[0] else reference.names[-1]
    return os.path.join(reference.folder, name)


def _no_match(sheet: str, read: Sheet, sources: list[Source], matches: Matches) -> str:
    where = ", ".join(source.path for source in sources)
    if matches.ambiguous:
        return (
            f'{sheet} describes no file under {where}: "{_shown(matches.ambiguous[0])}" fits more '
            "than one.\nGive each file's folder and extension."
        )
    if not read.file_column:
        return (
            f"{sheet} has no column of files, and is not named for one recording under {where}.\n"
            "Give it the name of its recording, or give that one file as the source."
        )
    first = matches.missing[0].names[0]
    steps = PurePosixPath(first.replace("\\", "/")).parts
    wanted = steps[-2] if len(steps) > 1 else "that file, or choose another --file-column"
    return (
        f"{sheet} names {len(matches.missing):,} files, and none is under {where}.\n"
        f'Its first row says "{first}". Give the folder that holds {wanted}.'
    )
