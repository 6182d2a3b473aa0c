"""Where an archive's work runs and where its results go: embedded, or on a cluster."""

import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from earmark.jobs.leases import FileLease, Lease
from earmark_core.errors import CrashError, UsageError
from earmark_core.index.model import Model, ModelCache
from earmark_core.store import Store
from earmark_core.store.sources import SourceFile, is_remote
from earmark_workers.local.pool import LocalPool
from earmark_workers.tasks import queries
from earmark_workers.tasks.base import Runner, Worker

P = ParamSpec("P")
T = TypeVar("T")

QUERY_TIME_LIMIT = 600  # seconds
_QUERY_PROCESSES = 2


class Backend:
    """The embedded one. `cluster.ClusterBackend` replaces the parts that differ."""

    uploads = False  # whether local files must be copied into the store for the workers
    takeover = 0.0  # seconds for which a dead holder's lease can outlive it

    def __init__(self, store: Store, processes: int | None = None) -> None:
        self.store, self.models, self._processes = store, ModelCache(store), processes
        # Leases are seen only within one mode, so a job is driven only in the mode that made it.
        self.mode = (
            f"embedded on {socket.gethostname()}" if is_remote(store.address) else "embedded"
        )
        self._lock, self._users = threading.Lock(), 0
        self._query_pool: LocalPool | None = None

    @contextmanager
    def runner(self) -> Iterator[Runner]:
        """Jobs that run at once share one, and the last to leave closes it."""
        with self._lock:
            if not self._users:
                self._runner = self._open_runner()
            self._users += 1
        try:
            yield self._runner
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._runner.close()

    def check(self) -> None:
        """Raises ServiceError unless every service answers."""
        self.store.keys("pending")

    def lease(self, name: str) -> Lease:
        return FileLease(self.store.scratch / "leases" / name)

    def workers(self) -> list[Worker]:
        return []

    def queues(self) -> dict[str, int]:
        return {"jobs": len(self.store.keys("pending"))}

    def become_worker(self, role: str, concurrency: int | None, ready: Callable[[], None]) -> None:
        raise UsageError("A worker needs --broker redis://..., and the cluster's --store.")

    @contextmanager
    def within_reach(self, files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
        """The files as a query can open them, for the length of the block."""
        yield list(files)

    def ask(
        self, name: str, query: Callable[Concatenate[Model, P], T], *_: P.args, **args: P.kwargs
    ) -> T:
        """Put a query to the current model of the archive of that name."""
        return query(self.models.current(name), *_, **args)

    def ask_apart(
        self, name: str, query: Callable[Concatenate[Model, P], T], *_: P.args, **args: P.kwargs
    ) -> T:
        """The same for a query that may crash or take long. A server runs it in another process."""
        if self._query_pool is None:
            return self.ask(name, query, *_, **args)
        reply = self._query_pool.ask(queries.encode_query(name, query, args), QUERY_TIME_LIMIT)
        if reply.state not in ("done", "failed"):
            raise CrashError("The query crashed or hung its process, as a damaged file can.")
        return queries.decode_answer(query, reply)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """For as long as a server runs."""
        with closing(LocalPool(self.store.address, _QUERY_PROCESSES)) as self._query_pool:
            yield

    def _open_runner(self) -> Runner:
        return LocalPool(self.store.address, self._processes)
