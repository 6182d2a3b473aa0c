"""The Celery app of a worker, or of Flower. Its settings come from the environment."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

from celery import bootsteps, signals
from celery.worker import state

from earmark_core import __version__
from earmark_core.errors import ServiceError
from earmark_core.index.model import ModelCache
from earmark_core.store import open_store
from earmark_workers.cluster.broker import HEARTBEAT, Broker
from earmark_workers.cluster.tickets import claimed, send_reply
from earmark_workers.tasks import queries
from earmark_workers.tasks.base import PRELOADED, Reply, Worker, execute

store = open_store(os.environ["EARMARK_STORE"])
broker = Broker(os.environ["EARMARK_BROKER"], store.address)
models = ModelCache(store)
app = broker.app
app.conf.worker_enable_remote_control = os.environ.get("EARMARK_REMOTE_CONTROL") != "0"
app.conf.imports = PRELOADED  # before the fork, so that each process starts ready


def _serve(ticket: str, lease: float, work: Callable[[], Reply]) -> None:
    # With Redis away there is nobody to tell. The sender notices, and sends again.
    with suppress(ServiceError), claimed(broker, ticket, lease) as wanted:
        if wanted:
            send_reply(broker, ticket, work())


@app.task(name="earmark.index", bind=True)
def run_task(task: Any, message: str, lease: float) -> None:
    _serve(task.request.id, lease, lambda: execute(store, message))


@app.task(name="earmark.query", bind=True)
def answer_query(task: Any, message: str, lease: float) -> None:
    _serve(task.request.id, lease, lambda: queries.answer(models, message))


@signals.task_failure.connect
def report_crash(task_id: str, **_: Any) -> None:
    """The process died or passed its time limit. Saying so spares the wait for its lease."""
    with suppress(ServiceError):
        send_reply(broker, task_id, Reply("crashed"))


class Presence(bootsteps.StartStopStep):
    """Tell the cluster that this worker is here, for as long as it takes messages."""

    requires: ClassVar = {"celery.worker.consumer.tasks:Tasks"}
    _beating: Any = None

    def start(self, consumer: Any) -> None:
        self._announce(consumer)
        self._beating = consumer.timer.call_repeatedly(HEARTBEAT, self._announce, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._beating:
            self._beating.cancel()
            self._beating = None
            self._announce(consumer, leaving=True)

    shutdown = stop

    def _announce(self, consumer: Any, *, leaving: bool = False) -> None:
        worker = Worker(
            name=consumer.hostname,
            host=socket.gethostname(),
            role=consumer.hostname.partition("-")[0],
            concurrency=consumer.pool.limit,
            busy=len(state.active_requests),
            version=__version__,
        )
        with suppress(ServiceError):
            broker.announce(worker, leaving=leaving)


app.steps["consumer"].add(Presence)
