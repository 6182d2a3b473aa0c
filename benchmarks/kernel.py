"""The likelihood kernel and the fit beside NumPy and scikit-learn, on one core.

Run: python benchmarks/kernel.py
"""

import json
import sys
import timeit

import numpy as np
from sklearn.mixture import GaussianMixture

from earmark_core.gmm.mixture import Mixtures, fit_mixture
from measuring import measure

N_DIMS = N_COMPONENTS = 10


def best_time(run, repeat=7):
    run()
    return min(timeit.repeat(run, number=1, repeat=repeat))


def with_numpy(mixtures, frames):
    """The fastest plain form: one float32 matrix product a mixture, with its set-up not timed."""
    precision, means = 1 / mixtures.variances, mixtures.means
    bias = (
        np.log(mixtures.weights) - (np.log(2 * np.pi / precision) + means**2 * precision).sum(2) / 2
    )
    matrices = np.dstack([precision / -2, means * precision, bias])
    powers = np.vstack([frames.T**2, frames.T, np.ones(len(frames), np.float32)])

    def run():
        results = []
        for matrix in matrices:
            scores = matrix @ powers
            best = scores.max(axis=0)
            scores -= best
            results.append((best + np.log(np.exp(scores, out=scores).sum(axis=0))).mean())
        return results

    return run


def with_sklearn(mixtures, frames):
    def score(weights, means, variances):
        model = GaussianMixture(N_COMPONENTS, covariance_type="diag")
        model.weights_, model.means_, model.precisions_cholesky_ = weights, means, variances**-0.5
        return model.score(exact)

    exact = frames.astype(np.float64)
    arrays = [a.astype(np.float64) for a in (mixtures.weights, mixtures.means, mixtures.variances)]
    return lambda: [score(*model) for model in zip(*arrays, strict=True)]


def figures():
    rng = np.random.default_rng(0)
    shape = (200, N_COMPONENTS, N_DIMS)
    mixtures = Mixtures(
        rng.dirichlet(np.ones(N_COMPONENTS), shape[0]).astype("f"),
        rng.normal(size=shape).astype("f"),
        rng.uniform(0.2, 2, shape).astype("f"),
    )
    frames = rng.normal(size=(200_000, N_DIMS)).astype("f")

    def rate(run, count):
        return len(mixtures) * N_COMPONENTS * count / best_time(run) / 1e6

    def ours(count, track):
        return lambda: mixtures.score(frames[:count], np.arange(0, count + 1, track))

    def fit_ratio(count):
        clumps = frames[:count] + 2 * mixtures.means[0][rng.integers(N_COMPONENTS, size=count)]
        theirs = GaussianMixture(
            min(N_COMPONENTS, count // 8), covariance_type="diag", random_state=0
        )
        ours = best_time(lambda: fit_mixture(clumps, n_components=N_COMPONENTS, min_variance=0.01))
        return best_time(lambda: theirs.fit(clumps)) / ours

    truth = with_sklearn(mixtures, frames[:8192])
    return {
        "sklearn": rate(truth, 8192),
        "numpy": rate(with_numpy(mixtures, frames[:8192]), 8192),
        "kernel": rate(ours(8192, 8192), 8192),
        "short": rate(ours(200_000, 20), 200_000),
        "long": rate(ours(200_000, 200_000), 200_000),
        "error": np.abs(ours(8192, 8192)()[0] / truth() - 1).max(),
        "fits": {count: fit_ratio(count) for count in (20, 500, 5000, 200_000)},
    }


def on_one_core():
    return json.loads(
        measure(
            sys.executable, __file__, "--here", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1"
        ).output
    )


def report(found):
    print("Millions of Gaussians a second, on one core")
    for name, key in [
        ("scikit-learn", "sklearn"),
        ("NumPy float32", "numpy"),
        ("kernel", "kernel"),
        ("kernel, tracks of 20 frames", "short"),
        ("kernel, a track of 200,000", "long"),
    ]:
        print(f"  {name:30}{found[key]:7.0f}{found[key] / found['numpy']:7.2f}x NumPy")
    print(f"Relative error against scikit-learn in float64: {found['error']:.1e}")
    for count, ratio in found["fits"].items():
        print(f"Fitting {count} frames: {ratio:.0f}x scikit-learn")


if __name__ == "__main__":
    print(json.dumps(figures())) if "--here" in sys.argv else report(on_one_core())
