"""The publish stage: gather a model's files, store them, and only then point to them."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from earmark.jobs.driver import Driver
from earmark.jobs.leases import LeaseLostError
from earmark.jobs.record import now
from earmark.stages.learning import Learnt
from earmark.stages.scoring import Outputs, window_edges, write_word_index
from earmark.stages.tracks import Track
from earmark_core.arrays import Integers
from earmark_core.models.word_index import Scored
from earmark_core.recipes import Recipe
from earmark_core.storage import published
from earmark_core.storage.catalogue import write_catalogue
from earmark_core.storage.entries import Entry
from earmark_core.storage.published import Fixed, Manifest, Source, checksums
from earmark_core.storage.store import Store
from earmark_core.storage.versions import Pointer, make_current, read_pointer
from earmark_core.text.words import Vocabulary
from earmark_workers.scoring import Embedded


@dataclass
class Contents:
    inputs: str
    recipe: Recipe
    sources: list[Source]
    entries: list[Entry]
    tracks: list[Track]
    taught: set[str]  # the tracks whose description of the whole teaches
    counts: dict[str, int] = field(default_factory=dict)
    fixed: dict[str, Fixed] = field(default_factory=dict)
    embedded: Outputs[Embedded] | None = None
    learnt: tuple[Learnt, Outputs[Scored]] | None = None


@dataclass(frozen=True)
class Turn:
    """One driver's time with the archive's lease. Its id names the version that it publishes."""

    id: str
    pointer: Pointer  # as it found it


def publish(driver: Driver, contents: Contents, turn: Turn) -> Manifest:
    store, archive = driver.store, driver.job.archive
    with driver.stage("publish", 1) as stage, TemporaryDirectory(prefix="earmark-") as scratch:
        folder = Path(scratch)
        numbers = {track.id: n for n, track in enumerate(contents.tracks)}
        _write_catalogue(contents, numbers, folder)
        _write_arrays(store, contents, numbers, folder)
        used = driver.used | {fixed.key for fixed in contents.fixed.values()}
        (folder / published.MADE_FROM).write_text("\n".join(sorted(used)))
        manifest = Manifest(
            *(published.FORMAT, turn.id, turn.pointer.version, now()),
            *(contents.inputs, contents.recipe, contents.sources),
            checksums(sorted(folder.iterdir())),
            *(driver.job.id, contents.counts, contents.fixed),
        )
        published.write_version(store, archive, manifest, folder)
        driver.report(now=True)
        if read_pointer(store, archive) != turn.pointer:
            raise LeaseLostError
        make_current(store, archive, turn.id, after=turn.pointer, turn=turn.id)
        driver.check_leases()
        if read_pointer(store, archive).version != turn.id:
            raise LeaseLostError
        stage.done = 1
    return manifest


class _Arrays:
    """A model's arrays, filled on disk, so that a large archive's need not fit in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._open = folder, dict[str, NDArray[Any]]()

    def new(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        return np.asarray(
            np.lib.format.open_memmap(self._folder / f"{name}.npy", "w+", dtype, shape)
        )

    def save(self, name: str, array: Any, dtype: DTypeLike) -> None:
        np.save(self._folder / name, np.asarray(array, dtype))

    def place(self, name: str, count: int, rows: Integers, values: NDArray[Any]) -> None:
        if name not in self._open:
            self._open[name] = self.new(name, (count, *values.shape[1:]), values.dtype)
        self._open[name][rows] = values


def _write_catalogue(contents: Contents, numbers: dict[str, int], folder: Path) -> None:
    vocabulary = contents.learnt[0].vocabulary if contents.learnt else Vocabulary([], [])
    language = contents.recipe.tongue
    write_catalogue(folder / published.CATALOGUE, contents.entries, numbers, vocabulary, language)


def _write_arrays(store: Store, contents: Contents, numbers: dict[str, int], folder: Path) -> None:
    tracks, edges, arrays = contents.tracks, window_edges(contents.tracks), _Arrays(folder)
    windows = int(edges[-1])
    arrays.save("edges", edges, np.int64)
    arrays.save("seconds", [track.seconds for track in tracks], np.float64)
    arrays.save("described", sorted(numbers[track] for track in contents.taught), np.int32)
    arrays.save(
        "entry_tracks", [numbers.get(e.track or "", -1) for e in contents.entries], np.int32
    )
    lengths = [len(track.description.split()) + len(track.labels) or 8 for track in tracks]
    arrays.save("text_lengths", lengths, np.int32)
    arrays.save("spans", np.zeros((0, 2)), np.float64)
    if embedded := contents.embedded:
        (folder / published.BACKGROUND).write_bytes(store.read(contents.fixed["background"].key))
        for (rows, part), runs in zip(embedded, embedded.runs.values(), strict=True):
            for name in ("spans", "vectors", "topics"):
                arrays.place(name, windows, rows, getattr(part, name))
            if contents.learnt:
                regions, fits = contents.learnt[0].regions.nearest(part.vectors)
                arrays.place("regions", windows, rows, regions)
                arrays.place("region_fits", windows, rows, fits)
            starts = np.array(runs)[:, 0]
            owners = edges.searchsorted(starts, "right") - 1
            opening = edges[owners] == starts
            arrays.place("prints", len(tracks), owners[opening], part.prints[opening])

    if contents.learnt:
        learnt, scored = contents.learnt
        scored = scored.in_memory() if contents.recipe.gated else scored
        (folder / published.EXPERTS).write_bytes(store.read(learnt.experts))
        arrays.save("telling", learnt.telling, np.int32)
        arrays.save("region_words", learnt.regions.words, np.int32)
        write_word_index(
            scored, learnt.experts, len(learnt.vocabulary), contents.recipe, arrays.new
        )
