"""Published models: self-contained versions of an archive."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.errors import EarmarkError, OutageError
from earmark_core.models.mpesar import Experts
from earmark_core.recipes import Recipe
from earmark_core.storage.catalogue import Catalogue
from earmark_core.storage.formats import from_json, read_npz, to_json
from earmark_core.storage.store import FolderStore, Store
from earmark_core.storage.versions import read_pointer
from earmark_core.text.words import Vocabulary

T = TypeVar("T")

FORMAT = 1
CATALOGUE, LAYOUT, EXPERTS, PLACES = "catalogue.sqlite", "layout.npz", "experts.npz", "places.npy"
MADE_FROM = "made_from.txt"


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
    job: str
    counts: dict[str, int]  # of tracks, described tracks and so on


@dataclass(frozen=True)
class Layout:
    """Which windows belong to which track."""

    edges: Integers  # track i has windows edges[i]:edges[i + 1]; a silent track has none
    spans: Floats  # (windows, 2): start and end in seconds
    described: Integers  # the tracks that have a description


class Model:
    """One version. Its parts are opened when they are first used."""

    def __init__(self, store: Store, archive: str, version: str) -> None:
        self.store, self.archive = store, archive
        self._folder = version_folder(archive, version)
        data = store.read(f"{self._folder}/manifest.json")
        if json.loads(data)["format"] > FORMAT:
            raise EarmarkError(f"Archive {archive!r} is from a newer Earmark. Upgrade this one.")
        self.manifest = from_json(data, Manifest)

    @staticmethod
    def is_kept(store: Store, archive: str, version: str) -> bool:
        return store.exists(f"{version_folder(archive, version)}/manifest.json")

    @property
    def made_from(self) -> list[str]:
        """The keys of the work behind it, which the next index job can reuse."""
        return self._path(MADE_FROM).read_text().split()

    @property
    def has_experts(self) -> bool:
        return EXPERTS in self.manifest.files

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(lambda: self._path(CATALOGUE))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.catalogue.vocabulary()

    @cached_property
    def layout(self) -> Layout:
        return self._read(LAYOUT, Layout)

    @cached_property
    def experts(self) -> Experts:
        self.require_experts()
        return self._read(EXPERTS, Experts)

    @cached_property
    def places(self) -> Floats:
        """`Experts.place` of every window, memory-mapped."""
        places: Floats = np.load(self._path(PLACES), mmap_mode="r")
        return places

    def require_experts(self) -> None:
        if not self.has_experts:
            raise EarmarkError(
                f"Archive {self.archive!r} has learnt no words: that takes at least two sounds "
                "with different descriptions. Index it again with --descriptions SHEET."
            )

    def is_intact(self) -> bool:
        sizes = self.store.sizes(self._folder)
        return all(
            sizes.get(f"{self._folder}/{name}") == check.size
            and Checksum.of(self._path(name)) == check
            for name, check in self.manifest.files.items()
        )

    def _read(self, name: str, kind: type[T]) -> T:
        return read_npz(FolderStore(self._path(name).parent), name, kind)

    def _path(self, name: str) -> Path:
        key = f"{self._folder}/{name}"
        with suppress(FileNotFoundError):
            path = self.store.local(key)
            if path.stat().st_size == self.manifest.files[name].size:
                return path
        raise EarmarkError(
            f"Archive {self.archive!r} is damaged: {self.store.address}/{key} is missing or cut "
            "short. Restore it from a backup, or index again."
        )


class Shelf:
    """Holds each archive's current model open, and changes to a new one when it is published."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: dict[str, Model] = {}

    def current(self, archive: str) -> Model:
        held = self._held.get(archive)
        try:
            version = read_pointer(self._store, archive).version
        except OutageError:
            if held is None:
                raise
            return held
        if version is None:
            raise EarmarkError(
                f"Archive {archive!r} in {self._store.address} has nothing in it yet. "
                "Run: earmark index FOLDER --descriptions SHEET"
            )
        if held is None or held.manifest.version != version:
            held = self._held[archive] = Model(self._store, archive, version)
        return held


def current_model(store: Store, archive: str) -> Model | None:
    version = read_pointer(store, archive).version
    return Model(store, archive, version) if version else None


def write_version(store: Store, archive: str, manifest: Manifest, files: Path) -> None:
    """Store a version's files, then its manifest. Nothing sees it until it is made current."""
    folder = version_folder(archive, manifest.version)
    for name, check in manifest.files.items():
        with (files / name).open("rb") as file:
            store.write_from(f"{folder}/{name}", file, check.size)
    store.write(f"{folder}/manifest.json", to_json(manifest))


def version_folder(archive: str, version: str) -> str:
    return f"archives/{archive}/models/{version}"
