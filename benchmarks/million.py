"""Warm `search` and `similar` over a million tracks, beside a NumPy scan of 512 floats a track.

The model is generated, not indexed: berklee's own, with its tracks' arrays repeated and jittered.
Run: python benchmarks/million.py
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from measuring import data  # first, since it sets NumPy's environment

# isort: split
import numpy as np

from earmark import Archive
from earmark_core.queries.similar import MEANING_SHARE
from earmark_core.storage.catalogue import write_catalogue
from earmark_core.storage.entries import Entry
from earmark_core.storage.published import Checksum, current_model, write_version
from earmark_core.storage.sources import SourceFile
from earmark_core.storage.store import open_store
from earmark_core.storage.versions import make_current, new_id, read_pointer

TRACKS, QUERIES = 1_000_000, 100
rng = np.random.default_rng(0)


def inflate(model, folder):
    """Write the model's files, with undescribed copies of its windows as further tracks."""
    for name in model.manifest.files:
        (folder / name).write_bytes(model._path(name).read_bytes())
    tracks, windows = len(model["seconds"]), len(model["spans"])
    like = np.arange(more := TRACKS - tracks) % windows

    def extend(name, values):
        np.save(folder / name, np.concatenate([model[name], values.astype(model[name].dtype)]))

    for name in ("vectors", "meanings", "topics"):
        extend(
            name,
            (model[name][like] + rng.integers(-4, 5, (more, model[name].shape[1]), np.int16)).clip(
                -127, 127
            ),
        )
    for name in ("spans", "regions", "region_fits"):
        extend(name, model[name][like])
    extend("edges", windows + 1 + np.arange(more))
    extend("seconds", model["spans"][like, 1])
    extend("text_lengths", np.full(more, 8))
    extend("entry_tracks", tracks + np.arange(more))
    lists, odds = [], []
    for a, b in zip(model["word_edges"], model["word_edges"][1:], strict=False):
        copies = (
            model["word_windows"][a:b] + np.arange(0, windows + more, windows)[:, None]
        ).ravel()
        kept = copies < windows + more
        lists.append(copies[kept].astype(np.int32))
        jittered = np.resize(model["word_odds"][a:b], len(copies)) + rng.normal(0, 0.1, len(copies))
        odds.append(jittered[kept].astype(np.float16))
    np.save(folder / "word_windows", np.concatenate(lists))
    np.save(folder / "word_odds", np.concatenate(odds))
    np.save(folder / "word_edges", np.cumsum([0, *map(len, lists)]))

    entries = list(model.catalogue.entries())
    numbers = {e.track: int(n) for e, n in zip(entries, model["entry_tracks"], strict=True)}
    entries += [
        Entry(SourceFile(f"/~/{n:07}.wav"), "/~", track=f"{n}", seconds=5) for n in range(more)
    ]
    numbers |= {f"{n}": tracks + n for n in range(more)}
    (folder / "catalogue.sqlite").unlink()
    write_catalogue(
        folder / "catalogue.sqlite",
        entries,
        numbers,
        model.vocabulary,
        model.manifest.recipe.tongue,
    )


def slowest_twentieth(ask, queries):
    ask(queries[0])
    waits = []
    for query in queries:
        began = time.perf_counter()
        ask(query)
        waits.append(time.perf_counter() - began)
    return np.percentile(waits, 95) * 1000


def main(scratch):
    archive, store = Archive(scratch / "store"), open_store(str(scratch / "store"))
    archive.index(data() / "berklee", descriptions=data() / "berklee" / "descriptions.csv")
    model, texts = current_model(store, "main"), [track.description for track in archive.tracks()]
    (folder := scratch / "files").mkdir()
    inflate(model, folder)
    files = {path.name: Checksum.of(path) for path in folder.iterdir()}
    write_version(
        store, "main", replace(model.manifest, version=(new := new_id()), files=files), folder
    )
    make_current(store, "main", new, after=read_pointer(store, "main"), turn=new)

    vectors = np.tile(rng.standard_normal((1000, 512), np.float32), (TRACKS // 1000, 1))
    peer = slowest_twentieth(lambda v: np.argpartition(vectors @ v, -10)[-10:], vectors[:QUERIES])
    print(f"The scan: {peer:.1f} ms at the 95th percentile")
    tracks, clips = (
        rng.integers(900_000, size=QUERIES).astype(str),
        (data() / "esc10" / "audio").iterdir(),
    )
    for name, ask, queries in [
        ("search", archive.search, rng.choice([t for t in texts if t and len(t) > 3], QUERIES)),
        ("similar to a track", lambda track: archive.similar(tracks=[track]), tracks),
        ("similar to a new file", archive.similar, sorted(clips)[:: 400 // QUERIES]),
    ]:
        ours = slowest_twentieth(ask, queries)
        print(f"{name}: {ours:.1f} ms, {peer / ours:.1f}x as fast")

    model, kept = current_model(store, "main"), []
    for track in tracks[:10]:
        [(number, _)] = model.catalogue.find(track=track)
        exact = 0
        for name, share in (("vectors", 1 - MEANING_SHARE), ("meanings", MEANING_SHARE)):
            query = model[name][model["edges"][number]].astype("f")
            exact += share * (model[name] @ (query / np.linalg.norm(query)))
        scores = np.maximum.reduceat(exact, model["edges"][model.audible]) / 127
        best = np.sort(np.delete(scores, model.audible.searchsorted(number)))[-10]
        kept += [hit.score >= min(best, 1) - 1e-4 for hit in archive.similar(tracks=[track])]
    print(f"Of the exact top 10, {np.mean(kept):.0%} are kept")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
