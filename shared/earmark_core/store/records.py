"""Records under keys of their own. Reading a damaged one names it, and raises DamageError.

What cannot be computed again is stored twice, so that one damaged file loses nothing.
"""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import BinaryIO, TypeVar

from earmark_core.errors import DamageError
from earmark_core.store.base import Store
from earmark_core.store.codec import decode, to_json

T = TypeVar("T")

SPARE = ".spare"  # ends the key of a second copy
MISSING, UNREADABLE, ALTERED = "is missing", "cannot be read", "is not as it was written"
_READ_AT_ONCE = 16


def damage(store: Store, key: str, problem: str) -> DamageError:
    return DamageError(
        f"The store is damaged: {store.address}/{key} {problem}. Run: earmark check --repair"
    )


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """For damage that the work at hand can do without."""
    logging.getLogger("earmark").warning("%s", message)


def decode_record(store: Store, key: str, file: BinaryIO, kind: type[T]) -> T:
    try:
        return decode(file, kind)
    except MemoryError:
        raise
    except Exception:  # JSON, zip and NumPy each raise several sorts on bytes that are not theirs.
        store.drop_copies(key)
        raise damage(store, key, UNREADABLE) from None


def read_record(store: Store, key: str, kind: type[T]) -> T:
    """Raises FileNotFoundError if there is none."""
    return decode_record(store, key, io.BytesIO(store.read(key)), kind)


def read_each(store: Store, keys: Sequence[str], kind: type[T]) -> Iterator[tuple[str, T]]:
    """Many small records, each after its key. It passes over those that are damaged or gone."""
    for start in range(0, len(keys), _READ_AT_ONCE):
        batch, found = keys[start : start + _READ_AT_ONCE], dict[str, bytes]()
        with suppress(FileNotFoundError):
            found = dict(zip(batch, store.read_all(batch), strict=True))
        for key in batch:
            try:
                data = found[key] if found else store.read(key)
                yield key, decode_record(store, key, io.BytesIO(data), kind)
            except DamageError as error:
                warn_once(str(error))
            except FileNotFoundError:
                pass


def write_with_spare(store: Store, key: str, record: object) -> None:
    data = to_json(record)
    store.write(key, data)
    store.write(key + SPARE, data)


def read_with_spare(store: Store, key: str, kind: type[T]) -> T:
    """Raises FileNotFoundError if there is neither copy."""
    try:
        return read_record(store, key, kind)
    except FileNotFoundError:
        fault = damage(store, key, MISSING)
        record = read_record(store, key + SPARE, kind)
    except DamageError as error:
        fault = error
        try:
            record = read_record(store, key + SPARE, kind)
        except (FileNotFoundError, DamageError):
            raise fault from None
    warn_once(str(fault))
    return record
