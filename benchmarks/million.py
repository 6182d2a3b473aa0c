"""Warm `search` and `similar` over a million tracks, beside a NumPy scan of 512 floats a track.

The model is generated from berklee's, not indexed.
Run: python benchmarks/million.py
"""

import tempfile
import time

from measuring import data, target  # first, since it sets NumPy's environment

# isort: split
import numpy as np

from earmark import Archive
from earmark_core.models.gated import chances
from earmark_core.models.word_index import UNLISTED
from earmark_core.index.search import TAUGHT
from earmark_core.index.similar import MEANING_SHARE
from earmark_core.index.model import current_model
from earmark_core.store import open_store
from inflating import inflate

TRACKS, QUERIES, CHECKED = 1_000_000, 200, 20
rng = np.random.default_rng(0)


def slowest_twentieth(ask, queries):
    """In milliseconds."""
    ask(queries[0])
    waits = []
    for query in queries:
        began = time.perf_counter()
        ask(query)
        waits.append(time.perf_counter() - began)
    return np.percentile(waits, 95) * 1000


def share_kept(model, hits, exact):
    """Of the ten best by `exact`, which has a score for every track. A tie counts."""
    numbers = [model.catalogue.find(track=hit.track)[0][0] for hit in hits]
    return (exact[numbers] >= np.sort(exact)[-10]).sum() / 10


def by_track(model, windows):
    scores = np.zeros(len(model["seconds"]))
    audible = np.flatnonzero(np.diff(model["edges"]))
    scores[audible] = np.maximum.reduceat(windows, model["edges"][audible])
    return scores


def exactly_similar(model, number):
    windows = 0
    for name, share in (("vectors", 1 - MEANING_SHARE), ("meanings", MEANING_SHARE)):
        query = model[name][model["edges"][number]].astype("f")
        windows += share / 127 * (model[name] @ (query / np.linalg.norm(query)))
    return by_track(model, windows.clip(0, 1)) * (np.arange(TRACKS) != number)


def exactly_like(model, words):
    windows = np.ones(len(model["spans"]))
    for word in words:
        own, chance = slice(*model["word_edges"][word : word + 2]), np.zeros(len(windows))
        chance[model["word_windows"][own]] = chances(model["word_odds"][own].astype(float))
        windows *= UNLISTED + chance * (1 - UNLISTED)
    scores = by_track(model, windows ** (1 / len(words)))
    scores[model["described"]] *= TAUGHT
    return scores


def ask_all(archive, texts):
    model = current_model(open_store(archive.store), "main")
    vectors = np.tile(rng.standard_normal((1000, 512), np.float32), (TRACKS // 1000, 1))
    peer = slowest_twentieth(lambda v: np.argpartition(vectors @ v, -10)[-10:], vectors[:QUERIES])
    print(f"The scan: {peer:.1f} ms")
    tracks, texts = rng.integers(TRACKS // 2, TRACKS, QUERIES), rng.choice(texts, QUERIES).tolist()
    clips = sorted((data() / "esc10" / "audio").iterdir())[:: 400 // QUERIES]
    for name, ask, queries in [
        ("`search`", archive.search, texts),
        ("`search --by sound`", lambda words: archive.search(words, by="sound"), texts),
        ("`similar` to a track", lambda track: archive.similar(tracks=[str(track)]), tracks),
        ("`similar` to a new Ogg file", archive.similar, clips),
    ]:
        ours = slowest_twentieth(ask, queries)
        print(f"{name}: {ours:.1f} ms")
        target(f"{name} over a million tracks, as fast as a scan", peer / ours, least=5)

    kept = [
        share_kept(model, archive.similar(tracks=[str(n)]), exactly_similar(model, n))
        for n in tracks[:CHECKED]
    ]
    target("Of `similar`'s exact top 10, kept", 100 * np.mean(kept), "%", least=95)
    kept = []
    for words in (rng.choice(200, 1 + n % 3, replace=False) for n in range(CHECKED)):
        hits = archive.search(" ".join(model.vocabulary.words[n] for n in words), by="sound")
        kept.append(share_kept(model, hits, exactly_like(model, words)))
    target("Of `search`'s exact top 10, kept", 100 * np.mean(kept), "%", least=95)


def generate(store):
    """Returns the descriptions that teach, which serve as queries."""
    archive = Archive(store)
    archive.index(data() / "berklee", descriptions=data() / "berklee" / "descriptions.csv")
    model = current_model(open_store(store), "main")
    terms = model.manifest.recipe.tongue.terms
    texts = [
        t.description for t in archive.tracks() if model.vocabulary.bag(terms(t.description or ""))
    ]
    inflate(open_store(store), TRACKS)
    return texts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ask_all(Archive(scratch), generate(scratch))
