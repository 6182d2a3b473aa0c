"""Cluster descriptions with a mixture of multinomials, fitted by EM."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from earmark_core.arrays import Floats, Integers, edges_of
from earmark_core.mpesar.word_models import smooth
from earmark_core.text.vocabulary import Bag

MAX_STEPS = 30
TOLERANCE = 1e-3  # in log-likelihood per description


def cluster_texts(bags: Sequence[Bag], *, n_clusters: int) -> list[int]:
    """A label below `n_clusters` for each bag. Equal bags always share a cluster."""
    copies = Counter(map(tuple, bags))
    distinct = list(copies)
    labels: Integers = np.arange(len(distinct))
    if len(distinct) > n_clusters:
        previous = -np.inf
        steps = em_steps(distinct, np.array(list(copies.values())), n_clusters=n_clusters)
        for likelihood, responsibilities in islice(steps, MAX_STEPS):
            labels = responsibilities.argmax(axis=1)
            if abs(likelihood - previous) < TOLERANCE:
                break
            previous = likelihood
    label_of = dict(zip(distinct, labels.tolist(), strict=True))
    return [label_of[tuple(bag)] for bag in bags]


def em_steps(
    bags: Sequence[Sequence[int]], copies: Integers, *, n_clusters: int, seed: int = 0
) -> Iterator[tuple[float, Floats]]:
    """Yield the mean log-likelihood and the (n_bags, n_clusters) responsibilities of each step."""
    from scipy.sparse import csr_array  # slow to import, and small vocabularies never get here

    words = np.fromiter(chain.from_iterable(bags), np.int64)
    counts = csr_array((np.ones(len(words), np.float32), words, edges_of(list(map(len, bags)))))
    counts.sum_duplicates()
    weights = (copies / copies.sum()).astype(np.float32)

    # As in k-means++, each seed is drawn far from those before it, here by cosine.
    rng, seeds = np.random.default_rng(seed), []
    unit = csr_array(counts / np.sqrt((counts * counts).sum(axis=1))[:, None])
    distance = np.ones(len(bags))
    for _ in range(n_clusters):
        probabilities = weights * distance**2 + 1e-12
        seeds.append(rng.choice(len(bags), p=probabilities / probabilities.sum()))
        distance = np.minimum(distance, 1 - unit @ unit[[seeds[-1]]].toarray()[0])

    uses, priors = counts[seeds].toarray().T, np.full(n_clusters, 1 / n_clusters, np.float32)
    while True:
        models = smooth(uses / uses.sum(axis=0), counts.shape[1])
        joint = counts @ np.log(models) + np.log(priors)
        best = joint.max(axis=1, keepdims=True)
        # The floor keeps every cluster alive, and float32 clear of subnormals.
        responsibilities = np.exp(np.maximum(joint - best, -40))
        mass = responsibilities.sum(axis=1, keepdims=True)
        responsibilities /= mass
        yield float(weights @ (best + np.log(mass))[:, 0]), responsibilities
        uses, priors = counts.T @ (responsibilities * weights[:, None]), weights @ responsibilities


def members_of(labels: Sequence[int]) -> list[list[int]]:
    """The tracks of each cluster that has any."""
    members: dict[int, list[int]] = {}
    for track, label in enumerate(labels):
        members.setdefault(label, []).append(track)
    return list(members.values())
