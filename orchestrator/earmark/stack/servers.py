"""Real Redis and MinIO servers: installed on first use, and run on loopback with random secrets."""

import asyncio
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from earmark_core.errors import EarmarkError
from earmark_workers.cluster.launch import end_with_parent

_PACKAGES = ("redis-server>=7", "minio-server")
_STARTS_WITHIN = 60  # seconds


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _secret() -> str:
    return secrets.token_hex(16)


@dataclass
class _Settings:
    redis_port: int = 0
    store_port: int = 0
    redis_password: str = field(default_factory=_secret)
    # Random too, because this build of MinIO has flaws that need only the user's name.
    store_user: str = field(default_factory=_secret)
    store_password: str = field(default_factory=_secret)


def programs(say: Callable[[str], None]) -> Path:
    """The folder with redis-server and minio, which come from conda-forge."""
    if sys.platform == "win32":
        raise EarmarkError("Redis has no Windows build. Use WSL, or docker-compose.yml.")
    prefix = user_cache_path("earmark", False) / "servers"
    with FileLock(prefix.with_suffix(".lock")):
        if not (prefix / "installed").exists():
            say(f"Installing Redis and MinIO into {prefix}. This happens once.")
            try:
                asyncio.run(_install(prefix))
            except Exception as error:
                raise EarmarkError(f"Redis and MinIO could not be installed: {error}") from error
            (prefix / "installed").touch()
    return prefix / "bin"


async def _install(prefix: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], _PACKAGES, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


class Servers:
    """Their data, logs and secrets stay in `folder`, so clients' settings outlast a restart."""

    def __init__(self, folder: Path, say: Callable[[str], None] = print) -> None:
        self.folder, self._programs = folder, programs(say)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        saved = folder / "servers.json"
        settings = _Settings(**json.loads(saved.read_text())) if saved.exists() else _Settings()
        settings.redis_port = free_port(settings.redis_port)
        settings.store_port = free_port(settings.store_port)
        self._settings = settings
        self.write_private(saved.name, json.dumps(asdict(settings)))

    @property
    def environment(self) -> dict[str, str]:
        """What clients and workers need."""
        settings = self._settings
        return {
            "EARMARK_BROKER": f"redis://:{settings.redis_password}@127.0.0.1:{settings.redis_port}",
            "EARMARK_STORE": "s3://earmark",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{settings.store_port}",
            "AWS_ACCESS_KEY_ID": settings.store_user,
            "AWS_SECRET_ACCESS_KEY": settings.store_password,
        }

    def write_private(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_text(text)
        return path

    def start_redis(self) -> None:
        port, password = self._settings.redis_port, self._settings.redis_password
        lines = ["bind 127.0.0.1", f"port {port}", f"requirepass {password}", "appendonly yes"]
        config = self.write_private("redis.conf", "\n".join([*lines, 'save ""', ""]))
        self.start("redis", [self._programs / "redis-server", config], {}, port)

    def start_store(self) -> None:
        port = self._settings.store_port
        environment = {
            "MINIO_ROOT_USER": self._settings.store_user,
            "MINIO_ROOT_PASSWORD": self._settings.store_password,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        options = ["--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs"]
        self.start(
            "minio", [self._programs / "minio", "server", *options, "objects"], environment, port
        )

    def start(
        self, name: str, command: Sequence[str | Path], environment: dict[str, str], port: int = 0
    ) -> None:
        """Run a program in the folder. If it has a port, wait until it listens there."""
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the parent, which stops them in order
                preexec_fn=end_with_parent,
            )
        deadline = time.monotonic() + _STARTS_WITHIN
        while port:
            self.check()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
                return
            if time.monotonic() > deadline:
                raise EarmarkError(f"{name} did not start. See {self.folder / name}.log")
            time.sleep(0.05)

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise EarmarkError(f"{name} stopped. See {self.folder / name}.log")

    def stop(self, *names: str) -> None:
        """These programs, or else all, the last started first."""
        for name in names or reversed(list(self.processes)):
            process = self.processes.pop(name)
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()  # A worker in mid-task. The task will run again.
                process.wait()
