import operator
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.special import digamma, softmax
from scipy.stats import norm

from earmark_core.arrays import edges_of
from earmark_core.topics import gaussian_lda as topics_module
from earmark_core.topics.gaussian_lda import initialize_topics

ALPHA = np.array([0.2, 0.4, 0.4, 0.8])


def planted(seed, clips, spread=4.0):
    rng = np.random.default_rng(seed)
    means, shares = rng.normal(size=(4, 6)) * spread, rng.dirichlet(ALPHA, clips)
    lengths = rng.integers(1, 150, clips)
    chosen = np.concatenate([rng.choice(4, n, p=p) for n, p in zip(lengths, shares, strict=True)])
    frames = means[chosen] + rng.normal(size=(len(chosen), 6))
    return means, shares, frames.astype("f"), edges_of(lengths)


def fit(frames, edges, count, steps):
    topics, gamma, bounds = initialize_topics(frames, count), None, []
    for _ in range(steps):
        gamma, evidence = topics.expect(frames, edges, gamma)
        topics = topics.maximise(evidence)
        bounds.append(evidence.bound)
    return topics, bounds


@given(seed=st.integers(0, 999), count=st.integers(2, 9))
def test_the_bound_never_falls(seed, count):
    _, _, frames, edges = planted(seed, 20, spread=1.0)
    bounds = fit(frames, edges, count, 12)[1]
    assert np.diff(bounds).min() > 1e-6 * bounds[0]  # float32's rounding of a negative sum
    assert bounds[-1] > bounds[0]


def test_planted_topics_and_alpha_are_recovered():
    means, shares, frames, edges = planted(0, 800)
    topics = fit(frames, edges, 4, 25)[0]
    order = linear_sum_assignment(np.linalg.norm(means[:, None] - topics.means, axis=2))[1]
    np.testing.assert_allclose(topics.means[order], means, atol=0.06)
    np.testing.assert_allclose(topics.variances, 1, atol=0.08)
    np.testing.assert_allclose(topics.alpha[order], ALPHA, rtol=0.25)
    gamma = topics.infer(frames, edges)[:, order]
    assert np.abs(gamma / gamma.sum(axis=1, keepdims=True) - shares).mean() < 0.05


def test_inference_equals_the_equations_in_scipy(monkeypatch):
    monkeypatch.setattr(topics_module, "TOLERANCE", 0.0)
    _, _, frames, edges = planted(1, 3, spread=1.0)
    topics, clip = initialize_topics(frames, 5), frames[edges[1] : edges[2]]
    fits = norm.logpdf(clip[:, None], topics.means, np.sqrt(topics.variances)).sum(axis=2)
    gamma = topics.alpha + len(clip) / 5
    for _ in range(topics_module.MAX_PASSES):
        gamma = topics.alpha + softmax(fits + digamma(gamma), axis=1).sum(axis=0)
    np.testing.assert_allclose(topics.infer(frames, edges)[1], gamma, rtol=1e-3)


def test_a_sharded_fit_equals_a_whole_one():
    _, _, frames, edges = planted(2, 60, spread=1.0)
    shards = [(frames[edges[n] : edges[n + 20]], edges[n : n + 21] - edges[n]) for n in (0, 20, 40)]
    topics, gammas = initialize_topics(frames, 4), [None] * 3
    for _ in range(5):
        gammas, parts = zip(
            *map(lambda s, g, t=topics: t.expect(*s, g), shards, gammas), strict=True
        )
        topics = topics.maximise(reduce(operator.add, parts))
    for name, whole in vars(fit(frames, edges, 4, 5)[0]).items():
        assert getattr(topics, name) == pytest.approx(whole, rel=1e-4, abs=1e-5)
