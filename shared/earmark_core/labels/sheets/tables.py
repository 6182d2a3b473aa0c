"""Turn a sheet's file into rows of cells, as people and spreadsheets save it."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from earmark_core.errors import SheetError
from earmark_core.store.sources import open_source, stat_file

LARGEST_SHEET = 1 << 30  # bytes
SEPARATORS = ",;\t|"
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # XLSX or ODS, and XLS


def read_pages(path: str) -> Iterator[list[str]]:
    """The lines of a text table. Each page of a workbook, and JSON, come as CSV."""
    if (file := stat_file(path)).error:
        raise SheetError(f"is not usable: {file.error}.")
    with open_source(file) as opened:
        data = opened.read(LARGEST_SHEET + 1 if file.size <= LARGEST_SHEET else 0)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST_SHEET + 1)
        except (OSError, EOFError, zlib.error):
            raise SheetError("is a damaged gzip file.") from None
    if max(file.size, len(data)) > LARGEST_SHEET:
        raise SheetError(f"is larger than {LARGEST_SHEET >> 30} GB, the limit for a sheet.")
    if data.startswith(_WORKBOOKS):
        yield from map(_as_lines, _workbook(data))
        return
    text = _decoded(data)
    if text.lstrip().startswith(("{", "[{", "[\n", "[\r", "[ ")):
        yield _as_lines(_json_rows(text))
    else:
        yield io.StringIO(text, newline=None).readlines()


def split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def records(lines: list[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of its first line."""
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True)
    done = start
    try:
        for cells in reader:
            end = start + reader.line_num
            if end > done + 1:
                # A stray quotation mark is harmless on one line. Left open, it swallows rows.
                list(csv.reader(lines[done:end], reader.dialect, strict=True))
            yield done + 1, [cell.replace("\xa0", " ").strip() for cell in cells]
            done = end
    except csv.Error:
        raise SheetError(
            f"has a quotation mark on line {done + 1} that is never closed, or a cell of over "
            f"{csv.field_size_limit():,} characters."
        ) from None


def _decoded(data: bytes) -> str:
    import chardet  # slow to import, and queries never need it

    encoding = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=len(data) + 1,
    )["encoding"]
    text = data.decode(encoding or "utf-8", "replace")
    if "\0" in text:
        raise SheetError("is not a text file. Save it as CSV (UTF-8) or XLSX.")
    return text


def _workbook(data: bytes) -> list[list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        ]
    except CalamineError as error:
        raise SheetError(f"is not a workbook that can be read ({error}).") from None


def _json_rows(text: str) -> list[list[Any]]:
    whole = text.lstrip().startswith("[")
    found: list[Any] = []
    for number, line in enumerate([text] if whole else io.StringIO(text, newline=None), 1):
        try:
            found += json.loads(line) if whole else [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise SheetError(f"is not JSON on line {error.lineno if whole else number}.") from None
    if not all(isinstance(record, dict) for record in found):
        raise SheetError("holds JSON that is not one object for each file.")
    names = list(dict.fromkeys(name for record in found for name in record))
    return [names, *([record.get(name) for name in names] for record in found)]


def _as_lines(rows: list[list[Any]]) -> list[str]:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*map(_cell, row)] for row in rows)
    return io.StringIO(text.getvalue().encode(errors="replace").decode(), newline=None).readlines()


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(map(_cell, value))
    if isinstance(value, float) and value.is_integer():  # A workbook stores the name 37199 so.
        return str(int(value))
    return "" if value is None else str(value)
