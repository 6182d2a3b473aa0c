"""Turn a sheet's file into rows of cells, as people and spreadsheets save it."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from earmark_core.errors import SheetError
from earmark_core.labels.sheets.workbooks import Rows, read_workbook
from earmark_core.store.sources import open_source, stat_file

LARGEST_SHEET = 1 << 30  # bytes
SEPARATORS = ",;\t|"
_BLANK = ' \n\xa0"' + SEPARATORS
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # XLSX or ODS, and XLS
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # as exports put it, for spreadsheets' sake

Line = tuple[int, str]  # after its number
Page = Callable[[], Iterator[Line]]  # Each call starts at the top.


def read_pages(path: str) -> list[Page]:
    """A text table is one page. Each page of a workbook, and JSON, come as CSV."""
    if (file := stat_file(path)).error:
        raise SheetError(f"is not usable: {file.error}.")
    with open_source(file) as opened:
        data = opened.read() if file.size <= LARGEST_SHEET else b""
    if data.startswith(b"\x1f\x8b"):
        data = _unzipped(data)
    if max(file.size, len(data)) > LARGEST_SHEET:
        raise SheetError(f"is larger than {LARGEST_SHEET >> 30} GB, the limit for a sheet.")
    if data.startswith(_WORKBOOKS):
        return [*map(_as_page, read_workbook(data, LARGEST_SHEET))]
    page = _text_page(data)
    first = next((line for _, line in filled(page())), "").lstrip()
    return [_as_page(_json_rows(page)) if first.startswith(("{", "[{", "[\n", "[ ")) else page]


def filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if line[1].strip(_BLANK))


def split(line: str, separator: str) -> list[str]:
    cells = next(
        csv.reader([line[:100_000].replace("\n", " ")], delimiter=separator, skipinitialspace=True)
    )
    return [*map(clean, cells)]


def records(
    lines: Iterator[Line], separator: str, are_rows: Callable[[str, str], bool]
) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not empty, after the number of its first line.

    A quoted cell may run over several lines. But if its first and a later one `are_rows` by
    themselves, or if it never ends, its quotation mark was only text, as in an export that
    quotes nothing.
    """
    unread: deque[Line] = deque()

    def continued(line: str, taken: list[Line]) -> Iterator[str]:
        yield line
        while more := unread.popleft() if unread else next(lines, None):
            taken.append(more)
            if are_rows(line, more[1]):
                break
            yield more[1]
        raise csv.Error

    while first := unread.popleft() if unread else next(filled(lines), None):
        (number, line), taken = first, list[Line]()
        cells = line.split(separator)
        if '"' in line:
            try:
                rest = continued(line, taken)
                cells = next(csv.reader(rest, delimiter=separator, skipinitialspace=True))
            except csv.Error:
                unread.extendleft(reversed(taken))
        if any(cells := [*map(clean, cells)]):
            yield number, cells


def clean(cell: str) -> str:
    cell = cell.replace("\xa0", " ").strip()
    return _FORMULA_GUARD.sub("", cell) if cell.startswith("'") else cell


def _unzipped(data: bytes) -> bytes:
    whole = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while whole.tell() <= LARGEST_SHEET and whole.write(file.read(1 << 20)):
                pass
    except (OSError, EOFError, zlib.error):
        raise SheetError("is a damaged gzip file.") from None
    return whole.getvalue()


def _text_page(data: bytes) -> Page:
    import chardet  # slow to import, and queries never need it

    encoding = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=len(data) + 1,
    )["encoding"]

    def text() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8", "replace")

    if "\0" in text().read(1 << 16):
        raise SheetError("is not a text file. Save it as CSV (UTF-8) or XLSX.")
    return lambda: enumerate(text(), 1)


def _json_rows(page: Page) -> Rows:
    is_whole = next(filled(page()))[1].lstrip().startswith("[")
    found: list[Any] = []
    for number, text in [(0, "".join(line for _, line in page()))] if is_whole else filled(page()):
        try:
            found += json.loads(text) if is_whole else [json.loads(text)]
        except (ValueError, RecursionError) as error:
            line = number or getattr(error, "lineno", 1)
            raise SheetError(f"is not JSON on line {line}.") from None
    if not all(isinstance(record, dict) for record in found):
        raise SheetError("holds JSON that is not one object for each file.")
    names = list(dict.fromkeys(name for record in found for name in record))
    return list(enumerate([names, *([record.get(name) for name in names] for record in found)]))


def _as_page(rows: Rows) -> Page:
    def line_of(row: list[Any]) -> str:
        cells = (_cell(value).replace('"', '""').replace("\r", "") for value in row)
        line = ",".join(cell and f'"{cell}"' for cell in cells)
        return line.encode(errors="replace").decode()

    return lambda: ((number, line_of(row)) for number, row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(_cell(item) for item in value if not isinstance(item, list))
    if isinstance(value, dict):  # A tag, as `tag --json` prints it, is its word.
        return str(value.get("word", ""))
    if isinstance(value, float) and value.is_integer():  # A workbook stores the name 37199 so.
        return str(int(value))
    return "" if value is None else str(value)
