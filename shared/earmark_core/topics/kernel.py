"""Gaussian-LDA's inner loops, on the likelihood kernel. Call them through `gaussian_lda.py`."""

import math

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.gmm.kernel import LN2, compiled, expect, lay_out, likelihood
from earmark_core.gmm.lanes import WIDTH, fill, fill_from, load, store, total

# Numba's cache watches only this file, so a test keeps here a hash of what it inlines.
# gmm/kernel.py: 9fe954edd162

_NEGLIGIBLE = 1e-6  # of a frame. A clip draws on few topics, and the others need no sums.


@compiled
def digamma(x: float) -> float:
    result = 0.0
    while x < 6:
        result -= 1 / x
        x += 1
    f = 1 / (x * x)
    return result + math.log(x) - 0.5 / x - f * (1 / 12 - f * (1 / 120 - f * (1 / 252 - f / 240)))


@compiled
def _trigamma(x: float) -> float:
    result = 0.0
    while x < 6:
        result += 1 / (x * x)
        x += 1
    f = 1 / (x * x)
    return result + 1 / x + f / 2 + f / x * (1 / 6 - f * (1 / 30 - f / 42))


@compiled
def _expected_log_dirichlet(parameters: Floats, log_theta: Floats) -> float:
    """The expected log density of Dirichlet(parameters), given the proportions' expected logs."""
    result, everything = 0.0, 0.0
    for k in range(len(parameters)):
        result += (parameters[k] - 1) * log_theta[k] - math.lgamma(parameters[k])
        everything += parameters[k]
    return result + math.lgamma(everything)


@compiled
def fit_alpha(alpha: Floats, log_theta: Floats) -> None:
    """Newton's method in place (Blei, Ng and Jordan 2003), with steps halved until they help."""
    slope, curve, tried = np.empty(len(alpha)), np.empty(len(alpha)), np.empty(len(alpha))
    for _ in range(20):
        everything, above = alpha.sum(), 0.0
        below = 1 / _trigamma(everything)
        for k in range(len(alpha)):
            slope[k] = digamma(everything) - digamma(alpha[k]) + log_theta[k]
            curve[k] = -_trigamma(alpha[k])
            above += slope[k] / curve[k]
            below += 1 / curve[k]
        before = _expected_log_dirichlet(alpha, log_theta)
        for halvings in range(30):
            for k in range(len(alpha)):
                step = (slope[k] - above / below) / curve[k] / 2**halvings
                tried[k] = max(alpha[k] - step, 1e-3)
            if _expected_log_dirichlet(tried, log_theta) >= before:
                for k in range(len(alpha)):
                    alpha[k] = tried[k]
                break


@compiled
def _update_gamma(
    likelihoods: Floats,
    present: Floats,
    tiles: int,
    alpha: Floats,
    gamma: Floats,
    sums: Floats,
    weights: Floats,
) -> float:
    """One pass over a clip, updating gamma in place. Returns how far it moved on average."""
    n_topics = len(alpha)
    for k in range(n_topics):
        weights[k] = math.exp(max(digamma(gamma[k]), -20.0))
        store(sums, k * WIDTH, fill(0.0))
    for tile in range(tiles):
        mass = fill(0.0)
        for k in range(n_topics):
            mass = mass + load(likelihoods, (tile * n_topics + k) * WIDTH) * fill_from(weights, k)
        scale = load(present, tile * WIDTH) / mass
        for k in range(n_topics):
            share = load(likelihoods, (tile * n_topics + k) * WIDTH) * scale
            store(sums, k * WIDTH, load(sums, k * WIDTH) + share)
    moved = 0.0
    for k in range(n_topics):
        updated = alpha[k] + weights[k] * total(load(sums, k * WIDTH))
        moved += abs(updated - gamma[k])
        gamma[k] = updated
    return moved / n_topics


@compiled
def expect_clips(
    frames: Floats,
    edges: Integers,
    table: Floats,
    alpha: Floats,
    means: Floats,
    gammas: Floats,
    max_passes: int,
    tolerance: float,
    with_statistics: bool,
    moments: Floats,
    log_theta_sums: Floats,
    tiles: Floats,
    present: Floats,
    likelihoods: Floats,
    resp: Floats,
) -> float:
    """Settle each clip's gamma in place. With statistics, add to the sums and return the bound."""
    (n_topics, n_dims), bound = means.shape, 0.0
    weighed, own = table.copy(), np.empty(table.shape)
    log_theta, weights = np.empty(n_topics), np.empty(n_topics, np.float32)
    for clip in range(len(gammas)):
        length, gamma = edges[clip + 1] - edges[clip], gammas[clip]
        used = (length + WIDTH - 1) // WIDTH
        lay_out(frames, edges[clip], length, tiles)
        for n in range(used * WIDTH):
            present[n] = n < length
        # The Gaussian terms do not change within the loop.
        for tile in range(used):
            likelihood(
                tiles, tile, n_dims, table, 0, n_topics, likelihoods[tile * n_topics * WIDTH :]
            )
        for _ in range(max_passes):
            if _update_gamma(likelihoods, present, used, alpha, gamma, resp, weights) < tolerance:
                break
        if with_statistics:
            # Given gamma, a clip is a mixture whose weights are exp(E[log theta]).
            whole = digamma(gamma.sum())
            for k in range(n_topics):
                log_theta[k] = digamma(gamma[k]) - whole
                log_theta_sums[k] += log_theta[k]
                weighed[k, 0] = table[k, 0] + log_theta[k] / LN2
            lanes = present[: used * WIDTH]
            bound += LN2 * expect(tiles, lanes, weighed, means, resp, likelihoods, own, _NEGLIGIBLE)
            bound += _expected_log_dirichlet(alpha, log_theta) - _expected_log_dirichlet(
                gamma, log_theta
            )
            for k in range(n_topics):
                for j in range(2 * n_dims + 1):
                    moments[k, j] += own[k, j]
    return bound
