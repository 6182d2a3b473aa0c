"""Find what is damaged in a store, and discard the work among it, which can be done again."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from earmark_core.errors import DamageError
from earmark_core.store import Store
from earmark_core.store.codec import digest
from earmark_core.store.objects import OBJECTS
from earmark_core.store.records import ALTERED, MISSING, UNREADABLE, read_each, read_record
from earmark_workers.tasks import files
from earmark_workers.tasks.base import DEFINITIONS, load_definitions
from earmark_workers.tasks.files import Encoded, Outcome, Upload

HASH = "[0-9a-f]{32}"
_READ_AT_ONCE = 4  # keys, which may be large


@dataclass(frozen=True)
class Problem:
    key: str  # within the store
    problem: str
    repaired: bool = False


def keys_like(store: Store, folder: str, pattern: str) -> list[str]:
    """The keys at any depth whose path within the folder fits the pattern, sorted.

    Only names of Earmark's own making are ever touched, since a store may share its folder.
    """
    fits = re.compile(f"{re.escape(folder)}/{pattern}").fullmatch
    return sorted(filter(fits, store.sizes(folder)))


def unreadable_records(store: Store, keys: Iterable[str], kind: Any) -> Iterator[Problem]:
    for key in keys:
        try:
            read_record(store, key, kind)
        except DamageError:
            yield Problem(key, UNREADABLE)
        except FileNotFoundError:
            pass  # It was cleared away just now.


def damaged_work(store: Store) -> list[Problem]:
    """Among objects, packs, and tasks' inputs and results. It reads them all."""
    problems = []
    for folder in (OBJECTS, "packs", "inputs"):
        keys = keys_like(store, folder, HASH)
        for start in range(0, len(keys), _READ_AT_ONCE):
            batch = keys[start : start + _READ_AT_ONCE]
            for key, data in zip(batch, store.read_all(batch), strict=True):
                problems += [] if key.endswith(digest(data)) else [Problem(key, ALTERED)]
    load_definitions()
    for definition in DEFINITIONS.values():
        keys = keys_like(store, definition.folder, HASH)
        problems += unreadable_records(store, keys, definition.hints["return"])
    absent = dict.fromkeys(key for _, key in _dangling_outcomes(store))
    return problems + [Problem(key, MISSING) for key in absent]


def discard_work(store: Store, problems: Iterable[Problem]) -> None:
    """Those keys, and the results that may refer to them, so that their tasks run again."""
    store.delete([problem.key for problem in problems])
    store.delete(list({key for key, _ in _dangling_outcomes(store)}))
    forget_results_with_objects(store)


def forget_results_with_objects(store: Store) -> None:
    """Make every task that saves objects run again, and so mend those that are damaged."""
    load_definitions()
    for definition in DEFINITIONS.values():
        if definition.saves_objects:
            store.delete(store.keys(definition.folder))


def key_in(outcome: Outcome[Any]) -> str | None:
    """The pack or the upload that it refers to."""
    if isinstance(value := outcome.value, Encoded) and value.run:
        return value.run.pack
    return value.key if isinstance(value, Upload) else None


def _dangling_outcomes(store: Store) -> Iterator[tuple[str, str]]:
    """The key of each result that refers to an absent key, with that key."""
    for definition, folder in ((files.encode_files, "packs"), (files.upload_files, "uploads")):
        results = keys_like(store, definition.folder, HASH)  # first, since they are written last
        stored = set(store.keys(folder))
        for key, outcomes in read_each(store, results, definition.hints["return"]):
            yield from ((key, own) for own in set(map(key_in, outcomes)) - stored if own)
