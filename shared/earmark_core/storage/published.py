"""Published models: self-contained versions of an archive, and the pointer to the current one."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.errors import EarmarkError
from earmark_core.models.mpesar import Experts
from earmark_core.recipes import Recipe
from earmark_core.storage.catalogue import Catalogue
from earmark_core.storage.formats import from_json, read_npz, to_json
from earmark_core.storage.store import Store
from earmark_core.text.words import Vocabulary

FORMAT = 1
CATALOGUE, LAYOUT, EXPERTS, PLACES = "catalogue.sqlite", "layout.npz", "experts.npz", "places.npy"


@dataclass(frozen=True)
class Source:
    """A file or folder of an archive, with the settings that the next run will reuse."""

    path: str
    sheet: str | None = None
    file_column: str | None = None
    description_columns: tuple[str, ...] = ()
    describe_from: tuple[str, ...] = ()


@dataclass(frozen=True)
class Checksum:
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Checksum":
        with path.open("rb") as file:
            return cls(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


@dataclass(frozen=True)
class Manifest:
    format: int
    version: str
    parent: str | None
    created: str
    inputs: str  # a hash of all that the files were made from
    recipe: Recipe
    sources: list[Source]
    files: dict[str, Checksum]


@dataclass(frozen=True)
class Layout:
    """Which windows belong to which track."""

    edges: Integers  # track i has windows edges[i]:edges[i + 1]; a silent track has none
    spans: Floats  # (windows, 2): start and end in seconds
    described: Integers  # the tracks that have a description


class Model:
    """One version. Its parts are opened when they are first used."""

    def __init__(self, store: Store, archive: str, version: str) -> None:
        self._store, self.archive = store, archive
        self._folder = _folder(archive, version)
        data = store.read(f"{self._folder}/manifest.json")
        if json.loads(data)["format"] > FORMAT:
            raise EarmarkError(f"Archive {archive!r} is from a newer Earmark. Upgrade this one.")
        self.manifest = from_json(data, Manifest)

    @property
    def has_experts(self) -> bool:
        return EXPERTS in self.manifest.files

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self._store.local(self._key(CATALOGUE)))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.catalogue.vocabulary()

    @cached_property
    def layout(self) -> Layout:
        return read_npz(self._store, self._key(LAYOUT), Layout)

    @cached_property
    def experts(self) -> Experts:
        self.require_experts()
        return read_npz(self._store, self._key(EXPERTS), Experts)

    @cached_property
    def places(self) -> Floats:
        """`Experts.place` of every window, memory-mapped."""
        places: Floats = np.load(self._store.local(self._key(PLACES)), mmap_mode="r")
        return places

    def require_experts(self) -> None:
        if not self.has_experts:
            raise EarmarkError(
                f"Archive {self.archive!r} has learnt no words: that takes at least two sounds "
                "with different descriptions. Index it again with --descriptions SHEET."
            )

    def is_intact(self) -> bool:
        paths = {name: self._store.local(f"{self._folder}/{name}") for name in self.manifest.files}
        return all(
            path.is_file() and Checksum.of(path) == self.manifest.files[name]
            for name, path in paths.items()
        )

    def _key(self, name: str) -> str:
        key = f"{self._folder}/{name}"
        path = self._store.local(key)
        if not path.is_file() or path.stat().st_size != self.manifest.files[name].size:
            raise EarmarkError(
                f"Archive {self.archive!r} is damaged: {path} is missing or cut short. "
                "Restore it from a backup, or index again."
            )
        return key


def current_version(store: Store, archive: str) -> str | None:
    try:
        return store.read(f"archives/{archive}/current").decode()
    except FileNotFoundError:
        return None


def current_model(store: Store, archive: str) -> Model | None:
    version = current_version(store, archive)
    return Model(store, archive, version) if version else None


def write_version(store: Store, archive: str, manifest: Manifest, files: Path) -> None:
    """Store a version's files, then its manifest. Nothing sees it until `make_current`."""
    folder = _folder(archive, manifest.version)
    for name in manifest.files:
        store.write_file(f"{folder}/{name}", files / name)
    store.write(f"{folder}/manifest.json", to_json(manifest))


def make_current(store: Store, archive: str, version: str) -> None:
    store.write(f"archives/{archive}/current", version.encode())


def _folder(archive: str, version: str) -> str:
    return f"archives/{archive}/models/{version}"
