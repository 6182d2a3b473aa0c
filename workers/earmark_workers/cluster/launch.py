"""Turn this process into a Celery worker."""

import os
import secrets
import signal
import socket
import subprocess
import sys
from typing import NoReturn

from earmark_core.errors import UsageError
from earmark_workers.cluster.broker import Broker
from earmark_workers.local.pool import WORKER_ENVIRONMENT, cores

QUERY_PROCESSES = 2


def end_with_parent() -> None:
    """Call in a new child. On Linux it is then stopped however its parent ends."""
    from celery.platforms import set_pdeathsig

    set_pdeathsig(signal.SIGTERM.name)


def become_worker(broker: Broker, role: str, concurrency: int | None) -> NoReturn:
    """`all` is an index worker with a query worker beside it, so no query waits behind a task."""
    if sys.platform == "win32":
        raise UsageError("Celery's workers do not run on Windows. Use WSL, or docker-compose.yml.")
    broker.check_rights()
    # A new interpreter, because BLAS reads its number of threads when it is loaded.
    environment = {name: value for name, value in os.environ.items() if "CELERY_" not in name}
    environment |= WORKER_ENVIRONMENT | {
        "EARMARK_BROKER": broker.url,  # not an argument, which any user could read
        "EARMARK_STORE": broker.store_address,
        "EARMARK_REMOTE_CONTROL": str(int(broker.allows_remote_control())),  # Only Flower uses it.
        "C_FORCE_ROOT": "1",  # its worry is pickle, which is never accepted
    }
    if role == "all":
        command = _command(broker, "query", QUERY_PROCESSES)
        subprocess.Popen(command, env=environment, preexec_fn=end_with_parent)
        role = "index"
    processes = concurrency or (cores() if role == "index" else QUERY_PROCESSES)
    os.execve(sys.executable, _command(broker, role, processes), environment)


def _command(broker: Broker, role: str, processes: int) -> list[str]:
    name = f"{role}-{secrets.token_hex(3)}@{socket.gethostname()}"
    command = [sys.executable, "-P", "-m", "celery", "--quiet", "-A", "earmark_workers.cluster.app"]
    command += ["worker", "--queues", broker.queue(role), "--concurrency", str(processes)]
    return [
        *command,
        "--hostname",
        name,
        "--without-gossip",
        "--without-mingle",
        "--loglevel=WARNING",
    ]
