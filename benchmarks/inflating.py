"""Generate a large model from a small one, whose windows are repeated with noise as new tracks."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark_core.storage import published
from earmark_core.storage.catalogue import write_catalogue
from earmark_core.labels.entry import Entry, Text
from earmark_core.store.sources import SourceFile
from earmark_core.index.versions import make_current, new_id, read_pointer

DESCRIBED_EVERY = 6  # rounds of copies; the others have no text but their names
rng = np.random.default_rng(0)


def inflate(store, tracks):
    """Publish a version with so many tracks. A new track's id is its number."""
    model = published.current_model(store, "main")
    windows, old = len(model["spans"]), published.version_folder("main", model.manifest.version)
    like = np.arange(tracks - len(model["seconds"])) % windows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in model.manifest.files.keys() - {published.CATALOGUE}:
            shutil.copy(store.local(f"{old}/{name}"), folder)
        described = np.arange(len(like)) // windows % DESCRIBED_EVERY == 0
        owners = model["edges"].searchsorted(like, "right") - 1
        for name, values in _further(model, like, owners, described):
            np.save(
                folder / name,
                np.concatenate([model[name], values], dtype=model[name].dtype, casting="unsafe"),
            )
        _write_lists(model, windows + len(like), folder)
        _write_catalogue(model, owners, described, folder)
        files = published.checksums([*folder.iterdir()])
        manifest = replace(model.manifest, version=new_id(), files=files)
        published.write_version(store, "main", manifest, folder)
    make_current(store, "main", manifest.version, after=read_pointer(store, "main"), turn=new_id())


def _further(model, like, owners, described):
    for name in ("vectors", "meanings", "topics"):
        noise = rng.integers(-4, 5, (len(like), model[name].shape[1]), np.int16)
        yield name, (model[name][like] + noise).clip(-127, 127)
    for name in ("spans", "regions", "region_fits"):
        yield name, model[name][like]
    numbers = len(model["seconds"]) + np.arange(len(like))
    yield "edges", len(model["spans"]) + 1 + np.arange(len(like))
    yield "seconds", model["spans"][like, 1]
    yield "text_lengths", model["text_lengths"][owners]
    yield "entry_tracks", numbers
    yield "described", numbers[described]


def _write_lists(model, windows, folder):
    rounds, lists, odds = np.arange(0, windows, len(model["spans"]))[:, None], [], []
    for a, b in zip(model["word_edges"], model["word_edges"][1:], strict=False):
        copies = (model["word_windows"][a:b] + rounds).ravel()
        noisy = np.resize(model["word_odds"][a:b], len(copies)) + rng.normal(0, 0.1, len(copies))
        lists.append(copies[copies < windows].astype(np.int32))
        odds.append(noisy[copies < windows].astype(np.float16))
    np.save(folder / "word_windows", np.concatenate(lists))
    np.save(folder / "word_odds", np.concatenate(odds))
    np.save(folder / "word_edges", np.cumsum([0, *map(len, lists)]))


def _write_catalogue(model, owners, described, folder):
    entries, own = list(model.catalogue.entries()), model["entry_tracks"].tolist()
    numbers = {entry.track: n for entry, n in zip(entries, own, strict=True)}
    texts, nothing = {n: entry.text for entry, n in zip(entries, own, strict=True)}, Text()
    for n, (owner, said) in enumerate(
        zip(owners.tolist(), described, strict=True), len(model["seconds"])
    ):
        file = SourceFile(f"/~/{n:07}.wav")
        entries.append(Entry(file, "/~", texts[owner] if said else nothing, str(n), 5))
        numbers[str(n)] = n
    language = model.manifest.recipe.tongue
    write_catalogue(folder / published.CATALOGUE, entries, numbers, model.vocabulary, language)
