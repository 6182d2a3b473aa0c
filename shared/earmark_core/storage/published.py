"""Published models: self-contained versions of an archive."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from earmark_core.errors import EarmarkError, NotFoundError, OutageError
from earmark_core.models.background import Background
from earmark_core.models.pooling import Pooling
from earmark_core.models.scorer import Scorer, experts_type
from earmark_core.recipes import Recipe
from earmark_core.storage.catalogue import Catalogue
from earmark_core.storage.formats import from_json, read_npz, to_json
from earmark_core.storage.store import FolderStore, Store
from earmark_core.storage.versions import read_pointer
from earmark_core.text.columns import Named
from earmark_core.text.words import Vocabulary

T = TypeVar("T")

FORMAT = 1
CATALOGUE, BACKGROUND, EXPERTS = "catalogue.sqlite", "background.npz", "experts.npz"
MADE_FROM = "made_from.txt"


@dataclass(frozen=True)
class Source:
    """A file or folder of an archive, with the settings that the next run will reuse."""

    path: str
    sheet: str | None = None
    columns: Named = field(default_factory=Named)
    describe_from: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fixed:
    """Something learnt that later runs keep, until enough of what it learnt from has changed."""

    key: str
    tracks: int  # that there were to learn from
    changed: int = 0  # since then


@dataclass(frozen=True)
class Checksum:
    size: int
    sha256: str


def checksums(paths: Sequence[Path]) -> dict[str, Checksum]:
    """By name."""

    def of(path: Path) -> Checksum:
        with path.open("rb") as file:
            return Checksum(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())

    with ThreadPoolExecutor() as threads:
        return dict(zip([path.name for path in paths], threads.map(of, paths), strict=True))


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
    fixed: dict[str, Fixed]


class Model:
    """One version. Its parts are opened when they are first used.

    `model[name]` is one of its arrays, mapped into memory. docs/architecture.md lists them.
    """

    def __init__(self, store: Store, archive: str, version: str) -> None:
        self.store, self.archive = store, archive
        self._folder = version_folder(archive, version)
        data = store.read(f"{self._folder}/manifest.json")
        if json.loads(data)["format"] > FORMAT:
            raise EarmarkError(f"Archive {archive!r} is from a newer Earmark. Upgrade this one.")
        self.manifest = from_json(data, Manifest)
        self._arrays: dict[str, NDArray[Any]] = {}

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

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            self._arrays[name] = np.asarray(np.load(self._path(f"{name}.npy"), mmap_mode="r"))
        return self._arrays[name]

    @cached_property
    def pooling(self) -> Pooling:
        return Pooling(self["edges"])

    @cached_property
    def background(self) -> Background:
        if BACKGROUND not in self.manifest.files:
            raise EarmarkError(f"Archive {self.archive!r} holds no sound yet.")
        return self._read(BACKGROUND, Background)

    @cached_property
    def scorer(self) -> Scorer:
        self.require_experts()
        recipe = self.manifest.recipe
        experts: Any = self._read(EXPERTS, experts_type(recipe))
        return Scorer(self.background, experts, recipe)

    def require_experts(self) -> None:
        if not self.has_experts:
            raise EarmarkError(
                f"Archive {self.archive!r} has learnt no words: that takes at least two sounds "
                "with different descriptions. Index it again with --descriptions SHEET."
            )

    def is_intact(self) -> bool:
        sizes, files = self.store.sizes(self._folder), self.manifest.files
        whole = all(sizes.get(f"{self._folder}/{name}") == files[name].size for name in files)
        return whole and checksums([*map(self._path, files)]) == files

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
            raise NotFoundError(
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
