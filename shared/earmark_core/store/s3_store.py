"""A store in a bucket of MinIO, or of any other S3 service."""

import io
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import BinaryIO

from cachetools import LRUCache, cached
from minio.deleteobjects import DeleteObject
from minio.error import S3Error
from platformdirs import user_cache_path

from earmark_core.store import s3
from earmark_core.store.base import FolderStore
from earmark_core.store.codec import digest

_HELD = 128 << 20  # bytes of lately opened keys that a process keeps
_COPIES = 4 << 30  # bytes of local copies, beyond which those not in use are deleted
_IN_USE = 600  # seconds since a copy was last asked for


class S3Store:
    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/")
        self._bucket, prefix = s3.split(self.address)
        self._prefix = f"{prefix}/" if prefix else ""
        where = digest(f"{s3.endpoint()}{self.address}".encode())
        self.scratch = user_cache_path("earmark", False) / "stores" / where
        self._held = cached(LRUCache(_HELD, len), lock=Lock())(self.read)

    def create(self) -> None:
        with s3.client(self._bucket) as client:
            try:
                if not client.bucket_exists(self._bucket):
                    client.make_bucket(self._bucket)
            except S3Error as error:
                if error.code not in ("BucketAlreadyOwnedByYou", "AccessDenied"):
                    raise

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), s3.client(self._bucket) as client:
            return client.stat_object(self._bucket, self._prefix + key) is not None
        return False

    def read(self, key: str, start: int = 0, size: int = 0) -> bytes:
        return s3.get(self._bucket, self._prefix + key, start, size)

    def read_all(self, keys: Sequence[str]) -> list[bytes]:
        with ThreadPoolExecutor(len(keys) or 1) as threads:
            return [*threads.map(self.read, keys)]

    def open(self, key: str) -> BinaryIO:
        return io.BytesIO(self._held(key))

    def write(self, key: str, data: bytes) -> None:
        self.write_from(key, io.BytesIO(data), len(data))

    def write_from(self, key: str, file: BinaryIO, size: int) -> None:
        s3.put(self._bucket, self._prefix + key, file, size)

    def local(self, key: str) -> Path:
        path = self.scratch / key
        with suppress(FileNotFoundError):
            os.utime(path)
            return path
        self.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            s3.client(self._bucket) as client,
            client.get_object(self._bucket, self._prefix + key) as response,
            FolderStore(self.scratch).replacing(key) as copy,
        ):
            shutil.copyfileobj(response, copy, 1 << 20)
        _evict(path.parent)
        return path

    def keys(self, folder: str) -> list[str]:
        return [key for key, _ in self._list(folder, recursive=False)]

    def sizes(self, folder: str) -> dict[str, int]:
        return dict(self._list(folder, recursive=True))

    def delete(self, keys: Sequence[str]) -> None:
        with s3.client(self._bucket) as client:
            doomed = (DeleteObject(self._prefix + key) for key in keys)
            for error in client.remove_objects(self._bucket, doomed):
                raise OSError(f"{error.name} cannot be deleted ({error.code})")

    def _list(self, folder: str, *, recursive: bool) -> Iterator[tuple[str, int]]:
        prefix = f"{self._prefix}{folder}/"
        with suppress(FileNotFoundError):
            for key, found in s3.objects(self._bucket, prefix, recursive=recursive):
                yield key.removeprefix(self._prefix), found.size or 0


def _evict(folder: Path) -> None:
    with suppress(FileNotFoundError):  # Another process is at it too.
        copies = [(path.stat(), path) for path in folder.iterdir()]
        total = 0
        for status, path in sorted(copies, key=lambda copy: -copy[0].st_mtime):
            total += status.st_size
            if total > _COPIES and status.st_mtime < time.time() - _IN_USE:
                path.unlink()
