"""A seekable file over bytes that a function gives, a range at a time."""

import io
from collections.abc import Callable
from typing import Any


class FetchedFile(io.RawIOBase):
    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        """`fetch(start, count)` gives at most so many bytes."""
        self._fetch, self._size, self._at = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        if (count := min(len(buffer), self._size - self._at)) <= 0:
            return 0
        data = self._fetch(self._at, count)
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
