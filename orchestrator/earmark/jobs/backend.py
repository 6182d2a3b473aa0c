"""Where an archive's work runs and where its results go: the two seams, and their leases."""

from dataclasses import dataclass
from pathlib import Path

from earmark.jobs.leases import FileLease, Lease
from earmark_core.storage.store import Store
from earmark_workers.pool import LocalPool
from earmark_workers.units import Runner


@dataclass(frozen=True)
class Backend:
    store: Store
    workers: int | None

    def runner(self) -> Runner:
        return LocalPool(self.store.address, self.workers)

    def lease(self, name: str) -> Lease:
        return FileLease(Path(self.store.address, "leases", name))
