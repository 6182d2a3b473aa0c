"""Descriptions that a person gave Earmark directly. They are kept apart from any model."""

import os
from collections.abc import Collection
from dataclasses import dataclass

from earmark_core.storage.formats import digest, read_json, to_json
from earmark_core.storage.store import Store


@dataclass(frozen=True)
class Correction:
    """It follows the path, since editing a file changes its track, and else the moved track."""

    path: str
    track: str | None
    words: str


def save_correction(store: Store, archive: str, correction: Correction) -> None:
    """One with no words removes the path's correction."""
    key = _key(archive, correction.path)
    if correction.words:
        store.write(key, to_json(correction))
    else:
        store.delete([key])


def load_corrections(
    store: Store, archive: str, paths: Collection[str] | None = None
) -> dict[str, Correction]:
    """By path: all of them, or those of some paths."""
    keys = store.keys(f"archives/{archive}/corrections")
    if keys and paths is not None:
        keys = sorted({_key(archive, path) for path in paths}.intersection(keys))
    return {found.path: found for found in (read_json(store, key, Correction) for key in keys)}


def _key(archive: str, path: str) -> str:
    return f"archives/{archive}/corrections/{digest(os.fsencode(path))}"
