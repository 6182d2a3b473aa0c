"""Open a file in a store or a bucket, which is fetched a range at a time."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from earmark_core.seekable import FetchedFile

_RANGE = 4 << 20


@contextmanager
def open_ranges(fetch: Callable[[int, int], bytes], size: int) -> Iterator[BinaryIO]:
    """`fetch(start, count)` gives bytes. What it raises is raised again on leaving.

    A decoder would take an error inside its read callback for the end of the file.
    """
    if size <= _RANGE:
        yield io.BytesIO(fetch(0, size) if size else b"")
        return
    faults: list[Exception] = []

    def fetch_or_end(start: int, count: int) -> bytes:
        if faults:
            return b""
        try:
            if len(data := fetch(start, count)) != count:
                raise ValueError(f"{len(data)} bytes came in place of {count}")
        except Exception as error:
            faults.append(error)
            return b""
        return data

    try:
        yield io.BufferedReader(FetchedFile(fetch_or_end, size), _RANGE)
    finally:
        if faults:
            raise faults[0]
