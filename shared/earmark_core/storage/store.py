"""The store: bytes under keys. It is the truth about all work, finished or not."""

import os
import shutil
import uuid
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

from earmark_core.errors import UsageError


class Store(Hashable, Protocol):
    """Keys are ASCII paths with `/`. A write is atomic: a key holds all its bytes or is absent."""

    address: str

    def exists(self, key: str) -> bool: ...

    def read(self, key: str) -> bytes:
        """Raises FileNotFoundError if the key is absent."""

    def write(self, key: str, data: bytes) -> None: ...

    def write_file(self, key: str, path: Path) -> None: ...

    def local(self, key: str) -> Path:
        """A file on this machine with the bytes of a key that is never rewritten."""

    def keys(self, folder: str) -> list[str]:
        """The keys directly under `folder`, sorted."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.address = str(root)

    def exists(self, key: str) -> bool:
        return (self.root / key).is_file()

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def write(self, key: str, data: bytes) -> None:
        with self._replacing(key) as file:
            file.write(data)

    def write_file(self, key: str, path: Path) -> None:
        with self._replacing(key) as file, path.open("rb") as source:
            shutil.copyfileobj(source, file)

    def local(self, key: str) -> Path:
        return self.root / key

    def keys(self, folder: str) -> list[str]:
        if not (self.root / folder).is_dir():
            return []
        with os.scandir(self.root / folder) as found:
            return sorted(f"{folder}/{e.name}" for e in found if e.is_file() and e.name[0] != ".")

    @contextmanager
    def _replacing(self, key: str) -> Iterator[BinaryIO]:
        target = self.root / key
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}")
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                # Otherwise a power cut can leave the name without the bytes: a unit falsely done.
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def open_store(address: str) -> Store:
    if "://" in address:
        raise UsageError(f"The store must be a folder, not {address.partition(':')[0]}://.")
    root = Path(address).expanduser().absolute()
    if root.exists() and not root.is_dir():
        raise UsageError(f"The store must be a folder, but {root} is a file.")
    return FolderStore(root)
