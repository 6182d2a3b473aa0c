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
from earmark_core.arrays import normalize
from earmark_core.classifier.calibration import sigmoid
from earmark_core.classifier.word_lists import UNLISTED, WordLists
from earmark_core.index.model import current_model
from earmark_core.index.search import DESCRIBED_WEIGHT
from earmark_core.index.similar import SEMANTIC_WEIGHT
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
    """Of the ten best by `exact`, which has each shard's scores of its tracks. A tie counts."""
    tenth = np.sort(np.concatenate(list(exact.values())))[-10]
    located = (model.find(track=hit.track)[0] for hit in hits)
    return sum(exact[one.shard][one.track] >= tenth for one in located) / 10


def by_track(shard, windows):
    edges = shard.layout.window_edges
    scores, audible = np.zeros(len(edges) - 1), np.flatnonzero(np.diff(edges))
    scores[audible] = np.maximum.reduceat(windows, edges[audible])
    return scores


def exactly_similar(model, track):
    """In floating point, to a generated track, which has one window."""

    def stored(shard):
        return shard.vectors, WordLists(*shard.score_cache).semantic_vectors

    [example] = model.find(track=track)
    window = example.shard.windows_of(example.track).start
    acoustic, semantic = (normalize(rows[window].astype("f")) for rows in stored(example.shard))
    exact = {}
    for shard in model.shards:
        vectors, semantic_vectors = stored(shard)
        windows = (1 - SEMANTIC_WEIGHT) * (vectors @ acoustic)
        windows += SEMANTIC_WEIGHT * (semantic_vectors @ semantic)
        exact[shard] = by_track(shard, (windows / 127).clip(0, 1))
    exact[example.shard][example.track] = 0
    return exact


def exactly_like(model, words):
    """In floating point, from the shards' word lists."""
    exact = {}
    for shard in model.shards:
        lists, windows = WordLists(*shard.score_cache), np.ones(shard.record.n_windows)
        for word in words:
            own, probabilities = slice(*lists.edges[word : word + 2]), np.zeros(len(windows))
            probabilities[lists.windows[own]] = sigmoid(lists.logits[own].astype(float))
            windows *= UNLISTED + probabilities * (1 - UNLISTED)
        exact[shard] = by_track(shard, windows ** (1 / len(words)))
        exact[shard][shard.described_tracks] *= DESCRIBED_WEIGHT
    return exact


def ask_all(archive, texts):
    model = current_model(open_store(archive.store), "main")
    vectors = np.tile(rng.standard_normal((1000, 512), np.float32), (TRACKS // 1000, 1))
    peer = slowest_twentieth(lambda v: np.argpartition(vectors @ v, -10)[-10:], vectors[:QUERIES])
    print(f"{len(model.shards)} shards. The scan: {peer:.1f} ms")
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
        share_kept(model, archive.similar(tracks=[str(n)]), exactly_similar(model, str(n)))
        for n in tracks[:CHECKED]
    ]
    target("Of `similar`'s exact top 10, kept", 100 * np.mean(kept), "%", least=95)
    kept, vocabulary = [], model.classifier.vocabulary
    # A word that is also part of a longer label would search for that label too.
    plain = [n for n, stem in enumerate(vocabulary.stems) if vocabulary.matching(stem) == [n]]
    plain = [n for n in plain if " " not in vocabulary.stems[n]][:200]
    for words in (rng.choice(plain, 1 + n % 3, replace=False) for n in range(CHECKED)):
        hits = archive.search(" ".join(vocabulary.words[n] for n in words), by="sound")
        kept.append(share_kept(model, hits, exactly_like(model, words)))
    target("Of `search`'s exact top 10, kept", 100 * np.mean(kept), "%", least=95)


def generate(store):
    """Returns the descriptions that teach, which serve as queries."""
    archive = Archive(store)
    archive.index(data() / "berklee", descriptions=data() / "berklee" / "descriptions.csv")
    model = current_model(open_store(store), "main")
    terms, vocabulary = model.tokenizer.terms, model.classifier.vocabulary
    texts = [t.description for t in archive.tracks() if vocabulary.bag(terms(t.description or ""))]
    inflate(open_store(store), TRACKS)
    return texts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ask_all(Archive(scratch), generate(scratch))
