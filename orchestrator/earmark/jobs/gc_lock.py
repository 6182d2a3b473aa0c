"""The lock that `gc` holds, so that it and a new job never overlook each other."""

import time
from contextlib import suppress

from earmark.jobs.driver import Driver
from earmark.jobs.record import pending_ids
from earmark_core.errors import DiskFullError, EarmarkError
from earmark_core.store import Store

_KEY, _SECONDS = "collecting", 120  # long enough for clocks to differ a little


class GcLock:
    """Tells new jobs to wait. It is in the store, where jobs of every mode can see it."""

    def __init__(self, store: Store) -> None:
        self._store, self._until = store, 0.0
        self._jobs = set(pending_ids(store))
        self._was_refused = False
        self.renew()

    def renew(self) -> None:
        if 0 < self._until < time.time() + 10:
            raise EarmarkError("gc was held up for so long that jobs may have begun. Run it again.")
        if self._until < time.time() + _SECONDS - 5:
            until = time.time() + _SECONDS
            # While the store has no room for this, it has none for a new job either.
            with suppress(DiskFullError):
                self._store.write(_KEY, str(until).encode())
                self._until = until
            if self._was_refused and set(pending_ids(self._store)) - self._jobs:
                raise EarmarkError("A job began as soon as there was room. Run gc again later.")
            self._was_refused = not self._until

    def release(self) -> None:
        self._store.delete([_KEY])


def is_collecting(store: Store) -> bool:
    try:
        return float(store.read(_KEY)) > time.time()
    except (FileNotFoundError, ValueError):
        return False


def wait_for_gc(driver: Driver) -> None:
    """Call once the job is pending. Either gc then sees the job, or the job sees gc and waits."""
    while is_collecting(driver.store):
        driver.job.waiting = "`earmark gc` is running."
        driver.report()
        time.sleep(0.2)
    driver.job.waiting = None
