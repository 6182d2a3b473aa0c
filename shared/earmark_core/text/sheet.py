"""Read a sheet of descriptions, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import chardet

from earmark_core.errors import SheetError
from earmark_core.storage.sources import look_at, open_source
from earmark_core.text.columns import Columns, could_be_header, find_columns

LARGEST_SHEET = 1 << 30  # bytes
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines: sound reports and exports put a title above the header


@dataclass(frozen=True)
class Row:
    file: str
    description: str
    category: str
    collection: str
    fold: str


@dataclass(frozen=True)
class Sheet:
    file_column: str
    description_columns: list[str]
    rows: list[Row]


def join_texts(texts: Iterable[str]) -> str:
    """Several rows, columns or copies add up, each distinct text once."""
    return "; ".join(dict.fromkeys(filter(None, texts)))


def read_sheet(
    path: str, *, file_column: str | None = None, description_columns: tuple[str, ...] = ()
) -> Sheet:
    try:
        lines = _read_lines(path)
        separator, header_line = _find_header(lines, file_column)
        records = _records(lines, separator, header_line)
        _, header = next(records)
        while not header[-1]:
            header.pop()
        columns = find_columns(header, file_column, description_columns)
        rows = [
            _row(_fit(cells, line, header, columns, separator), columns)
            for line, cells in records
            if any(cells) and cells[: len(header)] != header
        ]
        if not any(row.file for row in rows):
            raise SheetError(f"names no file in its column {header[columns.file]!r}.")
    except SheetError as error:
        raise SheetError(f"{path} {error}") from None
    except OSError as error:
        raise SheetError(f"{path} cannot be read: {error.strerror}.") from None
    named = [row for row in rows if row.file]
    return Sheet(header[columns.file], [header[n] for n in columns.descriptions], named)


def _read_lines(path: str) -> list[str]:
    if (file := look_at(path)).error:
        raise SheetError(f"is not usable: {file.error}.")
    if file.size > LARGEST_SHEET:
        raise SheetError(f"is larger than {LARGEST_SHEET >> 30} GB, the limit for a sheet.")
    with open_source(file) as opened:
        data = opened.read()
    encoding = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=len(data) + 1,
    )["encoding"]
    text = data.decode(encoding or "utf-8", "replace")
    if "\0" in text:
        raise SheetError("is not a text file. Save it as CSV (UTF-8).")
    return io.StringIO(text, newline=None).readlines()


def _find_header(lines: list[str], file_column: str | None) -> tuple[str, int]:
    """The separator, and the line of the first row that names both kinds of column.

    Failing that, of the first that names a file column: `find_columns` says what it lacks.
    """
    candidates = [
        (separator, number, cells)
        for number, line in enumerate(lines[:_HEADER_WITHIN])
        for separator in _SEPARATORS
        if could_be_header(cells := _split(line, separator), file_column)
    ]
    for separator, number, cells in candidates:
        try:
            find_columns(cells, file_column, ())
        except SheetError:
            continue
        return separator, number
    if candidates:
        return max(candidates, key=lambda candidate: len(candidate[2]))[:2]
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise SheetError("is empty.")
    wanted = f"a column {file_column!r}" if file_column else "a column of file names"
    raise SheetError(
        f"has no header row with {wanted} beside another column. It starts: {first[:200]}\n"
        "Add a header such as path,description, or name the column with --file-column."
    )


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _records(lines: list[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its first line."""
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True)
    done = start
    try:
        for cells in reader:
            end = start + reader.line_num
            if end > done + 1:
                # A stray quotation mark is harmless on one line. Left open, it swallows rows.
                list(csv.reader(lines[done:end], reader.dialect, strict=True))
            yield done + 1, [cell.strip() for cell in cells]
            done = end
    except csv.Error:
        raise SheetError(
            f"has a quotation mark on line {done + 1} that is never closed, or a cell of over "
            f"{csv.field_size_limit():,} characters."
        ) from None


def _fit(
    cells: list[str], line: int, header: list[str], columns: Columns, separator: str
) -> list[str]:
    """One cell for each column. Separators typed into a final description stay part of it."""
    last = len(header) - 1
    if not any(cells[len(header) :]):
        return cells + [""] * (len(header) - len(cells))
    if last in columns.descriptions:
        return [*cells[:last], f"{separator} ".join(filter(None, cells[last:]))]
    raise SheetError(
        f"has {len(cells)} cells on line {line}, but {len(header)} columns. "
        f"Put text that holds {separator!r} in double quotes, or name the extra column."
    )


def _row(cells: list[str], columns: Columns) -> Row:
    category, collection, fold = (
        "" if n is None else cells[n] for n in (columns.category, columns.collection, columns.fold)
    )
    description = join_texts(cells[n] for n in columns.descriptions)
    return Row(cells[columns.file], description, category, collection, _fold(fold))


def _fold(cell: str) -> str:
    """1, 01 and 1.0 are one fold, or related takes would land on both sides of a test."""
    try:
        return str(float(cell.replace(",", ".")))
    except ValueError:
        return cell.casefold()
