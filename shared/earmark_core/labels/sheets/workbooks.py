"""The visible pages of a workbook, as rows of text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import time, timedelta
from typing import Any

from earmark_core.errors import SheetError

Rows = list[tuple[int, list[Any]]]  # those that are not empty, each after its number


def read_workbook(data: bytes, largest: int) -> list[Rows]:
    """`largest` is the most bytes that it may unpack to."""
    try:
        names: list[str] = []
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                names = archive.namelist()
                if sum(member.file_size for member in archive.infolist()) > largest:
                    raise SheetError(f"unpacks to over {largest >> 30} GB, the limit for a sheet.")
        return list(_xlsx_pages(data) if "xl/workbook.xml" in names else _other_pages(data))
    except (SheetError, MemoryError):
        raise
    except Exception as error:  # Zip, XML and each reader have their own.
        raise SheetError(f"is not a workbook that can be read ({error}).") from None


def _xlsx_pages(data: bytes) -> Iterator[Rows]:
    """openpyxl streams, where calamine holds every empty cell, and it tells how a time is shown."""
    import openpyxl  # slow to import

    def value_of(cell: Any) -> Any:
        if not isinstance(cell.value, time | timedelta):
            return cell.value
        # Typed as 1:30, it is stored as an hour and a half, and shown without seconds.
        hours, minutes, seconds = _clock(cell.value)
        is_short = "s" not in cell.number_format.lower() and not seconds
        return f"{hours}:{minutes:02}" + ("" if is_short else f":{seconds:02g}")

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        with closing(book):
            for page in (page for page in book.worksheets if page.sheet_state == "visible"):
                page.reset_dimensions()
                rows = enumerate(page.iter_rows(), 1)
                yield [(number, [*map(value_of, row)]) for number, row in rows if _has_text(row)]


def _has_text(row: tuple[Any, ...]) -> bool:
    return any(cell.value is not None for cell in row)


def _other_pages(data: bytes) -> Iterator[Rows]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for page in book.sheets_metadata:
        if page.visible == SheetVisibleEnum.Visible:
            cells = book.get_sheet_by_name(page.name, load_merged_cells=False).iter_rows()
            yield _with_times_as_text([own for own in enumerate(cells, 1) if any(own[1])])


def _with_times_as_text(rows: Rows) -> Rows:
    """If none has seconds, they may have been typed as m:ss. They are put so as to be refused."""
    kinds = time | timedelta
    has_seconds = any(_clock(own)[2] for _, row in rows for own in row if isinstance(own, kinds))
    form = "{}:{:02}:{:02g}" if has_seconds else "{}h{:02}"
    return [
        (number, [form.format(*_clock(own)) if isinstance(own, kinds) else own for own in row])
        for number, row in rows
    ]


def _clock(value: time | timedelta) -> tuple[int, int, float]:
    if isinstance(value, time):
        return value.hour, value.minute, value.second + value.microsecond / 1e6
    minutes, seconds = divmod(value.total_seconds(), 60)
    return int(minutes // 60), int(minutes % 60), seconds
