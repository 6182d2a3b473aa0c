from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score

from earmark_core.arrays import edges_of
from earmark_core.features import mfcc
from earmark_core.features.discriminant import Discriminant
from earmark_core.features.front_end import Features
from earmark_core.models.acoustic_clusters import cluster_tracks, halve, track_distances
from earmark_core.models.measures import average_precision, calibration_error, middle_rank
from earmark_core.models.mixture import Mixtures
from earmark_core.models.mpesar import Clusters, Experts, find
from earmark_core.models.text_clusters import cluster_texts, em_steps
from earmark_core.models.word_models import WordModels, smooth
from earmark_core.recipes import PAPER


def test_the_mixtures_answer_differs_from_winner_takes_all():
    """One cat is the nearest cluster, but three dogs are nearly as near."""
    centres = np.array([0.1, 0.3, -0.3, 0.35], "f").reshape(4, 1, 1)
    sounds = Mixtures(np.ones((4, 1), "f"), centres, np.ones_like(centres))
    cat, dog = 0, 1
    words = WordModels.of([[0], [1], [2], [3]], [[cat], [dog], [dog], [dog]])
    clusters = Clusters(np.full(4, 0.25), sounds, words)
    first_number = Discriminant(np.eye(mfcc.CEPSTRA * mfcc.STACK, 1, dtype="f"), np.zeros(1, "f"))
    track = Features(np.zeros((500, mfcc.CEPSTRA), "f"), edges_of([500]), *np.zeros((2, 1, 2)))

    winner = sounds.score(np.zeros((500, 1)), track.edges).argmax()
    assert words.mix(np.eye(4)[winner]).argmax() == cat
    [shares] = Experts(first_number, clusters, clusters).describe(track, PAPER)
    weights = np.exp(-PAPER.sharpness * centres.ravel() ** 2 / 2)
    assert shares[dog] == pytest.approx(weights[1:].sum() / weights.sum(), rel=1e-5)
    assert shares.argmax() == dog


@given(seed=st.integers(0, 999), bag=st.lists(st.integers(0, 5), min_size=1, max_size=4))
def test_search_scores_are_the_papers_ratio_rescaled(seed, bag):
    rng = np.random.default_rng(seed)
    bags = [[n, *rng.integers(6, size=2)] for n in range(6)]
    words = WordModels.of([[n] for n in range(6)] + [[0, 1, 2]], bags)
    priors, sound_given_cluster = rng.dirichlet(np.ones(7)), rng.random((7, 30)) ** 4

    models = np.array([smooth(words.mix(row), 6) for row in np.eye(7)])
    np.testing.assert_allclose(models.sum(axis=1), 1)
    given_query = priors * models[:, bag].prod(axis=1)
    ratio = given_query @ sound_given_cluster / (priors @ sound_given_cluster)

    joint = priors[:, None] * sound_given_cluster
    scores = find(bag, words, np.log(joint / joint.sum(axis=0)))
    assert np.corrcoef(scores, ratio)[0, 1] == pytest.approx(1)
    assert 0 <= scores.min() <= scores.max() <= 1


def test_a_very_long_query_does_not_overflow():
    words = WordModels.of([[0], [1]], [[0], [1]])
    assert find([0] * 5000, words, np.log([[0.9], [0.1]])) == pytest.approx([0.9])


@given(st.lists(st.integers(1, 5), min_size=2, max_size=4))
def test_distances_from_blocks_equal_those_from_the_whole_matrix(sizes):
    edges = edges_of(sizes)
    fit = np.random.default_rng(0).normal(size=(edges[-1], edges[-1]))

    def block(i, j):
        return fit[edges[i] : edges[i + 1], edges[j] : edges[j + 1]]

    expected = squareform(-(fit + fit.T) / 2, checks=False)
    np.testing.assert_allclose(track_distances(block, edges), expected)


def test_every_node_of_the_complete_linkage_tree_is_a_cluster_up_to_the_cap():
    points = np.array([0, 1, 2.1, 3.9])  # single linkage would chain 2 onto {0, 1}
    distances = squareform(np.abs(points[:, None] - points)) - 10
    above = [[0, 1], [2, 3], [0, 1, 2, 3]]
    assert cluster_tracks(distances.copy(), leaves=4) == [[0], [1], [2], [3], *above]
    assert cluster_tracks(distances.copy(), leaves=2) == above


def topical_bags(count):
    rng = np.random.default_rng(0)
    return [sorted((n % 4 * 6 + rng.integers(6, size=8)).tolist()) for n in range(count)]


def test_text_em_recovers_planted_topics():
    labels = cluster_texts(topical_bags(200), size=4)
    assert len(set(labels)) == 4
    assert labels == labels[:4] * 50


def test_text_em_improves_on_its_seeds():
    steps = em_steps(topical_bags(200), np.ones(200), size=4)
    likelihoods = [likelihood for likelihood, _ in islice(steps, 8)]
    assert likelihoods[-1] > likelihoods[0] + 0.5


@given(st.lists(st.integers(0, 4), min_size=1))
def test_ties_take_the_middle_rank(scores):
    assert middle_rank(np.array(scores), 0) == rankdata(np.negative(scores))[0]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4))))
def test_average_precision_equals_scikit_learns(pairs):
    relevant, scores = map(np.array, zip((True, 2), *pairs, strict=True))
    assert average_precision(relevant, scores) == pytest.approx(
        average_precision_score(relevant, scores)
    )


def test_calibration_error_is_the_weighted_gap_in_each_bin():
    scores, right = np.array([0.95, 0.95, 0.25, 0.25]), np.array([1, 0, 1, 0])
    assert calibration_error(scores, right) == pytest.approx((0.45 + 0.25) / 2)


@given(count=st.integers(1, 60), most=st.integers(2, 20), spread=st.sampled_from([0, 1]))
def test_halving_places_every_row_once(count, most, spread):
    parts = halve(1 + spread * np.random.default_rng(count).normal(size=(count, 4)), most=most)
    assert sorted(row for part in parts for row in part) == list(range(count))
    assert max(map(len, parts)) <= most
