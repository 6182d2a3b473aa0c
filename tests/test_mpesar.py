from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from earmark.pipelines.metrics import calibration_error, middle_rank
from earmark_core.arrays import edges_of
from earmark_core.encoders import mfcc
from earmark_core.encoders.windows import Windows
from earmark_core.gmm.discriminant import Discriminant
from earmark_core.gmm.mixture import Mixtures
from earmark_core.mpesar.acoustic_clusters import bisect, cluster_tracks, track_distances
from earmark_core.mpesar.experts import EFFECTIVE_FRAMES, Experts, MpesarClassifier, words_to_audio
from earmark_core.mpesar.text_clusters import cluster_texts, em_steps
from earmark_core.mpesar.word_models import WordModels, smooth


def test_the_mixtures_answer_differs_from_winner_takes_all():
    """One cat is the nearest cluster, but three dogs are nearly as near."""
    centres = np.array([0.1, 0.3, -0.3, 0.35], "f").reshape(4, 1, 1)
    sounds = Mixtures(np.ones((4, 1), "f"), centres, np.ones_like(centres))
    cat, dog = 0, 1
    words = WordModels.of([[0], [1], [2], [3]], [[cat], [dog], [dog], [dog]])
    clusters = Experts(np.full(4, 0.25), sounds, words)
    first_number = Discriminant(
        np.eye(mfcc.N_MFCC * mfcc.N_STACKED, 1, dtype="f"), np.zeros(1, "f")
    )
    track = Windows(*np.zeros((2, 1, 2)), np.zeros((500, mfcc.N_MFCC), "f"), edges_of([500]))

    winner = sounds.score(np.zeros((500, 1)), track.frame_edges).argmax()
    assert words.mix(np.eye(4)[winner]).argmax() == cat
    classifier = MpesarClassifier(None, None, first_number, [], clusters, clusters)
    [shares] = classifier.predict_proba(track, None)
    weights = np.exp(-EFFECTIVE_FRAMES * centres.ravel() ** 2 / 2)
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
    scores = words_to_audio(bag, words, np.log(joint / joint.sum(axis=0)))
    assert np.corrcoef(scores, ratio)[0, 1] == pytest.approx(1)
    assert 0 <= scores.min() <= scores.max() <= 1


def test_a_very_long_query_does_not_overflow():
    words = WordModels.of([[0], [1]], [[0], [1]])
    assert words_to_audio([0] * 5000, words, np.log([[0.9], [0.1]])) == pytest.approx([0.9])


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
    assert cluster_tracks(distances.copy(), max_leaves=4) == [[0], [1], [2], [3], *above]
    assert cluster_tracks(distances.copy(), max_leaves=2) == above


def topical_bags(count):
    rng = np.random.default_rng(0)
    return [sorted((n % 4 * 6 + rng.integers(6, size=8)).tolist()) for n in range(count)]


def test_text_em_recovers_planted_topics():
    labels = cluster_texts(topical_bags(200), n_clusters=4)
    assert len(set(labels)) == 4
    assert labels == labels[:4] * 50


def test_text_em_improves_on_its_seeds():
    steps = em_steps(topical_bags(200), np.ones(200), n_clusters=4)
    likelihoods = [likelihood for likelihood, _ in islice(steps, 8)]
    assert likelihoods[-1] > likelihoods[0] + 0.5


@given(st.lists(st.integers(0, 4), min_size=1))
def test_ties_take_the_middle_rank(scores):
    assert middle_rank(np.array(scores), 0) == rankdata(np.negative(scores))[0]


def test_calibration_error_is_the_weighted_gap_in_each_bin():
    scores, right = np.array([0.95, 0.95, 0.25, 0.25]), np.array([1, 0, 1, 0])
    assert calibration_error(scores, right) == pytest.approx((0.45 + 0.25) / 2)


@given(count=st.integers(1, 60), most=st.integers(2, 20), spread=st.sampled_from([0, 1]))
def test_halving_places_every_row_once(count, most, spread):
    parts = bisect(1 + spread * np.random.default_rng(count).normal(size=(count, 4)), max_size=most)
    assert sorted(row for part in parts for row in part) == list(range(count))
    assert max(map(len, parts)) <= most
