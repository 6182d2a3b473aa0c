"""Read a sheet of descriptions: a table with a header, or Raven or Audacity labels."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile, islice

from earmark_core.errors import SheetError
from earmark_core.labels.label import join_texts, split_labels
from earmark_core.labels.sheets.columns import ColumnChoices, Columns, could_be_header, find_columns
from earmark_core.labels.sheets.matching import names_of_recording
from earmark_core.labels.sheets.tables import (
    SEPARATORS,
    Line,
    Page,
    clean,
    filled,
    read_pages,
    records,
    split,
)
from earmark_core.labels.sheets.times import grouping_mark, is_offset, span_of
from earmark_core.store.sources import has_audio_name

_HEADER_WITHIN = 50  # lines: sound reports and exports put a title above the header
_AUDACITY = r'([" ]*\d[\d.,eE+-]*[" ]*{0}){{2}}'  # two times, each before a separator
_CONFIDENCE = re.compile(r"\t[\d.,]*\s*$")  # as BirdNET adds to Audacity's labels
_QUOTED = re.compile(r'^"([^"]*)"$')  # as a spreadsheet saves them again
_NO = ("false", "no", "0")

Record = tuple[int, list[str]]  # the number of its line, and its cells


@dataclass(frozen=True)
class Row:
    file: str
    folder: str  # where a column of its own gives that
    description: str
    labels: tuple[str, ...]
    present: bool
    category: str
    collection: str
    fold: str
    span: tuple[float, float] | None
    fields: dict[str, str]


@dataclass(frozen=True)
class Sheet:
    path: str
    file_column: str | None  # None if it is about the one recording that it is named for
    description_columns: list[str]
    time_columns: list[str]
    times_run_on: bool  # They may count from the start of the first of several files.
    rows: list[Row]
    faults: list[str] = field(default_factory=list)  # one for each row that is left out


def read_sheet(path: str, choices: ColumnChoices | None = None) -> Sheet:
    """Of a workbook, every visible page that has the columns."""
    sheets, refusals = [], []
    try:
        for page in read_pages(path):
            try:
                sheets.append(_read_page(path, page, choices or ColumnChoices()))
            except SheetError as error:
                refusals.append(error)
        if not sheets:
            raise max(refusals, key=lambda error: len(str(error)), default=SheetError("is empty."))
        rows = [row for sheet in sheets for row in sheet.rows]
        faults = [fault for sheet in sheets for fault in sheet.faults]
        if faults and not rows:
            raise SheetError(faults[0])
    except SheetError as error:
        raise SheetError(f"{path} {error}") from None
    except OSError as error:
        raise SheetError(f"{path} cannot be read: {error.strerror or error}.") from None
    return replace(sheets[0], rows=rows, faults=faults)


def _read_page(path: str, page: Page, choices: ColumnChoices) -> Sheet:
    top = list(islice(filled(page()), _HEADER_WITHIN))
    if separator := _audacity_separator(top, choices):
        header, found = ["start", "end", "label"], list(_audacity_labels(page, separator))
    else:
        separator, (header_line, header) = _find_header(top, choices)
        lines = dropwhile(lambda line: line[0] <= header_line, page())
        are_rows = partial(_are_rows, separator, len(header), find_columns(header, choices))
        found = [
            own for own in records(lines, separator, are_rows) if own[1][: len(header)] != header
        ]
    columns = _choose_columns(header, found, choices)
    grouping = grouping_mark(_filled_cells(found, columns.times), separator)
    recording = names_of_recording(os.path.basename(path))[-1]

    rows, faults = [], []
    for line, cells in _in_force(found, header):
        try:
            cells = _fit(cells, line, header, columns, separator)
            times = [cells[n] for n in columns.times]
            span = span_of(times, line, grouping, has_duration=columns.has_duration)
            rows.append(_row(cells, header, columns, recording, span))
        except SheetError as error:
            faults.append(str(error))
    file_column = None if columns.file is None else header[columns.file]
    if file_column and (rows or not (columns.times or faults)) and not any(r.file for r in rows):
        raise SheetError(f"names no file in its column {file_column!r}.")
    return Sheet(
        path=path,
        file_column=file_column,
        description_columns=[header[n] for n in (*columns.descriptions, *columns.labels)],
        time_columns=[header[n] for n in columns.times],
        times_run_on=len(columns.times) == 2 and (file_column or "").lower().startswith("begin"),
        rows=[row for row in rows if row.file],
        faults=faults,
    )


def _audacity_separator(top: list[Line], choices: ColumnChoices) -> str:
    """Empty unless lines that begin with two times come before any header.

    It is a tab, unless a spreadsheet has saved them again.
    """
    for _, line in top:
        for separator in "\t;,":
            if re.match(_AUDACITY.format(separator), unicodedata.normalize("NFKC", line)):
                return separator
        if any(could_be_header(split(line, own), choices) for own in SEPARATORS):
            break
    return ""


def _audacity_labels(page: Page, separator: str) -> Iterator[Record]:
    """Audacity quotes nothing, and puts a label's frequencies on a line of their own."""
    for number, line in filled(page()):
        if separator in line and not line.lstrip('"').startswith("\\"):
            start, end, label, *_ = [*line.split(separator, 2), ""]
            cells = start, end, _CONFIDENCE.sub("", label).replace("\t", " ")
            yield number, [clean(_QUOTED.sub(r"\1", cell.strip())) for cell in cells]


def _find_header(top: list[Line], choices: ColumnChoices) -> tuple[str, Record]:
    """The separator, and the first row that names both kinds of column.

    Failing that, the first that names a file column: `find_columns` says what it lacks.
    """
    candidates = []
    for number, line in top:
        for separator in SEPARATORS:
            if could_be_header(cells := split(line, separator), choices):
                while not cells[-1]:
                    cells.pop()
                candidates.append((separator, (number, cells)))
    for candidate in candidates:
        with suppress(SheetError):
            find_columns(candidate[1][1], choices)
            return candidate
    if candidates:
        return max(candidates, key=lambda candidate: len(candidate[1][1]))
    if not top:
        raise SheetError("is empty.")
    wanted = f"a column {choices.file!r}" if choices.file else "a column of file names"
    raise SheetError(
        f"has no header row with {wanted} beside another column. It starts: "
        f"{top[0][1].strip()[:200]}\n"
        "Add a header such as path,description, or name the column with --file-column."
    )


def _are_rows(separator: str, n_columns: int, columns: Columns, first: str, later: str) -> bool:
    """Whether two lines are rows by themselves, and not parts of one with a quoted cell."""
    rows = [line.split(separator) for line in (first, later)]
    if min(map(len, rows)) < n_columns:
        return False
    one, other = (row[columns.file or 0].strip() for row in rows)
    # Without names to go by: nobody types just so many tabs into a description.
    is_tabbed = separator == "\t" and len(rows[1]) == n_columns and bool(other)
    return has_audio_name(other) if has_audio_name(one) else is_tabbed


def _filled_cells(found: list[Record], positions: list[int]) -> list[str]:
    return [cells[n] for _, cells in found for n in positions if n < len(cells) and cells[n]]


def _choose_columns(header: list[str], found: list[Record], choices: ColumnChoices) -> Columns:
    """By their names, unless what they hold shows otherwise."""
    columns = find_columns(header, choices)
    starts = _filled_cells(found, columns.times[:1])
    if starts and not any(map(is_offset, starts)):  # dates, say
        columns = find_columns(header, choices := replace(choices, ignore_times=True))
    if not (choices.descriptions or _filled_cells(found, columns.descriptions)):
        with suppress(SheetError):  # Raven always writes an Annotation column, used or not.
            others = ["" if n in columns.descriptions else name for n, name in enumerate(header)]
            columns = find_columns(others, choices)
    return columns


def _in_force(found: list[Record], header: list[str]) -> list[Record]:
    """Of a saved history of labels, what was neither undone nor replaced. Of other tables, all."""
    if not {"kind", "path", "undone"} <= set(header):
        return found
    standing: dict[object, Record] = {}
    for line, cells in found:
        said = dict(zip(header, cells, strict=False))
        if said.get("undone", "").lower() in _NO:
            is_correction = said.get("kind") == "correction"
            standing[said.get("path") if is_correction else line] = line, cells
    return list(standing.values())


def _fit(
    cells: list[str], line: int, header: list[str], columns: Columns, separator: str
) -> list[str]:
    """One cell for each column. Separators typed into a final description stay part of it."""
    last = len(header) - 1
    if not any(cells[len(header) :]):
        return cells[: len(header)] + [""] * (len(header) - len(cells))
    if last in (*columns.descriptions, *columns.labels):
        return [*cells[:last], f"{separator} ".join(filter(None, cells[last:]))]
    raise SheetError(
        f"has {len(cells)} cells on line {line}, but {len(header)} columns. "
        f"Put text that holds {separator!r} in double quotes, or name the extra column."
    )


def _row(
    cells: list[str],
    header: list[str],
    columns: Columns,
    recording: str,
    span: tuple[float, float] | None,
) -> Row:
    def cell(position: int | None) -> str:
        return "" if position is None else cells[position]

    labels = (label for n in columns.labels for label in split_labels(cells[n]))
    return Row(
        file=recording if columns.file is None else cells[columns.file],
        folder=cell(columns.folder),
        description=join_texts(cells[n] for n in columns.descriptions),
        labels=tuple(dict.fromkeys(labels)),
        present=cell(columns.present).lower() not in _NO,
        category=cell(columns.category),
        collection=cell(columns.collection),
        fold=_fold(cell(columns.fold)),
        span=span,
        fields={header[n]: cells[n] for n in columns.others if cells[n]},
    )


def _fold(cell: str) -> str:
    """1, 01 and 1.0 are one fold, or related takes would land on both sides of a test."""
    try:
        return str(float(cell.replace(",", ".")))
    except ValueError:
        return cell.casefold()
