"""Immutable objects in a store, and typed references to them."""

import hashlib
import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from earmark_core.arrays import Array
from earmark_core.errors import DamageError
from earmark_core.store.base import Store
from earmark_core.store.codec import digest, encode
from earmark_core.store.records import ALTERED, MISSING, damage, decode_record

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

OBJECTS = "objects"  # the folder of all that models are made of
_MAPPED_FROM = 1 << 20  # bytes. A smaller array is read, since each map holds a file open.


@dataclass(frozen=True)
class Ref(Generic[T_co]):
    """The key of a stored T. `save` makes keys that are checksums, and gives the size too."""

    key: str
    size: int = 0


def save(store: Store, record: T, folder: str = OBJECTS) -> Ref[T]:
    return save_bytes(store, encode(record), folder)


def save_array(store: Store, array: Array) -> Ref[Array]:
    """As .npy, which `ObjectCache.array` maps into memory."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return save_bytes(store, buffer.getvalue())


def save_bytes(store: Store, data: bytes, folder: str = OBJECTS) -> Ref[Any]:
    key = f"{folder}/{digest(data)}"
    if not store.exists(key) or store.read(key) != data:  # Saving again mends a damaged one.
        store.write(key, data)
    return Ref(key, len(data))


def load(store: Store, ref: Ref[T], kind: type[T]) -> T:
    try:
        with store.open(ref.key) as file:
            return decode_record(store, ref.key, file, kind)
    except FileNotFoundError:
        raise damage(store, ref.key, MISSING) from None


class ObjectCache:
    """Opens each saved object once, from a file on this machine whose checksum is right."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._opened: dict[str, Any] = {}

    def keeping(self, refs: Iterable[Ref[Any]]) -> "ObjectCache":
        """A new cache, in which those that are open stay so."""
        kept = ObjectCache(self.store)
        kept._opened = {ref.key: self._opened[ref.key] for ref in refs if ref.key in self._opened}
        return kept

    def path(self, ref: Ref[Any]) -> Path:
        try:
            for _ in range(2):  # The fault may be only in this machine's copy.
                if has_its_checksum(path := self.store.local(ref.key)):
                    return path
                self.store.drop_copies(ref.key)
        except FileNotFoundError:
            raise damage(self.store, ref.key, MISSING) from None
        raise damage(self.store, ref.key, ALTERED)

    def record(self, ref: Ref[Any], kind: type[T]) -> T:
        if ref.key not in self._opened:
            with self.path(ref).open("rb") as file:
                self._opened[ref.key] = decode_record(self.store, ref.key, file, kind)
        record: T = self._opened[ref.key]
        return record

    def array(self, ref: Ref[Array]) -> Array:
        if ref.key not in self._opened:
            mapped = ref.size >= _MAPPED_FROM
            self._opened[ref.key] = np.load(self.path(ref), mmap_mode="r" if mapped else None)
        return np.asarray(self._opened[ref.key])

    def is_intact(self, ref: Ref[Any]) -> bool:
        try:
            return bool(self.path(ref))
        except DamageError:
            return False


def has_its_checksum(path: Path) -> bool:
    """Whether a file is named for its bytes."""
    status = path.stat()
    return _checksum(path, (status.st_ino, status.st_size, status.st_ctime_ns)) == path.name


@lru_cache(maxsize=4096)
def _checksum(path: Path, _state: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
