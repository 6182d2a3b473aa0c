"""A model: one version of an archive, opened for queries."""

import gc
import heapq
import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from earmark_core.arrays import Mask
from earmark_core.classifier.interface import Classifier
from earmark_core.classifier.projection import Projection
from earmark_core.encoders.extraction import FeatureConfig
from earmark_core.errors import DamageError, EarmarkError, NotFoundError, OutageError
from earmark_core.index.manifest import ClassifierRecord, Manifest, VectorSpace, read_manifest
from earmark_core.index.recipes import RECIPES
from earmark_core.index.shard import Candidate, RowFilter, Scorer, Shard
from earmark_core.index.versions import kept_versions, read_pointer
from earmark_core.labels.entry import Entry
from earmark_core.labels.label import description_of
from earmark_core.labels.log import LabelLog
from earmark_core.store import Store
from earmark_core.store.objects import ObjectCache


class Located(NamedTuple):
    entry: Entry
    shard: Shard
    track: int  # its number in the shard, or -1 if the file failed


def all_rows(shard: Shard) -> Mask:
    return shard.live_rows


class Model:
    """Its parts are opened when they are first used."""

    def __init__(
        self, objects: ObjectCache, archive: str, manifest: Manifest, log: LabelLog | None = None
    ) -> None:
        self.objects, self.store = objects, objects.store
        self.archive, self.manifest, self.log = archive, manifest, log or LabelLog()
        self.settings, self.tokenizer = manifest.settings, manifest.settings.tokenizer
        self.shards = [Shard(objects, own, self.log, self.tokenizer) for own in manifest.shards]

    @property
    def space(self) -> VectorSpace:
        if self.manifest.space is None:
            raise EarmarkError(f"Archive {self.archive!r} holds no sound yet.")
        return self.manifest.space

    @property
    def projection(self) -> Projection:
        return self.objects.record(self.space.projection, Projection)

    @cached_property
    def features(self) -> FeatureConfig:
        """How to encode a new sound, so that it can be compared with the archive's."""
        if self.settings.features.encoder.id != self.manifest.encoder_id:
            raise EarmarkError(
                f"The encoder {self.settings.encoder!r} has changed since archive "
                f"{self.archive!r} was indexed. Index it again."
            )
        return self.settings.features

    @property
    def has_classifier(self) -> bool:
        return self.manifest.classifier is not None

    @cached_property
    def classifier(self) -> Classifier:
        load = RECIPES[self.settings.recipe].load_classifier
        return load(self.objects, self.require_classifier().parameters)

    def require_classifier(self) -> ClassifierRecord:
        if self.manifest.classifier is None:
            raise EarmarkError(
                f"Archive {self.archive!r} has learnt no words. Describe some of its sounds, with "
                "`earmark label` or --descriptions SHEET, and index it again."
            )
        return self.manifest.classifier

    def top_k(self, scorer: Scorer, row_filter: RowFilter, k: int) -> list[Candidate]:
        """The best of each shard's best."""
        best: list[Candidate] = []
        for shard in self.shards:
            to_beat = best[-1].score if len(best) == k else -math.inf
            best += shard.top_k(scorer, row_filter, k, above=to_beat)
            best = sorted(best, key=lambda candidate: -candidate.score)[:k]
        return best

    def entries(self, row_filter: RowFilter = all_rows, after: str = "") -> Iterator[Entry]:
        """In order of path."""
        runs = [shard.entries(row_filter(shard), after) for shard in self.shards]
        return heapq.merge(*runs, key=lambda entry: os.fsencode(entry.path))

    def find(self, *, path: str = "", track: str = "") -> list[Located]:
        """The entries at a path or of a track, described ones first."""
        found = [
            Located(entry, shard, int(shard.layout.track_of_row[row]))
            for shard in self.shards
            for row, entry in shard.catalogue.find(path, track)
            if shard.live_rows[row]
        ]
        return sorted(found, key=lambda one: not self.description_of(one.entry))

    def description_of(self, entry: Entry) -> str | None:
        return description_of(self.log.labels_of(entry)) or None

    def spellings(self, start: str = "", *, limit: int) -> list[str]:
        """Words of the archive's text that begin so, commonest first. Some may have left it."""
        uses: Counter[str] = Counter()
        for shard in self.shards:
            uses.update(shard.catalogue.spellings(start, limit))
            for logged in shard.logged_rows.values():
                uses.update(
                    word for word in sorted(logged.text.spellings) if word.startswith(start)
                )
        return [word for word, _ in uses.most_common(limit)]

    def has_word(self, word: str) -> bool:
        return any(shard.rows_with(self.tokenizer.stems(word)).any() for shard in self.shards)

    def is_intact(self) -> bool:
        return all(map(self.objects.is_intact, self.manifest.objects()))


def open_model(store: Store, archive: str, version: str) -> Model:
    """Without the label log."""
    return Model(ObjectCache(store), archive, read_manifest(store, archive, version))


def current_model(store: Store, archive: str) -> Model | None:
    """Without the label log. If its manifest is lost, the newest other version stands in."""
    if (version := read_pointer(store, archive).version) is None:
        return None
    with suppress(DamageError):
        return open_model(store, archive, version)
    for other in reversed(kept_versions(store, archive)):
        with suppress(DamageError):
            return open_model(store, archive, other)
    return None


class ModelCache:
    """Holds each archive's current model open, and follows new versions and new labels."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._models: dict[str, Model] = {}

    def current(self, archive: str) -> Model:
        """While the store is away, it is the model that was last seen."""
        if held := self._models.get(archive):
            with suppress(OutageError):
                held = self._refresh(archive, held)
        self._models[archive] = held = held or self._refresh(archive, None)
        return held

    def _refresh(self, archive: str, held: Model | None) -> Model:
        if (version := read_pointer(self._store, archive).version) is None:
            raise NotFoundError(
                f"Archive {archive!r} in {self._store.address} has nothing in it yet. "
                "Run: earmark index FOLDER --descriptions SHEET"
            )
        log = (held.log if held else LabelLog()).refreshed(self._store, archive)
        if held is None or held.manifest.version != version:
            manifest = read_manifest(self._store, archive, version)
            objects = held.objects.keeping(manifest.objects()) if held else ObjectCache(self._store)
            if held:
                gc.collect()  # An older model may be part of a cycle, with its files still open.
            return Model(objects, archive, manifest, log)
        return held if log is held.log else Model(held.objects, archive, held.manifest, log)
