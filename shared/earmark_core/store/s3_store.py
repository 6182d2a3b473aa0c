"""A store in a bucket of MinIO, or of any other S3 service."""

import io
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from cachetools import LRUCache, cached

from earmark_core.store import s3
from earmark_core.store.base import FolderStore
from earmark_core.store.codec import digest
from earmark_core.store.disks import cache_folder

_HELD = 128 << 20  # bytes of lately opened keys that a process keeps
_COPIES = 4 << 30  # bytes of local copies, beyond which those not in use are deleted
_IN_USE = 600  # seconds since a copy was last asked for


class S3Store:
    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/")
        self._bucket, prefix = s3.parse_address(self.address)
        self._prefix = f"{prefix}/" if prefix else ""
        self._held = cached(LRUCache(_HELD, len), lock=Lock())(self.read)

    @cached_property
    def scratch(self) -> Path:
        return cache_folder() / "stores" / digest(f"{self._bucket.endpoint}{self.address}".encode())

    def create(self) -> None:
        self._bucket.create()

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._bucket.stat(self._prefix + key))
        return False

    def read(self, key: str, start: int = 0, size: int = 0) -> bytes:
        return self._bucket.get(self._prefix + key, start, size)

    def read_all(self, keys: Sequence[str]) -> list[bytes]:
        with ThreadPoolExecutor(s3.CONNECTIONS) as threads:
            return [*threads.map(self.read, keys)]

    def open(self, key: str) -> BinaryIO:
        return io.BytesIO(self._held(key))

    def write(self, key: str, data: bytes) -> None:
        self.write_from(key, io.BytesIO(data), len(data))

    def write_from(self, key: str, file: BinaryIO, size: int) -> None:
        self._bucket.put(self._prefix + key, file, size)

    def local(self, key: str) -> Path:
        path = self.scratch / key
        with suppress(FileNotFoundError):
            if (status := path.stat()).st_mtime < time.time() - _IN_USE / 2:
                os.utime(path, (status.st_atime, time.time()))
            return path
        self.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        FolderStore(self.scratch).write(key, self.read(key))
        _evict(path.parent)
        return path

    def drop_copies(self, key: str) -> None:
        self._held.cache_clear()
        (self.scratch / key).unlink(missing_ok=True)

    def keys(self, folder: str) -> list[str]:
        return [key for key, _ in self._list(folder, recursive=False)]

    def sizes(self, folder: str) -> dict[str, int]:
        return dict(self._list(folder, recursive=True))

    def delete(self, keys: Sequence[str]) -> None:
        """One at a time, since services differ in how they delete many, and GCS cannot."""

        def delete_one(key: str) -> None:
            with suppress(FileNotFoundError):
                self._bucket.call("delete_object", Key=self._prefix + key)

        with ThreadPoolExecutor(s3.CONNECTIONS) as threads:
            list(threads.map(delete_one, keys))

    def _list(self, folder: str, *, recursive: bool) -> Iterator[tuple[str, int]]:
        with suppress(FileNotFoundError):
            for found in self._bucket.objects(f"{self._prefix}{folder}/", recursive=recursive):
                yield found.key.removeprefix(self._prefix), found.size


def _evict(folder: Path) -> None:
    with suppress(FileNotFoundError):  # Another process is at it too.
        copies = [(path.stat(), path) for path in folder.iterdir()]
        total = 0
        for status, path in sorted(copies, key=lambda copy: -copy[0].st_mtime):
            total += status.st_size
            if total > _COPIES and status.st_mtime < time.time() - _IN_USE:
                path.unlink()
