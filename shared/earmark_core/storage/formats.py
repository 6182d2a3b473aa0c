"""How records become bytes: JSON for plain data, NumPy's .npz for arrays, and never pickle."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np

from earmark_core.arrays import Arrays
from earmark_core.storage.store import Store

T = TypeVar("T")

_READ_AT_ONCE = 16


def to_ascii_json(value: Any) -> bytes:
    """For other programs: any encoding reads it, and no line break hides in it."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"), allow_nan=False).encode()


def to_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # A file's name need not be Unicode. Only the slower can escape it.
        return to_ascii_json(value)


def from_json(data: str | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(data), kind)


def to_npz(record: Any) -> bytes:
    """A dataclass whose fields are arrays, or more such dataclasses."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **_flatten(record, ""))
    return buffer.getvalue()


def read_npz(store: Store, key: str, kind: type[T], field: str = "") -> T:
    """The record under a key, or just one of its fields."""
    with store.open(key) as file:
        return from_npz(file, kind, field)


def from_npz(file: BinaryIO, kind: type[T], field: str = "") -> T:
    with np.load(file, allow_pickle=False) as arrays:
        record: T = _restore(kind, arrays, field)
        return record


def read_each(store: Store, keys: Sequence[str]) -> Iterator[bytes]:
    for first in range(0, len(keys), _READ_AT_ONCE):
        yield from store.read_all(keys[first : first + _READ_AT_ONCE])


def read_json(store: Store, key: str, kind: type[T]) -> T:
    return from_json(store.read(key), kind)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def keep(store: Store, folder: str, data: bytes) -> str:
    """Store bytes under their own hash, and return the key."""
    key = f"{folder}/{digest(data)}"
    if not store.exists(key):
        store.write(key, data)
    return key


def _flatten(record: Any, name: str) -> Arrays:
    if not is_dataclass(record):
        return {name: record}
    return {
        key: array
        for field in fields(record)
        for key, array in _flatten(getattr(record, field.name), _dot(name, field.name)).items()
    }


def _restore(kind: Any, arrays: Any, name: str) -> Any:
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return arrays[name]
    return kind(*(_restore(field.type, arrays, _dot(name, field.name)) for field in fields(kind)))


def _dot(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name
