"""A seekable file over bytes that are fetched a range at a time."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

_RANGE = 4 << 20


@contextmanager
def open_ranges(fetch: Callable[[int, int], bytes], size: int) -> Iterator[BinaryIO]:
    """`fetch(start, count)` gives bytes. What it raises is raised again on leaving.

    A decoder would take an error inside its read callback for the end of the file.
    """
    if size <= _RANGE:
        yield io.BytesIO(fetch(0, size) if size else b"")
        return
    raw = _Ranges(fetch, size)
    try:
        yield io.BufferedReader(raw, _RANGE)
    finally:
        if raw.fault:
            raise raw.fault


class _Ranges(io.RawIOBase):
    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._at = fetch, size, 0
        self.fault: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._at)
        if count <= 0 or self.fault:
            return 0
        try:
            buffer[:count] = self._fetch(self._at, count)
        except Exception as error:
            self.fault = error
            return 0
        self._at += count
        return count
