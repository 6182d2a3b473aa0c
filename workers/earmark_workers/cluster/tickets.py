"""A ticket follows one call from its sender to a worker and back.

Celery returns a dead worker's task only after an hour, and forgets all if Redis does. So a worker
renews a short lease on each ticket that it runs, and the sender sends again what has gone quiet.

    ticket:ID       "sent", then "running"; absent once the sender has withdrawn it
    ticket:ID:lease present while a worker is alive and running it
    replies:SENDER  a list of [ID, reply]
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from earmark_core.errors import ServiceError
from earmark_core.store.codec import to_json
from earmark_workers.cluster.broker import Broker
from earmark_workers.tasks.base import Reply

KEPT = 600  # seconds that a ticket outlives its sender


def ticket_key(broker: Broker, ticket: str) -> str:
    return f"{broker.prefix}ticket:{ticket}"


def replies_key(broker: Broker, ticket_or_sender: str) -> str:
    return f"{broker.prefix}replies:{ticket_or_sender.partition('.')[0]}"


@contextmanager
def claimed(broker: Broker, ticket: str, lease: float) -> Iterator[bool]:
    """Hold the ticket's lease for the block. Yields whether the call is still wanted."""
    key, done = ticket_key(broker, ticket), threading.Event()

    def renew() -> None:
        with broker.redis() as client:
            client.set(f"{key}:lease", 1, px=round(lease * 1000))

    def keep_renewing() -> None:
        while not done.wait(lease / 5):
            with suppress(ServiceError):
                renew()

    renew()
    with broker.redis() as client:
        wanted = bool(client.set(key, "running", xx=True, keepttl=True))
    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield wanted
    finally:
        done.set()  # The lease is left to lapse, so the reply always arrives before it does.


def send_reply(broker: Broker, ticket: str, reply: Reply) -> None:
    key = replies_key(broker, ticket)
    with broker.redis() as client, client.pipeline() as batch:
        batch.rpush(key, to_json([ticket, reply])).expire(key, KEPT).execute()
