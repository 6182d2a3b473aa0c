"""Gaussian-LDA's inner loops, on the likelihood kernel. Call them through `topics.py`."""

import math

import numpy as np

from earmark_core.arrays import Floats, Integers
from earmark_core.models.kernel import LN2, compiled, expect, lay_out, likelihood
from earmark_core.models.lanes import WIDTH, fill, fill_from, load, store, total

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
def _dirichlet(parameters: Floats, log_shares: Floats) -> float:
    """The expected log density of Dirichlet(parameters), given the shares' expected logs."""
    result, everything = 0.0, 0.0
    for k in range(len(parameters)):
        result += (parameters[k] - 1) * log_shares[k] - math.lgamma(parameters[k])
        everything += parameters[k]
    return result + math.lgamma(everything)


@compiled
def fit_alpha(alpha: Floats, log_shares: Floats) -> None:
    """Newton's method in place (Blei, Ng and Jordan 2003), with steps halved until they help."""
    slope, curve, tried = np.empty(len(alpha)), np.empty(len(alpha)), np.empty(len(alpha))
    for _ in range(20):
        everything, above = alpha.sum(), 0.0
        below = 1 / _trigamma(everything)
        for k in range(len(alpha)):
            slope[k] = digamma(everything) - digamma(alpha[k]) + log_shares[k]
            curve[k] = -_trigamma(alpha[k])
            above += slope[k] / curve[k]
            below += 1 / curve[k]
        before = _dirichlet(alpha, log_shares)
        for halvings in range(30):
            for k in range(len(alpha)):
                step = (slope[k] - above / below) / curve[k] / 2**halvings
                tried[k] = max(alpha[k] - step, 1e-3)
            if _dirichlet(tried, log_shares) >= before:
                for k in range(len(alpha)):
                    alpha[k] = tried[k]
                break


@compiled
def _settle(
    fits: Floats,
    present: Floats,
    tiles: int,
    alpha: Floats,
    gamma: Floats,
    sums: Floats,
    pull: Floats,
) -> float:
    """One pass over a clip, updating gamma in place. Returns how far it moved on average."""
    count = len(alpha)
    for k in range(count):
        pull[k] = math.exp(max(digamma(gamma[k]), -20.0))
        store(sums, k * WIDTH, fill(0.0))
    for tile in range(tiles):
        mass = fill(0.0)
        for k in range(count):
            mass = mass + load(fits, (tile * count + k) * WIDTH) * fill_from(pull, k)
        scale = load(present, tile * WIDTH) / mass
        for k in range(count):
            share = load(fits, (tile * count + k) * WIDTH) * scale
            store(sums, k * WIDTH, load(sums, k * WIDTH) + share)
    moved = 0.0
    for k in range(count):
        updated = alpha[k] + pull[k] * total(load(sums, k * WIDTH))
        moved += abs(updated - gamma[k])
        gamma[k] = updated
    return moved / count


@compiled
def expect_clips(
    frames: Floats,
    edges: Integers,
    table: Floats,
    alpha: Floats,
    means: Floats,
    gammas: Floats,
    passes: int,
    settled: float,
    gathering: bool,
    moments: Floats,
    log_share_sums: Floats,
    tiles: Floats,
    present: Floats,
    fits: Floats,
    shares: Floats,
) -> float:
    """Settle each clip's gamma in place. If gathering, add to the sums and return the bound."""
    (count, dims), bound = means.shape, 0.0
    weighed, own = table.copy(), np.empty(table.shape)
    log_shares, pull = np.empty(count), np.empty(count, np.float32)
    for clip in range(len(gammas)):
        length, gamma = edges[clip + 1] - edges[clip], gammas[clip]
        used = (length + WIDTH - 1) // WIDTH
        lay_out(frames, edges[clip], length, tiles)
        for n in range(used * WIDTH):
            present[n] = n < length
        # The Gaussian terms do not change within the loop.
        for tile in range(used):
            likelihood(tiles, tile, dims, table, 0, count, fits[tile * count * WIDTH :])
        for _ in range(passes):
            if _settle(fits, present, used, alpha, gamma, shares, pull) < settled:
                break
        if gathering:
            # Given gamma, a clip is a mixture whose weights are exp(E[log share]).
            whole = digamma(gamma.sum())
            for k in range(count):
                log_shares[k] = digamma(gamma[k]) - whole
                log_share_sums[k] += log_shares[k]
                weighed[k, 0] = table[k, 0] + log_shares[k] / LN2
            lanes = present[: used * WIDTH]
            bound += LN2 * expect(tiles, lanes, weighed, means, shares, fits, own, _NEGLIGIBLE)
            bound += _dirichlet(alpha, log_shares) - _dirichlet(gamma, log_shares)
            for k in range(count):
                for j in range(2 * dims + 1):
                    moments[k, j] += own[k, j]
    return bound
