"""Send calls to one role's workers, and watch over them until each has a reply."""

import re
import secrets
import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from kombu.exceptions import OperationalError

from earmark_core.errors import OutageError, ServiceError
from earmark_core.store.codec import from_json, to_json
from earmark_workers.cluster.broker import Broker
from earmark_workers.cluster.tickets import KEPT, replies_key, ticket_key
from earmark_workers.tasks.base import Reply, Task

_AUDIT_EVERY = 0.5  # seconds
_QUEUE_SCANS_PER_LEASE = 4
_QUERY_LEASE = 4  # somebody is waiting


@dataclass
class _Call:
    future: Future[Reply] = field(default_factory=Future)
    missed: int = 0  # scans of the queue since it was last seen there
    excused: bool = False  # Redis was away, so a lapsed lease says nothing of the worker


class Sender:
    """A `Runner`. A call whose worker dies ends as crashed, and one that Redis drops as lost."""

    def __init__(self, broker: Broker, role: str) -> None:
        self._broker, self._role = broker, role
        self._lease = broker.lease if role == "index" else min(broker.lease, _QUERY_LEASE)
        self._name, self._numbers = secrets.token_hex(8), count()
        self._calls: dict[str, _Call] = {}
        self._slots, self.waiting = broker.capacity_of(role)
        self._scanned_at = time.monotonic()
        self._closed = threading.Event()
        self._sending = threading.Lock()
        # Named here, since the app's own would give way to a CELERY_BROKER_URL meant for another.
        self._connection = broker.app.connection_for_write(
            broker.app.conf.get("broker_url"), transport_options={"max_retries": 0}
        )
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def capacity(self) -> int:
        return max(self._slots, 1)

    def prepare(self, n_tasks: int) -> None:
        """Workers are always ready."""

    def submit(self, task: Task[Any]) -> Future[Reply]:
        return self.send(task.name, to_json(task), task.time_limit)

    def send(self, title: str, message: bytes, time_limit: float) -> Future[Reply]:
        ticket, call = f"{self._name}.{next(self._numbers):09}", _Call()
        try:
            with self._sending, self._broker.redis() as client:
                client.set(ticket_key(self._broker, ticket), "sent", ex=KEPT)
                self._calls[ticket] = call
                self._publish(ticket, title, message, time_limit)
        except OutageError as error:
            self._calls[ticket] = call
            self._end(ticket, Reply("lost", str(error)))
        return call.future

    def close(self) -> None:
        self._closed.set()
        with suppress(ServiceError), self._broker.redis() as client:
            if tickets := list(self._calls):
                client.delete(*(ticket_key(self._broker, ticket) for ticket in tickets))
        self._connection.collect()

    def _publish(self, ticket: str, title: str, message: bytes, time_limit: float) -> None:
        try:
            self._broker.app.send_task(
                f"earmark.{self._role}",
                (message.decode(), self._lease),
                task_id=ticket,
                queue=self._broker.queue(self._role),
                time_limit=time_limit,
                shadow=title,
                argsrepr="...",  # Monitors need not see users' paths and words.
                ignore_result=True,
                connection=self._connection,
                retry=False,
            )
        except OperationalError as error:
            self._connection.collect()
            raise OSError from error

    def _end(self, ticket: str, reply: Reply) -> None:
        if call := self._calls.pop(ticket, None):
            with suppress(InvalidStateError):  # it was cancelled
                call.future.set_result(reply)

    def _watch(self) -> None:
        key, audited = replies_key(self._broker, self._name), time.monotonic()
        while not self._closed.is_set():
            try:
                with self._broker.redis() as client:
                    if popped := client.blpop(key, _AUDIT_EVERY):
                        ticket, reply = from_json(popped[1], tuple[str, Reply])
                        self._end(ticket, reply)
                        client.delete(ticket_key(self._broker, ticket))
                if time.monotonic() - audited > _AUDIT_EVERY:
                    self._slots, self.waiting = self._broker.capacity_of(self._role)
                    self._audit()
                    audited = time.monotonic()
            except ServiceError as error:
                self.waiting = str(error)
                for call in list(self._calls.values()):
                    call.excused = True
                self._closed.wait(_AUDIT_EVERY)

    def _audit(self) -> None:
        calls = dict(self._calls)
        keys = [ticket_key(self._broker, ticket) for ticket in calls]
        with self._broker.redis() as client, client.pipeline() as batch:
            for key in keys:
                batch.getex(key, ex=KEPT).exists(f"{key}:lease")
            *found, unread = batch.llen(replies_key(self._broker, self._name)).execute()
            if unread:
                return  # What looks dead may have answered.
            self._scan_queue(client, calls)
            for n, (ticket, call) in enumerate(calls.items()):
                state, leased = found[2 * n : 2 * n + 2]
                if call.future.cancelled() or state is None:
                    reply = Reply("lost")
                elif state == "running" and not leased:
                    reply = Reply("lost" if call.excused else "crashed")
                elif state == "sent" and call.missed >= _QUEUE_SCANS_PER_LEASE - 1:
                    reply = Reply("lost")
                else:
                    continue
                client.delete(keys[n])
                self._end(ticket, reply)

    def _scan_queue(self, client: Any, calls: dict[str, _Call]) -> None:
        """A worker may die between taking a message and claiming it. The queue is long to read."""
        if calls and time.monotonic() - self._scanned_at > self._lease / _QUEUE_SCANS_PER_LEASE:
            messages = client.lrange(self._broker.prefix + self._broker.queue(self._role), 0, -1)
            self._scanned_at = time.monotonic()
            queued = set(re.findall(rf"{self._name}\.\d+", "".join(messages)))
            for ticket, call in calls.items():
                call.missed = 0 if ticket in queued else call.missed + 1
