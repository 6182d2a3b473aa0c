"""The cluster backend: tasks and queries go to Celery workers, and leases are kept in Redis."""

import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Concatenate, ParamSpec, TypeVar

from msgspec.structs import replace

from earmark.jobs.backend import QUERY_TIME_LIMIT, Backend
from earmark.jobs.leases import Lease
from earmark_core.errors import CrashError, OutageError, ServiceError
from earmark_core.index.model import Model
from earmark_core.store import Store
from earmark_core.store.ids import new_id
from earmark_core.store.sources import SourceFile, is_remote, open_source, unreadable
from earmark_workers.cluster.broker import Broker
from earmark_workers.cluster.launch import become_worker
from earmark_workers.cluster.sender import Sender
from earmark_workers.tasks import queries
from earmark_workers.tasks.base import Runner, Worker

P = ParamSpec("P")
T = TypeVar("T")

_QUERY_TRIES = 3
# KEYS[1] is the lease. ARGV: the holder's token, milliseconds, and 1 if it may take a free lease.
_TAKE = """
local holder = redis.call('get', KEYS[1])
if holder == ARGV[1] or (not holder and ARGV[3] == '1') then
    return redis.call('set', KEYS[1], ARGV[1], 'px', ARGV[2])
end"""
_GIVE_UP = "if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end"


class ClusterBackend(Backend):
    def __init__(self, store: Store, url: str, *, shared_paths: bool) -> None:
        super().__init__(store)
        self.broker = Broker(url, store.address)
        self.mode, self.uploads, self.takeover = "cluster", not shared_paths, self.broker.lease

    def check(self) -> None:
        self.workers()
        super().check()

    def lease(self, name: str) -> Lease:
        return RedisLease(self.broker, name)

    def workers(self) -> list[Worker]:
        return self.broker.workers()

    def queues(self) -> dict[str, int]:
        return super().queues() | {role: self.broker.depth(role) for role in ("index", "query")}

    def become_worker(self, role: str, concurrency: int | None, ready: Callable[[], None]) -> None:
        self.check()
        ready()
        become_worker(self.broker, role, concurrency)

    @contextmanager
    def within_reach(self, files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
        keys: list[str] = []

        def upload(file: SourceFile) -> SourceFile:
            if not self.uploads or file.error or file.upload or is_remote(file.path):
                return file
            keys.append(f"scratch/{new_id()}")
            try:
                with open_source(file) as opened:
                    self.store.write_from(keys[-1], opened, file.size)
            except OSError as error:
                return replace(file, error=unreadable(error))
            return replace(file, upload=keys[-1])

        try:
            yield [upload(file) for file in files]
        finally:
            if keys:
                self.store.delete(keys)

    def ask(
        self, name: str, query: Callable[Concatenate[Model, P], T], *_: P.args, **args: P.kwargs
    ) -> T:
        message = queries.encode_query(name, query, args)
        for _try in range(_QUERY_TRIES):
            self._require_query_worker()
            future = self._query_sender.send(query.__name__, message, QUERY_TIME_LIMIT)
            try:
                while not wait([future], 1).done:
                    self._require_query_worker()
            finally:
                future.cancel()
            if future.result().state in ("done", "failed"):
                return queries.decode_answer(query, future.result())
        raise CrashError(f"The query workers died or hung on this query, {_QUERY_TRIES} times.")

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Every query is already on a worker."""
        yield

    def _require_query_worker(self) -> None:
        if why := self.broker.capacity_of("query")[1]:
            raise ServiceError(why)

    @cached_property
    def _query_sender(self) -> Sender:
        sender = Sender(self.broker, "query")
        weakref.finalize(self, sender.close)
        return sender

    def _open_runner(self) -> Runner:
        return Sender(self.broker, "index")


class RedisLease:
    """Unlike redis-py's Lock, its holder keeps it if Redis restarts empty and nobody is quicker."""

    def __init__(self, broker: Broker, name: str) -> None:
        self._broker, self._key = broker, f"{broker.prefix}lease:{name}"
        self._token, self._until = secrets.token_hex(16), 0.0
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._released.set()

    def acquire(self, *, wait: float) -> bool:
        deadline = time.monotonic() + wait
        while not self._take(if_free=True):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.1)
        if self._released.is_set():
            self._released = threading.Event()
            threading.Thread(target=self._keep, args=(self._released,), daemon=True).start()
        return True

    def is_ours(self) -> bool:
        with self._lock:
            if self._released.is_set():
                return False
            # Once it has run out, another may have held it and let it go again.
            in_time = time.monotonic() < self._until
            try:
                return self._take(if_free=in_time)
            except OutageError:
                return in_time

    def is_held(self) -> bool:
        with self._broker.redis() as client:
            return bool(client.exists(self._key))

    def release(self) -> None:
        with self._lock, suppress(ServiceError), self._broker.redis() as client:
            self._released.set()
            client.eval(_GIVE_UP, 1, self._key, self._token)

    def _take(self, *, if_free: bool) -> bool:
        asked, length = time.monotonic(), self._broker.lease
        with self._broker.redis() as client:
            taken = client.eval(_TAKE, 1, self._key, self._token, int(length * 1000), int(if_free))
        self._until = asked + length if taken else 0.0
        return bool(taken)

    def _keep(self, released: threading.Event) -> None:
        while not released.wait(self._broker.lease / 5):
            with suppress(ServiceError):
                self.is_ours()
