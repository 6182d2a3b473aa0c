"""Which version of an archive is current.

S3 clients have no sure conditional write, so the pointer is never overwritten. Each change adds a
key `NUMBER.FENCE.VERSION`, and the last in order holds. The fence is an id that a writer makes when
it takes the archive's lease. A driver that wakes from a freeze and writes its pointer late has a
number that is used up, and an earlier fence than the one who used it.
"""

import re
from dataclasses import dataclass

from earmark_core.index.manifest import manifest_key
from earmark_core.store import Store
from earmark_core.store.ids import ID_PATTERN
from earmark_core.store.records import SPARE

POINTER_NAME = re.compile(rf"\d{{9}}\.{ID_PATTERN}\.{ID_PATTERN}")


@dataclass(frozen=True)
class Pointer:
    number: int = 0
    version: str | None = None


def read_pointer(store: Store, archive: str) -> Pointer:
    if not (keys := _pointer_keys(store, archive)):
        return Pointer()
    number, _, version = keys[-1].rpartition("/")[2].split(".")
    return Pointer(int(number), version)


def make_current(store: Store, archive: str, version: str, *, after: Pointer, fence: str) -> None:
    store.write(f"archives/{archive}/current/{after.number + 1:09}.{fence}.{version}", b"")


def kept_versions(store: Store, archive: str) -> list[str]:
    """Those that were ever current and are still in the store, oldest first."""
    last = {key.rpartition("/")[2][:9]: key for key in _pointer_keys(store, archive)}
    versions = sorted({key.rpartition(".")[2] for key in last.values()})
    return [version for version in versions if is_stored(store, archive, version)]


def is_stored(store: Store, archive: str, version: str) -> bool:
    key = manifest_key(archive, version)
    return store.exists(key) or store.exists(key + SPARE)


def _pointer_keys(store: Store, archive: str) -> list[str]:
    keys = store.keys(f"archives/{archive}/current")
    return [key for key in keys if POINTER_NAME.fullmatch(key.rpartition("/")[2])]
