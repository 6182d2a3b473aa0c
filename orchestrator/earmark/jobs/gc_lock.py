"""The lock that `gc` holds, so that it and a new job never overlook each other."""

import time

from earmark.jobs.driver import Driver
from earmark_core.errors import EarmarkError
from earmark_core.store import Store

_KEY, _SECONDS = "collecting", 120  # long enough for clocks to differ a little


class GcLock:
    """Tells new jobs to wait. It is in the store, where jobs of every mode can see it."""

    def __init__(self, store: Store) -> None:
        self._store, self._until = store, 0.0
        self.renew()

    def renew(self) -> None:
        if 0 < self._until < time.time() + 10:
            raise EarmarkError("gc was held up for so long that jobs may have begun. Run it again.")
        if self._until < time.time() + _SECONDS - 5:
            self._until = time.time() + _SECONDS
            self._store.write(_KEY, str(self._until).encode())

    def release(self) -> None:
        self._store.delete([_KEY])


def is_collecting(store: Store) -> bool:
    try:
        return float(store.read(_KEY)) > time.time()
    except FileNotFoundError:
        return False


def wait_for_gc(driver: Driver) -> None:
    """Call once the job is pending. Either gc then sees the job, or the job sees gc and waits."""
    while is_collecting(driver.store):
        driver.job.waiting = "`earmark gc` is running."
        driver.report()
        time.sleep(0.2)
    driver.job.waiting = None
