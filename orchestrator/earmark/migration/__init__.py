"""Bring a store that an earlier release wrote up to the present format, on first opening."""

import logging

from earmark.jobs.backend import Backend
from earmark_core.errors import DamageError, EarmarkError
from earmark_core.index.manifest import FORMAT, FORMAT_KEY, mark_format
from earmark_core.store import Store
from earmark_core.store.records import read_with_spare

log = logging.getLogger("earmark")


def upgrade(backend: Backend) -> None:
    """The mark of the new format is written last, so one that was interrupted starts again."""
    store = backend.store
    if _format_of(store) == FORMAT:
        return
    log.warning("Upgrading the store %s. This happens once, and is safe to stop.", store.address)
    lease = backend.lease("migration")
    try:
        while not lease.acquire(wait=1):
            pass  # Another process is migrating it.
        if _format_of(store) == 1:
            from earmark.migration import format_1  # which hardly any command needs

            format_1.migrate(backend)
            mark_format(store)
    finally:
        lease.release()


def _format_of(store: Store) -> int:
    try:
        found = read_with_spare(store, FORMAT_KEY, int)
    except FileNotFoundError:  # Format 1 had no mark, and nor has a store that is still empty.
        return 1 if store.keys("jobs") or store.sizes("archives") else FORMAT
    except DamageError:
        raise DamageError(
            f"{store.address}/{FORMAT_KEY} should hold the number of the store's format. "
            "Restore it from a backup, or if it is a file of your own, move it."
        ) from None
    if found > FORMAT:
        raise EarmarkError(f"The store {store.address} is from a newer Earmark. Upgrade this one.")
    return found
