"""The store: bytes under keys. It is the truth about all work, finished or not."""

import os
import shutil
import uuid
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from earmark_core.store.disks import naming_full_disk

REWRITE_SECONDS = 1.2  # between writes to one key, since R2 and GCS allow one a second


class Store(Hashable, Protocol):
    """Keys are ASCII paths with `/`. A write is atomic: a key holds all its bytes or is absent.

    Reading an absent key raises FileNotFoundError. Any call may raise OutageError.
    """

    address: str

    @property
    def scratch(self) -> Path:
        """A folder on this machine that belongs to the store."""

    def create(self) -> None:
        """Make its folder or bucket, if there is none."""

    def exists(self, key: str) -> bool: ...

    def read(self, key: str, start: int = 0, size: int = 0) -> bytes:
        """All of it, unless a size is given."""

    def read_all(self, keys: Sequence[str]) -> list[bytes]:
        """A few at once, which hides a service's delay."""

    def open(self, key: str) -> BinaryIO:
        """For a key that is never rewritten."""

    def write(self, key: str, data: bytes) -> None: ...

    def write_from(self, key: str, file: BinaryIO, size: int) -> None:
        """The whole of a seekable file."""

    def local(self, key: str) -> Path:
        """A file on this machine with the bytes of a key that is never rewritten."""

    def drop_copies(self, key: str) -> None:
        """Make `open` and `local` fetch it afresh."""

    def keys(self, folder: str) -> list[str]:
        """The keys directly under `folder`, sorted."""

    def sizes(self, folder: str) -> dict[str, int]:
        """The keys at any depth under `folder`, each with its size in bytes."""

    def delete(self, keys: Sequence[str]) -> None:
        """Absent keys are no error."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = self.scratch = root
        self.address = str(root)

    def create(self) -> None:
        with naming_full_disk(self.root):
            self.root.mkdir(parents=True, exist_ok=True)

    def exists(self, key: str) -> bool:
        return (self.root / key).is_file()

    def read(self, key: str, start: int = 0, size: int = 0) -> bytes:
        with self.open(key) as file:
            file.seek(start)
            return file.read(size or -1)

    def read_all(self, keys: Sequence[str]) -> list[bytes]:
        return [*map(self.read, keys)]

    def open(self, key: str) -> BinaryIO:
        return (self.root / key).open("rb")

    def write(self, key: str, data: bytes) -> None:
        with self.replacing(key) as file:
            file.write(data)

    def write_from(self, key: str, file: BinaryIO, size: int) -> None:
        file.seek(0)
        with self.replacing(key) as copy:
            shutil.copyfileobj(file, copy, 1 << 20)

    def local(self, key: str) -> Path:
        return self.root / key

    def drop_copies(self, key: str) -> None:
        """It makes none."""

    def keys(self, folder: str) -> list[str]:
        if not (self.root / folder).is_dir():
            return []
        with os.scandir(self.root / folder) as found:
            return sorted(f"{folder}/{e.name}" for e in found if e.is_file() and e.name[0] != ".")

    def sizes(self, folder: str) -> dict[str, int]:
        sizes = {}
        for path in (self.root / folder).rglob("[!.]*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    sizes[path.relative_to(self.root).as_posix()] = path.stat().st_size
        return sizes

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            (self.root / key).unlink(missing_ok=True)
        # Only a version's or a job's own folder: another process may be writing into the others.
        for folder in {Path(key).parent for key in keys}:
            if folder.name[:8].isdigit():
                with suppress(OSError):
                    (self.root / folder).rmdir()

    @contextmanager
    def replacing(self, key: str) -> Iterator[BinaryIO]:
        target = self.root / key
        partial = target.with_name(f".{uuid.uuid4().hex}")
        try:
            with naming_full_disk(self.root):
                target.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as file:
                    yield file
                    file.flush()
                    # Otherwise a power cut can leave the name without the bytes.
                    os.fsync(file.fileno())
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
