"""Leases: at most one process holds each name, and a dead process holds none."""

from pathlib import Path
from typing import Protocol


class Lease(Protocol):
    def acquire(self, *, wait: float) -> bool:
        """Try for up to `wait` seconds."""

    def is_ours(self) -> bool: ...

    def release(self) -> None:
        """Does nothing if it is not held."""


class FileLease:
    def __init__(self, path: Path) -> None:
        from filelock import FileLock  # queries take no lease, and need not wait for this import

        self._lock = FileLock(path, thread_local=False)

    def acquire(self, *, wait: float) -> bool:
        try:
            self._lock.acquire(timeout=wait)
        except TimeoutError:
            return False
        return True

    def is_ours(self) -> bool:
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release()
