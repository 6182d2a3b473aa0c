"""How typed records become bytes. Nothing is pickled.

A record is JSON. One that holds arrays is a NumPy .npz file of those arrays and of JSON that
refers to them by number.
"""

import hashlib
import io
import json
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np

from earmark_core.arrays import Array

T = TypeVar("T")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def to_ascii_json(value: Any, hook: Callable[[Any], Any] | None = None) -> bytes:
    """For other programs: any encoding reads it, and no line break hides in it."""
    plain = msgspec.to_builtins(value, enc_hook=hook)
    return json.dumps(plain, separators=(",", ":"), allow_nan=False).encode()


def to_json(value: Any, hook: Callable[[Any], Any] | None = None) -> bytes:
    try:
        return msgspec.json.encode(value, enc_hook=hook)
    except UnicodeEncodeError:  # A file's name need not be Unicode. Only the slower can escape it.
        return to_ascii_json(value, hook)


def from_json(data: str | bytes, kind: type[T], hook: Callable[[Any, Any], Any] | None = None) -> T:
    try:
        return msgspec.json.decode(data, type=kind, dec_hook=hook)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(data), kind, dec_hook=hook)


def encode(record: Any) -> bytes:
    arrays: list[Array] = []

    def set_aside(array: Array) -> int:
        arrays.append(array)
        return len(arrays) - 1

    text = to_json(record, set_aside)
    if not arrays:
        return text
    buffer = io.BytesIO()
    np.savez(buffer, *arrays, json=np.frombuffer(text, np.uint8), allow_pickle=False)
    return buffer.getvalue()


def decode(file: BinaryIO, kind: type[T]) -> T:
    """`kind` may declare only some of the record's fields. The others' arrays are not read."""
    start = file.read(2)
    if start != b"PK":
        return from_json(start + file.read(), kind)
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        return from_json(arrays["json"].tobytes(), kind, lambda _, number: arrays[f"arr_{number}"])
