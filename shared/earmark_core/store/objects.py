"""Immutable objects in a store, and typed references to them."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from earmark_core.arrays import Array
from earmark_core.errors import DamageError
from earmark_core.store.base import Store
from earmark_core.store.codec import decode, digest, encode

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

OBJECTS = "objects"  # the folder of all that models are made of
_READ_AT_ONCE = 16
_MAPPED_FROM = 1 << 20  # bytes. A smaller array is read, since each map holds a file open.


@dataclass(frozen=True)
class Ref(Generic[T_co]):
    """The key of a stored T. `save` makes keys that are checksums, and gives the size too."""

    key: str
    size: int = 0


def save(store: Store, record: T, folder: str = OBJECTS) -> Ref[T]:
    return _save_bytes(store, encode(record), folder)


def save_array(store: Store, array: Array) -> Ref[Array]:
    """As .npy, which `ObjectCache.array` maps into memory."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return _save_bytes(store, buffer.getvalue(), OBJECTS)


def save_file(store: Store, path: Path) -> Ref[Path]:
    return _save_bytes(store, path.read_bytes(), OBJECTS)


def _save_bytes(store: Store, data: bytes, folder: str) -> Ref[Any]:
    key = f"{folder}/{digest(data)}"
    if not store.exists(key) or store.read(key) != data:  # Saving again mends a damaged one.
        store.write(key, data)
    return Ref(key, len(data))


def load(store: Store, ref: Ref[T], kind: type[T]) -> T:
    with store.open(ref.key) as file:
        return decode(file, kind)


def load_each(store: Store, keys: Sequence[str], kind: type[T]) -> Iterator[T]:
    """Many small records, fetched a few at a time."""
    for start in range(0, len(keys), _READ_AT_ONCE):
        for data in store.read_all(keys[start : start + _READ_AT_ONCE]):
            yield decode(io.BytesIO(data), kind)


class ObjectCache:
    """Opens each saved object once, from a file on this machine."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._opened: dict[str, Any] = {}

    def path(self, ref: Ref[Any]) -> Path:
        with suppress(FileNotFoundError):
            path = self.store.local(ref.key)
            if path.stat().st_size == ref.size:
                return path
        raise DamageError(
            f"The store is damaged: {self.store.address}/{ref.key} is missing or cut short. "
            "Restore it from a backup, or index again."
        )

    def record(self, ref: Ref[Any], kind: type[T]) -> T:
        if ref.key not in self._opened:
            with self.path(ref).open("rb") as file:
                self._opened[ref.key] = decode(file, kind)
        record: T = self._opened[ref.key]
        return record

    def array(self, ref: Ref[Array]) -> Array:
        if ref.key not in self._opened:
            mapped = ref.size >= _MAPPED_FROM
            self._opened[ref.key] = np.load(self.path(ref), mmap_mode="r" if mapped else None)
        return np.asarray(self._opened[ref.key])

    def is_intact(self, ref: Ref[Any]) -> bool:
        try:
            with self.path(ref).open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
        except DamageError:
            return False
        return checksum.startswith(ref.key.rpartition("/")[2])
