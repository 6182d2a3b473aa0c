"""Which version of an archive is current.

S3 clients have no sure conditional write, so the pointer is never overwritten. Each change adds
a key `NUMBER.TURN.VERSION`, and the last in order holds. A driver that wakes from a freeze and
writes its pointer late has a number that is used up, and an earlier turn than the one who used it.
"""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from earmark_core.storage.store import Store


@dataclass(frozen=True)
class Pointer:
    number: int = 0
    version: str | None = None


def new_id() -> str:
    """For a job, a turn or a version. Ids sort by time, to the millisecond."""
    moment = datetime.now(UTC)
    return f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03}{secrets.token_hex(3)}"


def pointer_keys(store: Store, archive: str) -> list[str]:
    return store.keys(f"archives/{archive}/current")


def read_pointer(store: Store, archive: str) -> Pointer:
    if not (keys := pointer_keys(store, archive)):
        return Pointer()
    number, _, version = keys[-1].rpartition("/")[2].split(".")
    return Pointer(int(number), version)


def make_current(store: Store, archive: str, version: str, *, after: Pointer, turn: str) -> None:
    store.write(f"archives/{archive}/current/{after.number + 1:09}.{turn}.{version}", b"")


def versions_of(store: Store, archive: str) -> list[str]:
    """Those that were ever current and are still kept, oldest first."""
    last = {key.rpartition("/")[2][:9]: key for key in pointer_keys(store, archive)}
    return sorted({key.rpartition(".")[2] for key in last.values()})
