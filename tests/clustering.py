"""A real cluster for tests: Redis, MinIO, and workers and drivers as processes."""

import os
import shutil
import signal
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from earmark.api.service import Service
from earmark.jobs.outages import retry_outages
from earmark.stack.servers import Servers
from earmark_core.store import open_store
from earmark_workers.cluster.broker import Broker
from running import command, wait_for

LEASE = 3  # seconds


class Cluster(Servers):
    def __init__(self, folder):
        super().__init__(folder)
        self.settings = self.environment | {
            "EARMARK_LEASE_SECONDS": str(LEASE),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        self._numbers = count()
        (folder / "held").mkdir()

    def begin(self):
        self.start_redis()
        self.start_store()
        retry_outages(Service().check_services, lambda _: self.check())
        self.store = open_store(self.settings["EARMARK_STORE"])
        self.broker = Broker(self.settings["EARMARK_BROKER"], self.store.address)
        self.store.create()

    def run(self, *args, **environment):
        """Start an earmark command with the planted faults, and return its name."""
        args += ("--port", 0) * (args[0] == "serve")
        name = f"{args[0]}-{next(self._numbers)}"
        paths = [str(Path(__file__).with_name("faults")), *filter(None, [os.getenv("PYTHONPATH")])]
        faults = {"PYTHONPATH": os.pathsep.join(paths), "FAULTS": str(self.folder)}
        self.start(name, command(*args), faults | environment)
        return name

    def add_worker(self, role="index", **environment):
        before = set(self.broker.workers())
        name = self.run("worker", "--role", role, "--concurrency", 1, **environment)
        known = {worker.name for worker in before}
        wait_for(lambda: {worker.name for worker in self.broker.workers()} - known)
        return name

    def signal(self, name, number):
        os.killpg(self.processes[name].pid, number)
        if number == signal.SIGKILL:
            self.processes.pop(name).wait()

    @contextmanager
    def holding(self):
        """Workers stop at their next file. Yields a function that names those that have."""
        for path in (self.folder / "held").iterdir():
            path.unlink()
        (self.folder / "hold").touch()
        try:
            yield lambda: [
                name
                for name, process in self.processes.items()
                if (self.folder / "held" / str(process.pid)).exists()
            ]
        finally:
            (self.folder / "hold").unlink()

    def wipe_redis(self):
        self.signal("redis", signal.SIGKILL)
        shutil.rmtree(self.folder / "appendonlydir")
        self.start_redis()

    def empty(self):
        folders = "archives jobs plans pending tasks packs inputs objects uploads results"
        self.store.delete([key for name in folders.split() for key in self.store.sizes(name)])

    def end(self):
        for name in list(self.processes):
            with suppress(ProcessLookupError):
                self.signal(name, signal.SIGKILL)
