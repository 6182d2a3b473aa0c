"""Redis, MinIO and workers on this machine, for the benchmarks of a cluster."""

import os
import time
from contextlib import contextmanager
from unittest.mock import patch

import redis

from earmark import Archive
from earmark.stack.servers import Servers
from measuring import EARMARK


@contextmanager
def cluster(folder):
    """Within the block, the environment names it."""
    servers = Servers(folder)
    own = {"XDG_CACHE_HOME": str(folder / "cache")}
    try:
        servers.start_redis()
        servers.start_store()
        with patch.dict(os.environ, servers.environment | own):
            yield servers
    finally:
        servers.stop()


def start_workers(servers, *roles):
    """One process for each role that is named. Returns their names."""
    names = [f"{role}-{n}" for n, role in enumerate(roles)]
    for name, role in zip(names, roles, strict=True):
        servers.start(name, [*EARMARK, "worker", f"--role={role}", "--concurrency=1"], {})
    await_workers(servers, len(roles))
    return names


def await_workers(servers, count):
    while len(Archive().workers()) != count:
        servers.check()
        time.sleep(0.2)


def redis_usage():
    """Its peak memory in bytes, and its seconds of CPU so far."""
    with redis.from_url(os.environ["EARMARK_BROKER"]) as client:
        info = client.info()
    return info["used_memory_peak"], info["used_cpu_sys"] + info["used_cpu_user"]
