import hashlib
import subprocess
import sys
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture

import earmark_core
from earmark_core.arrays import edges_of, evenly_spaced
from earmark_core.gmm.mixture import MixtureFit, Mixtures, fit_mixture
from earmark_core.index import scan


def random_mixtures(rng, count, parts, dims):
    return Mixtures(
        rng.dirichlet(np.ones(parts), count).astype("f"),
        rng.normal(size=(count, parts, dims)).astype("f"),
        rng.uniform(0.01, 2, (count, parts, dims)).astype("f"),
    )


def reference(mixtures, n):
    used = mixtures.weights[n] > 0
    model = GaussianMixture(used.sum(), covariance_type="diag")
    model.weights_ = mixtures.weights[n][used].astype("d")
    model.means_ = mixtures.means[n][used].astype("d")
    model.precisions_cholesky_ = mixtures.variances[n][used].astype("d") ** -0.5
    return model


def planted(rng, count, parts=4, dims=10):
    means = rng.normal(size=(parts, dims)) * 4
    return means, (means[rng.integers(parts, size=count)] + rng.normal(size=(count, dims)) / 2)


@given(
    lengths=st.lists(st.integers(1, 1100), min_size=1, max_size=6),
    parts=st.integers(1, 130),
    dims=st.integers(1, 33),
    seed=st.integers(0, 99),
)
def test_scores_equal_scikit_learns_for_any_shape(lengths, parts, dims, seed):
    rng = np.random.default_rng(seed)
    mixtures, edges = random_mixtures(rng, 2, parts, dims), edges_of(lengths)
    frames = rng.normal(size=(edges[-1], dims)).astype("f")
    expected = [
        [reference(mixtures, n).score(frames[a:b].astype("d")) for n in range(2)]
        for a, b in pairwise(edges)
    ]
    np.testing.assert_allclose(mixtures.score(frames, edges), expected, rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize("count", [20, 200_000])
@pytest.mark.parametrize("scale", [1, 1000], ids=["near", "far"])
def test_scores_are_right_for_short_and_long_tracks(count, scale):
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, 1, 10, 10)
    frames = (rng.normal(size=(count, 10)) * scale).astype("f")
    expected = reference(mixtures, 0).score(frames.astype("d"))
    assert mixtures.score(frames, edges_of([count]))[0, 0] == pytest.approx(expected, rel=1e-6)


@given(before=st.integers(1, 700), length=st.integers(1, 700))
def test_a_tracks_score_does_not_depend_on_its_neighbours(before, length):
    rng = np.random.default_rng(length)
    mixtures = random_mixtures(rng, 3, 10, 10)
    frames = rng.normal(size=(before + length, 10)).astype("f")
    alone = mixtures.score(frames[before:], edges_of([length]))[0]
    assert (mixtures.score(frames, edges_of([before, length]))[1] == alone).all()


def test_absent_components_add_nothing():
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, 1, 5, 3)
    mixtures.weights[0] = [0.5, 0, 0.5, 0, 0]
    frames = rng.normal(size=(50, 3)).astype("f")
    expected = reference(mixtures, 0).score(frames.astype("d"))
    assert mixtures.score(frames, edges_of([50]))[0, 0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("edges", [[0, 9], [0, 11], [1, 10], [0, 5, 5, 10], [0, 12, 10]])
def test_edges_that_do_not_fit_are_refused_before_the_unchecked_kernel(edges):
    mixtures = random_mixtures(np.random.default_rng(0), 1, 2, 3)
    with pytest.raises(ValueError, match="edges"):
        mixtures.score(np.zeros((10, 3), "f"), np.array(edges))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("count", "parts"), [(20, 2), (777, 10), (200_000, 10)])
def test_em_steps_equal_scikit_learns_from_the_same_start(count, parts):
    frames = np.random.default_rng(1).normal(size=(count, 3)).astype("f") + 5
    fit = MixtureFit(frames, n_components=parts, min_variance=1e-9)
    fit.means[:] = frames[:parts]
    theirs = GaussianMixture(
        parts,
        covariance_type="diag",
        reg_covar=0,
        max_iter=5,
        tol=0,
        init_params="random",
        weights_init=fit.weights.copy(),
        means_init=fit.means.copy(),
        precisions_init=fit.variances.copy(),
    ).fit(frames.astype("d"))
    likelihoods = list(islice(fit.steps(), 5))
    assert likelihoods[-1] == pytest.approx(theirs.lower_bound_, rel=1e-5)
    np.testing.assert_allclose(fit.weights, theirs.weights_, atol=1e-5)
    np.testing.assert_allclose(fit.means, theirs.means_, atol=1e-4)
    np.testing.assert_allclose(fit.variances, theirs.covariances_, rtol=1e-3)


def test_a_whole_fit_is_as_good_as_scikit_learns():
    gaps = []
    for seed in range(10):
        frames = planted(np.random.default_rng(seed), 1500, parts=14)[1]
        ours = fit_mixture(frames, n_components=10, min_variance=0.01).score(
            frames, edges_of([1500])
        )[0, 0]
        theirs = GaussianMixture(10, covariance_type="diag", random_state=0).fit(frames)
        gaps.append(ours - theirs.score(frames))
    assert np.mean(gaps) > -0.1


@given(count=st.integers(8, 900), parts=st.integers(1, 8), seed=st.integers(0, 99))
def test_the_likelihood_never_falls(count, parts, seed):
    fit = MixtureFit(
        planted(np.random.default_rng(seed), count)[1], n_components=parts, min_variance=0.01
    )
    fit.start()
    assert np.diff(list(islice(fit.steps(), 15))).min() > -1e-4


def test_a_planted_mixture_is_recovered():
    means, frames = planted(np.random.default_rng(3), 8000)
    found = fit_mixture(frames, n_components=4, min_variance=0.01)
    order = [np.abs(found.means[0] - mean).sum(axis=1).argmin() for mean in means]
    np.testing.assert_allclose(found.means[0][order], means, atol=0.05)
    np.testing.assert_allclose(found.variances[0], 0.25, atol=0.04)
    np.testing.assert_allclose(found.weights[0], 0.25, atol=0.03)


@given(count=st.integers(1, 200), distinct=st.integers(1, 3))
def test_few_or_identical_frames_give_a_finite_floored_mixture(count, distinct):
    frames = np.random.default_rng(0).normal(size=(distinct, 10))[np.arange(count) % distinct]
    found = fit_mixture(frames, n_components=10, min_variance=0.01)
    assert (found.weights > 0).sum() == max(1, min(10, count // 8))
    assert found.weights.sum() == pytest.approx(1)
    assert found.variances.min() >= np.float32(0.01)
    assert np.isfinite(found.score(frames, edges_of([count]))).all()


@given(total=st.integers(0, 100_000), most=st.integers(1, 5000))
def test_a_sample_is_bounded_and_even(total, most):
    chosen = evenly_spaced(total, most)
    assert len(set(chosen)) == min(total, most)
    assert all(0 <= n < total for n in chosen)
    assert len(chosen) < 2 or np.ptp(np.diff(chosen)) <= 1


def test_cached_kernels_load_without_compiling():
    script = (
        "import numpy as np; from earmark_core.gmm import kernel, mixture;"
        "mixture.fit_mixture(np.eye(99, 3, dtype='f'), n_components=2, min_variance=1);"
        "print(sum(kernel.expect.stats.cache_hits.values()))"
    )
    found = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert found[1].split() == ["1"]


def test_the_compiled_scan_equals_numpys(monkeypatch):
    rng = np.random.default_rng(0)
    pairs = [
        (rng.integers(-127, 128, (999, n), np.int8), rng.normal(size=n) / 9) for n in (128, 32)
    ]
    expected = sum(rows @ query / 127 for rows, query in pairs)
    arrays, queries = zip(*pairs, strict=True)
    np.testing.assert_allclose(scan.dot_products([arrays], queries)[0], expected, atol=1e-4)
    monkeypatch.setattr(scan, "LARGE", 100)
    np.testing.assert_allclose(scan.dot_products([arrays], queries)[0], expected, atol=1e-3)


def test_kernels_are_compiled_again_when_what_they_inline_changes():
    """Numba watches only a function's own file, and stale code here could write out of bounds."""
    root = Path(earmark_core.__file__).parent
    for caller, inlined in [
        ("gmm/kernel.py", "gmm/lanes.py"),
        ("topics/kernel.py", "gmm/kernel.py"),
    ]:
        stamp = hashlib.sha256((root / inlined).read_text().encode()).hexdigest()[:12]
        assert f"{inlined}: {stamp}" in (root / caller).read_text(), f"Update {caller} with {stamp}"
