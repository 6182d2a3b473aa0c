"""Redis as a cluster uses it. Nothing kept here is the truth: all of it can be lost."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from earmark_core import __version__
from earmark_core.errors import OutageError, ServiceError, UsageError
from earmark_core.store.codec import digest, from_json, to_json
from earmark_workers.tasks.base import Worker

if TYPE_CHECKING:
    from celery import Celery

HEARTBEAT = 1.0  # seconds between a worker's signs of life
_BEATS_MISSED = 5
_TIMEOUT = 4
ACL_RULES = "~earmark:* &earmark:* +@all -@dangerous"
_LEAST_VERSION = "6.2"  # for GETEX


class Broker:
    """All its keys start with `prefix`, so clusters with other stores can share one Redis."""

    def __init__(self, url: str, store_address: str) -> None:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("redis", "rediss") or not parts.hostname or "@" in parts.path:
                raise ValueError
            self.name = f"Redis at {parts.hostname}:{parts.port or 6379}"
            self.lease = float(os.environ.get("EARMARK_LEASE_SECONDS") or 20)
        except ValueError:
            raise UsageError(
                "The broker is redis://:PASSWORD@HOST:PORT or rediss://..., with any / # ? or @ in "
                "the password percent-encoded. EARMARK_LEASE_SECONDS, if set, is a number."
            ) from None
        self.url, self.store_address = url, store_address
        self.prefix = f"earmark:{digest(store_address.encode())[:8]}:"
        self._client = redis.Redis.from_url(
            url,
            socket_timeout=_TIMEOUT,
            socket_connect_timeout=_TIMEOUT,
            retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            decode_responses=True,
            max_connections=4096,  # Past redis-py's own 100, a busy server would see an outage.
        )

    @contextmanager
    def redis(self) -> Iterator[Any]:
        """The client. Errors come out as ours, and without the password."""
        try:
            yield self._client
        except redis.AuthenticationError:
            raise ServiceError(f"{self.name} refused the password. Check --broker.") from None
        except redis.exceptions.NoPermissionError as error:
            raise ServiceError(
                f"{self.name} does not allow its user enough ({error}). It needs: {ACL_RULES}"
            ) from None
        except (redis.RedisError, OSError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ServiceError(
                    f"{self.name} has a certificate that is not trusted. "
                    "Add ?ssl_ca_certs=FILE to its address."
                ) from None
            if "unknown command" in str(error):
                raise ServiceError(f"{self.name} must be {_LEAST_VERSION} or later.") from None
            if isinstance(error, redis.ResponseError):  # such as being full, or read-only
                raise OutageError(f"{self.name} is not able to serve ({error}).") from None
            raise OutageError(
                f"{self.name} cannot be reached. Check that it is running, and --broker."
            ) from None

    def check_rights(self) -> None:
        """Try what a worker will do, since Celery would fail at it again and again in silence."""
        key = f"{self.prefix}rights"
        with self.redis() as client:
            client.getex(key)
            client.eval("return 0", 1, key)
            client.rpop(key)
            client.publish(key, "")

    def allows_remote_control(self) -> bool:
        """Celery's takes a pattern of channels, which Redis grants only to a user who has all."""
        with self.redis() as client, client.pubsub() as channels:
            channels.psubscribe(f"{self.prefix}rights")
            try:
                return bool(channels.get_message(timeout=_TIMEOUT))
            except redis.exceptions.NoPermissionError:
                return False

    def queue(self, role: str) -> str:
        """Named for the version, so that a worker is never handed another version's work."""
        return f"{role}-{__version__}"

    def announce(self, worker: Worker, *, leaving: bool = False) -> None:
        key = f"{self.prefix}worker:{worker.name}"
        with self.redis() as client, client.pipeline() as batch:
            batch.sadd(f"{self.prefix}workers", key)
            batch.set(
                key, to_json(worker), px=1 if leaving else round(HEARTBEAT * _BEATS_MISSED * 1000)
            )
            batch.execute()

    def workers(self) -> list[Worker]:
        with self.redis() as client:
            keys = sorted(client.smembers(f"{self.prefix}workers"))
            found = dict(zip(keys, client.mget(keys) if keys else [], strict=True))
            if gone := [key for key, worker in found.items() if not worker]:
                client.srem(f"{self.prefix}workers", *gone)
        return [from_json(worker, Worker) for worker in found.values() if worker]

    def depth(self, role: str) -> int:
        with self.redis() as client:
            return int(client.llen(self.prefix + self.queue(role)))

    def capacity_of(self, role: str) -> tuple[int, str | None]:
        """How many calls the role's workers can take at once, and if none, why."""
        workers = [worker for worker in self.workers() if worker.role == role]
        if slots := sum(w.concurrency for w in workers if w.version == __version__):
            return slots, None
        if workers:
            return 0, (
                f"The {role} workers run Earmark {workers[0].version}, and refuse work from "
                f"{__version__}. Install one version everywhere."
            )
        return 0, (
            f"No {role} worker is running for {self.store_address}. "
            f"Start one with: earmark worker --role {role}"
        )

    @cached_property
    def app(self) -> "Celery":
        from celery import Celery

        app = Celery("earmark", set_as_current=False)
        secure = self.url.startswith("rediss:")
        given = self._client.connection_pool.connection_kwargs
        app.conf.update(
            broker_url=urlsplit(self.url)
            ._replace(path=f"/{given.get('db', 0)}", query="")
            .geturl(),
            # Left alone, Kombu does not check the server's certificate.
            broker_use_ssl=secure
            and {name: value for name, value in given.items() if name.startswith("ssl_")}
            | {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
            broker_transport_options={
                "global_keyprefix": self.prefix,
                "socket_timeout": _TIMEOUT,
                "socket_connect_timeout": _TIMEOUT,
                "socket_keepalive": True,
            },
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            accept_content=["json"],
            task_ignore_result=True,
            task_acks_late=True,  # with a prefetch of 1, a busy worker takes no more
            worker_prefetch_multiplier=1,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_proc_alive_timeout=60,
            worker_lost_wait=1,
            worker_redirect_stdouts=False,
        )
        return app
