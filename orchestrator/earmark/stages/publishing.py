"""The publish stage: gather a model's files, store them, and only then point to them."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from earmark.jobs.driver import Driver
from earmark.jobs.leases import LeaseLostError
from earmark.jobs.record import now
from earmark.stages.learning import Learnt
from earmark.stages.reading import Track
from earmark.stages.scoring import Places, window_edges
from earmark_core.arrays import Floats
from earmark_core.recipes import Recipe
from earmark_core.storage import published
from earmark_core.storage.catalogue import Entry, write_catalogue
from earmark_core.storage.formats import digest, to_json, to_npz
from earmark_core.storage.published import Checksum, Layout, Manifest, Model, Source
from earmark_core.storage.store import Store
from earmark_core.storage.versions import Pointer, make_current, read_pointer
from earmark_core.text.words import Vocabulary


@dataclass(frozen=True)
class Contents:
    recipe: Recipe
    sources: list[Source]
    entries: list[Entry]
    tracks: list[Track]
    learnt: tuple[Learnt, Places] | None


@dataclass(frozen=True)
class Turn:
    """One driver's time with the archive's lease. Its id names the version that it publishes."""

    id: str
    pointer: Pointer  # as it found it


def publish(
    driver: Driver,
    contents: Contents,
    counts: dict[str, int],
    parent: Model | None,
    turn: Turn,
    *,
    force: bool,
) -> str:
    """Returns the current version, which stays the parent if it holds the same, unless forced."""
    store, archive = driver.store, driver.job.archive
    scored = contents.learnt and list(contents.learnt[1].outputs)
    inputs = digest(
        to_json([published.FORMAT, contents.recipe, contents.sources, contents.entries, scored])
    )
    with driver.stage("publish", 1) as stage, TemporaryDirectory(prefix="earmark-") as scratch:
        if parent and parent.manifest.inputs == inputs and not force:
            stage.done = stage.reused = 1
            return parent.manifest.version
        folder = Path(scratch)
        _write_files(store, contents, folder)
        (folder / published.MADE_FROM).write_text("\n".join(sorted(driver.used)))
        manifest = Manifest(
            published.FORMAT,
            turn.id,
            parent.manifest.version if parent else None,
            now(),
            inputs,
            contents.recipe,
            contents.sources,
            {path.name: Checksum.of(path) for path in sorted(folder.iterdir())},
            driver.job.id,
            counts,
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
    return manifest.version


def _write_files(store: Store, contents: Contents, folder: Path) -> None:
    tracks, edges = contents.tracks, window_edges(contents.tracks)
    vocabulary = Vocabulary([], [])
    spans: Floats = np.zeros((0, 2))
    if contents.learnt:
        learnt, places = contents.learnt
        vocabulary, spans = learnt.vocabulary, _write_places(places, folder / published.PLACES)
        (folder / published.EXPERTS).write_bytes(store.read(learnt.experts))
    described = np.flatnonzero([bool(track.description) for track in tracks])
    (folder / published.LAYOUT).write_bytes(to_npz(Layout(edges, spans, described)))
    numbers = {track.id: number for number, track in enumerate(tracks)}
    write_catalogue(folder / published.CATALOGUE, contents.entries, numbers, vocabulary)


def _write_places(places: Places, path: Path) -> Floats:
    """Returns the windows' spans, which come with their places."""
    spans, matrix = np.empty((places.edges[-1], 2)), None
    for windows, placed in places:
        if matrix is None:
            shape = (len(placed.places), len(spans))
            matrix = np.lib.format.open_memmap(path, "w+", placed.places.dtype, shape)
        matrix[:, windows], spans[windows] = placed.places, placed.spans
    return spans
