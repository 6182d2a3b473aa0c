"""See what an archive holds, by its acoustic clusters."""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, Integers, Mask, dequantize, normalize
from earmark_core.errors import NotFoundError
from earmark_core.gmm.mixture import MixtureFit
from earmark_core.index.hits import Found, Hit, best_hits, hits_of
from earmark_core.index.model import Model, all_rows
from earmark_core.index.options import SearchOptions
from earmark_core.index.shard import Scorer, Scores, Shard
from earmark_core.text.tokenizer import Term
from earmark_core.text.vocabulary import Vocabulary

MAX_CLUSTERS = 60
_NAME_WORDS, _NAMING_TRACKS = 4, 24


@dataclass(frozen=True)
class Cluster:
    number: int
    words: list[str]  # none if nobody has described its tracks
    tracks: int  # with any window in it, described or not
    example: Hit  # its most typical


def fit_cluster_centres(vectors: Integers) -> Floats:
    """(n_clusters, n_dims) unit vectors, from a sample of the archive's."""
    distinct = dequantize(vectors[np.sort(np.unique(vectors, axis=0, return_index=True)[1])])
    n_clusters = min(MAX_CLUSTERS, round(1.2 * len(distinct) ** 0.5))
    k_means = MixtureFit(distinct, n_components=n_clusters, min_variance=1)
    k_means.start()
    return normalize(k_means.means).astype(np.float32)


def clusters(model: Model) -> list[Cluster]:
    """Largest first. Each is named from the descriptions of its most typical tracks."""
    sizes, examples, texts = {}, {}, {}
    for number in range(_n_clusters(model)):
        scores = {shard: _typicality(number)(shard) for shard in model.shards}
        best = model.top_k(scores.__getitem__, all_rows, 1)
        if not best:
            continue
        totals = {shard: shard.best_of(own, shard.live_rows) for shard, own in scores.items()}
        sizes[number] = sum(int((own > -np.inf).sum()) for own in totals.values())
        [examples[number]] = hits_of(model, best)
        described = model.top_k(scores.__getitem__, _described_rows, _NAMING_TRACKS)
        hits = hits_of(model, described)
        texts[number] = [model.tokenizer.terms(hit.description or "") for hit in hits]
    names = _distinctive_words(texts)
    found = [Cluster(number, names[number], sizes[number], examples[number]) for number in sizes]
    return sorted(found, key=lambda cluster: -cluster.tracks)


def browse(model: Model, *, number: int, options: SearchOptions) -> Found:
    """A cluster's tracks, the most typical first."""
    if not 0 <= number < _n_clusters(model):
        raise NotFoundError(f"There is no cluster {number}. `earmark clusters` lists them.")
    return Found(best_hits(model, _typicality(number), options))


def _n_clusters(model: Model) -> int:
    space = model.manifest.space
    return len(model.objects.array(space.cluster_centres)) if space else 0


def _described_rows(shard: Shard) -> Mask:
    return shard.live_rows & np.append(shard.described_tracks, False)[shard.layout.track_of_row]


def _typicality(number: int) -> Scorer:
    def score(shard: Shard) -> Scores:
        windows = np.full(shard.record.n_windows, -np.inf, np.float32)
        members = np.flatnonzero(shard.clusters.clusters == number)
        windows[members] = shard.clusters.cosines[members].clip(1e-3, 1)
        return Scores(shard.pooling(windows), windows)

    return score


def _distinctive_words(texts: dict[int, list[list[Term]]]) -> dict[int, list[str]]:
    """For each cluster, the words that mark its texts out from the others', by TF-IDF."""
    vocabulary = Vocabulary.of(terms for own in texts.values() for terms in own)
    uses = np.zeros((len(texts), len(vocabulary)))
    for row, own in zip(uses, texts.values(), strict=True):
        for terms in own:
            row[vocabulary.bag(terms)] += 1
    n_texts = sum(map(len, texts.values()))
    names = {}
    for number, row in zip(texts, uses * np.log1p(n_texts / uses.sum(axis=0)), strict=True):
        best = np.argsort(-row, kind="stable")[:_NAME_WORDS]
        names[number] = [vocabulary.words[word] for word in best if row[word] > row.max() / 2]
    return names
