"""Run tasks on this machine, in a child process for each core.

These are plain subprocesses, each fed by a thread. Unlike a ProcessPoolExecutor's, a death names
the one task that was running, and starting one never re-runs the user's own script.
"""

import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any

from earmark_core.store import Store
from earmark_core.store.codec import from_json, to_json
from earmark_workers.tasks.base import Reply, Task, execute

WORKER_ENVIRONMENT = {
    # A process has a core to itself, and sums must not depend on how many threads share them.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # Left alone, glibc returns each window's scratch arrays to the system and faults them back in.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


def cores() -> int:
    from joblib import cpu_count  # it knows of container limits, but is slow to import

    return int(cpu_count())


class ThreadPool:
    """Runs tasks in this process, for those that only it can: reading the submitter's own disk."""

    capacity, waiting = 2, None

    def __init__(self, store: Store) -> None:
        self._store, self._threads = store, ThreadPoolExecutor(self.capacity)

    def prepare(self, n_tasks: int) -> None:
        """Threads need no time to start."""

    def submit(self, task: Task[Any]) -> Future[Reply]:
        return self._threads.submit(execute, self._store, to_json(task))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class LocalPool:
    waiting = None

    def __init__(self, store_address: str, workers: int | None = None) -> None:
        self._command = [sys.executable, "-P", "-m", "earmark_workers.local.child", store_address]
        self._workers = workers
        self._children: list[subprocess.Popen[bytes]] = []
        self._idle: list[subprocess.Popen[bytes]] = []
        self._lock = threading.Lock()
        self._closed = False

    @cached_property
    def capacity(self) -> int:
        return self._workers or cores()

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.capacity)

    def prepare(self, n_tasks: int) -> None:
        with self._lock:
            while n_tasks and len(self._children) < min(n_tasks, self.capacity):
                self._start_child()

    def submit(self, task: Task[Any]) -> Future[Reply]:
        return self._threads.submit(self._run, to_json(task))

    def ask(self, query: bytes, time_limit: float) -> Reply:
        """Wait for the answer to an encoded query."""
        message = to_json({"query": query.decode(), "time_limit": time_limit})
        return self._threads.submit(self._run, message).result()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            children = list(self._children)
        for child in children:
            child.kill()
        if "_threads" in vars(self):
            self._threads.shutdown(cancel_futures=True)
        for child in children:
            _reap(child)

    def _run(self, message: bytes) -> Reply:
        if (child := self._child()) is None:
            return Reply("lost")
        assert child.stdin and child.stdout
        with suppress(OSError):  # a dead child shows below, as no reply
            child.stdin.write(message + b"\n")
            child.stdin.flush()
        if not (reply := child.stdout.readline()):
            with self._lock:
                self._children.remove(child)
            _reap(child)
            return Reply("crashed")
        self._idle.append(child)
        return from_json(reply, Reply)

    def _child(self) -> subprocess.Popen[bytes] | None:
        with self._lock:
            if self._closed:
                return None
            if not self._idle:
                self._start_child()
            return self._idle.pop()

    def _start_child(self) -> None:
        child = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self._children.append(child)
        self._idle.append(child)


def _reap(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin and child.stdout
    child.wait()
    child.stdout.close()
    with suppress(OSError):
        child.stdin.close()
