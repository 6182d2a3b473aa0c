"""Read a sheet of descriptions: a table with a header, or Raven or Audacity labels."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from earmark_core.errors import SheetError
from earmark_core.labels.label import join_texts, split_labels
from earmark_core.labels.sheets.columns import ColumnChoices, Columns, could_be_header, find_columns
from earmark_core.labels.sheets.tables import SEPARATORS, read_pages, records, split
from earmark_core.labels.sheets.times import grouping_mark, is_offset, span_of

_HEADER_WITHIN = 50  # lines: sound reports and exports put a title above the header
_AUDACITY = re.compile(r'([" ]*\d[\d.,eE+-]*[" ]*\t){2}')
_TABLE_ENDING = re.compile(r"(\.Table\.\d+)?([._ -](selections?|labels?))?\.\w+$", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    file: str
    description: str
    labels: tuple[str, ...]
    category: str
    collection: str
    fold: str
    span: tuple[float, float] | None
    fields: dict[str, str]


@dataclass(frozen=True)
class Sheet:
    file_column: str | None  # None if it is about the one recording that it is named for
    description_columns: list[str]
    time_columns: list[str]
    rows: list[Row]


def read_sheet(path: str, choices: ColumnChoices | None = None) -> Sheet:
    """Of a workbook, every page that has the columns."""
    sheets, faults = [], []
    try:
        for lines in read_pages(path):
            try:
                sheets.append(_read_page(path, lines, choices or ColumnChoices()))
            except _NoTableError as error:
                faults.append(error)
        if not sheets:
            raise max(faults, key=lambda fault: len(str(fault)), default=SheetError("is empty."))
    except SheetError as error:
        raise SheetError(f"{path} {error}") from None
    except OSError as error:
        raise SheetError(f"{path} cannot be read: {error.strerror or error}.") from None
    rows = [row for sheet in sheets for row in sheet.rows]
    return replace(sheets[0], rows=rows)


class _NoTableError(SheetError):
    pass


def _read_page(path: str, lines: list[str], choices: ColumnChoices) -> Sheet:
    if _AUDACITY.match(next((line for line in lines if line.strip()), "")):
        # Audacity quotes nothing, and puts a label's frequencies on a line of their own.
        labels = (line.strip("\n").split("\t", 2) for line in lines if line[0] != "\\")
        quoted = (
            ['"' + cell.strip('" ').replace('"', '""') + '"' for cell in own] for own in labels
        )
        lines = ["start\tend\tlabel\n", *("\t".join(own) + "\n" for own in quoted)]
    separator, header_line = _find_header(lines, choices)
    [(_, header), *found] = records(lines, separator, header_line)
    while not header[-1]:
        header.pop()
    found = [
        (line, cells) for line, cells in found if any(cells) and cells[: len(header)] != header
    ]

    def filled(positions: list[int]) -> list[str]:
        return [cells[n] for _, cells in found for n in positions if n < len(cells) and cells[n]]

    try:
        columns = find_columns(header, choices)
    except SheetError as error:
        raise _NoTableError(error) from None
    if (times := filled(columns.times)) and not any(map(is_offset, times)):  # dates, say
        columns = find_columns(header, choices := replace(choices, ignore_times=True))
    if not (choices.descriptions or filled(columns.descriptions)):
        with suppress(SheetError):  # Raven always writes an Annotation column, used or not.
            others = ["" if n in columns.descriptions else name for n, name in enumerate(header)]
            columns = find_columns(others, choices)
    grouping = grouping_mark(times, separator)
    own = _TABLE_ENDING.sub("", os.path.basename(path))
    rows = [
        _row(_fit(cells, n, header, columns, separator), n, header, columns, own, grouping)
        for n, cells in found
    ]
    file_column = None if columns.file is None else header[columns.file]
    if file_column and (rows or not columns.times) and not any(row.file for row in rows):
        raise _NoTableError(f"names no file in its column {file_column!r}.")
    describing = [header[n] for n in (*columns.descriptions, *columns.labels)]
    return Sheet(
        file_column, describing, [header[n] for n in columns.times], [r for r in rows if r.file]
    )


def _find_header(lines: list[str], choices: ColumnChoices) -> tuple[str, int]:
    """The separator, and the line of the first row that names both kinds of column.

    Failing that, of the first that names a file column: `find_columns` says what it lacks.
    """
    candidates = [
        (separator, number, cells)
        for number, line in enumerate(lines[:_HEADER_WITHIN])
        for separator in SEPARATORS
        if could_be_header(cells := split(line, separator), choices)
    ]
    for separator, number, cells in candidates:
        try:
            find_columns(cells, choices)
        except SheetError:
            continue
        return separator, number
    if candidates:
        return max(candidates, key=lambda candidate: len(candidate[2]))[:2]
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise _NoTableError("is empty.")
    wanted = f"a column {choices.file!r}" if choices.file else "a column of file names"
    raise _NoTableError(
        f"has no header row with {wanted} beside another column. It starts: {first[:200]}\n"
        "Add a header such as path,description, or name the column with --file-column."
    )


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
    cells: list[str], line: int, header: list[str], columns: Columns, own: str, grouping: str
) -> Row:
    category, collection, fold = (
        "" if n is None else cells[n] for n in (columns.category, columns.collection, columns.fold)
    )
    labels = (label for n in columns.labels for label in split_labels(cells[n]))
    return Row(
        file=own if columns.file is None else cells[columns.file],
        description=join_texts(cells[n] for n in columns.descriptions),
        labels=tuple(dict.fromkeys(labels)),
        category=category,
        collection=collection,
        fold=_fold(fold),
        span=span_of([cells[n] for n in columns.times], line, grouping),
        fields={header[n]: cells[n] for n in columns.others if cells[n]},
    )


def _fold(cell: str) -> str:
    """1, 01 and 1.0 are one fold, or related takes would land on both sides of a test."""
    try:
        return str(float(cell.replace(",", ".")))
    except ValueError:
        return cell.casefold()
