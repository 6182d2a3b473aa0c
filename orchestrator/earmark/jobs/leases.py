"""Leases: at most one process holds each name, and a dead process holds none."""

from pathlib import Path
from typing import Protocol

from earmark_core.store.disks import naming_full_disk


class LeaseLostError(Exception):
    """This driver no longer speaks for the job, and must leave its record alone."""


class Lease(Protocol):
    def acquire(self, *, wait: float) -> bool:
        """Try for up to `wait` seconds."""

    def is_ours(self) -> bool: ...

    def is_held(self) -> bool:
        """By anybody."""

    def release(self) -> None:
        """Does nothing if it is not held."""


class FileLease:
    def __init__(self, path: Path) -> None:
        from filelock import FileLock  # queries take no lease, and need not wait for this import

        self._lock = FileLock(path, thread_local=False)

    def acquire(self, *, wait: float) -> bool:
        try:
            with naming_full_disk(Path(self._lock.lock_file).parent):
                self._lock.acquire(timeout=wait)
        except TimeoutError:
            return False
        return True

    def is_ours(self) -> bool:
        return self._lock.is_locked

    def is_held(self) -> bool:
        if self.is_ours() or not self.acquire(wait=0):
            return True
        self.release()
        return False

    def release(self) -> None:
        self._lock.release(force=True)
