"""The one routine for Gaussian mixture likelihoods, and the compiled loops around it.

Frames are worked on in *tiles* of WIDTH, one frame to a lane. A mixture is a *table* with a row
for each component, `[offset, scale, shift, scale, shift, ...]`, such that

    log2(weight * N(x)) = offset - sum((x * scale - shift) ** 2)

Nothing here checks a shape or a type: call it through `mixture.py`.
"""

import math

import numpy as np
from numba import njit

from earmark_core.arrays import Floats, Integers
from earmark_core.compiling import compiler
from earmark_core.gmm.lanes import (
    WIDTH,
    Lanes,
    exp2,
    fill,
    fill_from,
    load,
    log2,
    maximum,
    store,
    total,
)

# Numba's cache watches only this file, so a test keeps here a hash of what it inlines.
# gmm/lanes.py: 1898df970315

CHUNK = 512  # frames that stay in the first-level cache while all mixtures pass over them
LN2 = math.log(2)

compiled = compiler()
_inlined = njit(inline="always", error_model="numpy")


@_inlined
def likelihood(
    tiles: Floats, tile: int, n_dims: int, table: Floats, row: int, n_components: int, resp: Floats
) -> tuple[Lanes, Lanes]:
    """log2 p(frame) for one tile, under the mixture in `n_components` rows of `table` from `row`.

    It leaves each component's unnormalised responsibility in `resp`, and returns their sum too.
    """
    best = fill(-np.inf)
    for k in range(n_components):
        at = (row + k) * (2 * n_dims + 1)
        score = fill_from(table, at)
        for d in range(n_dims):
            x = load(tiles, (tile * n_dims + d) * WIDTH)
            z = x * fill_from(table, at + 2 * d + 1) - fill_from(table, at + 2 * d + 2)
            score = score - z * z
        store(resp, k * WIDTH, score)
        best = maximum(best, score)
    mass = fill(0.0)
    for k in range(n_components):
        term = exp2(load(resp, k * WIDTH) - best)
        store(resp, k * WIDTH, term)
        mass = mass + term
    return best + log2(mass), mass


@compiled
def lay_out(frames: Floats, first: int, count: int, tiles: Floats) -> None:
    """Copy `count` frames into tiles. Spare lanes of the last tile keep what they held."""
    n_dims = frames.shape[1]
    for n in range(count):
        at = n // WIDTH * n_dims * WIDTH + n % WIDTH
        for d in range(n_dims):
            tiles[at + d * WIDTH] = frames[first + n, d]


@compiled
def tabulate(weights: Floats, means: Floats, variances: Floats, table: Floats) -> None:
    """Write the table of (components, n_dims) Gaussians. Absent components are left as they are."""
    for k in range(len(weights)):
        if weights[k] > 0:
            offset = math.log(weights[k])
            for d in range(means.shape[1]):
                offset -= 0.5 * math.log(2 * math.pi * variances[k, d])
                scale = math.sqrt(0.5 / LN2 / variances[k, d])
                table[k, 2 * d + 1] = scale
                table[k, 2 * d + 2] = means[k, d] * scale
            table[k, 0] = offset / LN2


@compiler(fastmath={"reassoc"})
def _sum(values: Floats, start: int, stop: int) -> float:
    """In float64, so that where a run lies in its chunk does not show in a float32 result."""
    result = 0.0
    for n in range(np.uintp(start), np.uintp(stop)):
        result += values[n]
    return result


@compiled
def score_runs(
    frames: Floats,
    edges: Integers,
    tables: Floats,
    n_components: Integers,
    tiles: Floats,
    resp: Floats,
    values: Floats,
    totals: Floats,
) -> None:
    """Add to totals[run, mixture] the log2-likelihood of frames[edges[run]:edges[run + 1]].

    Runs share tiles, so a short one wastes no lanes. `tiles`, `resp` and `values` are scratch.
    """
    n_dims, first_run = frames.shape[1], 0
    for start in range(0, len(frames), CHUNK):
        count = min(CHUNK, len(frames) - start)
        lay_out(frames, start, count, tiles)
        while edges[first_run + 1] <= start:
            first_run += 1
        for m in range(len(n_components)):
            row = m * tables.shape[1]
            for tile in range((count + WIDTH - 1) // WIDTH):
                value, _ = likelihood(tiles, tile, n_dims, tables, row, n_components[m], resp)
                store(values, tile * WIDTH, value)
            run, low = first_run, 0
            while low < count:
                high = min(edges[run + 1] - start, count)
                totals[run, m] += _sum(values, low, high)
                run, low = run + 1, high


@compiled
def expect(
    tiles: Floats,
    present: Floats,
    table: Floats,
    centres: Floats,
    resp: Floats,
    weighted: Floats,
    moments: Floats,
    least: float,
) -> float:
    """The E step. Returns the total log2-likelihood of the frames whose lane is 1 in `present`.

    moments[k] becomes the sums of r, r * (x - centre) and r * (x - centre)**2, laid out as a table
    row is, where r is component k's responsibility. Centring keeps float32 exact enough. A chunk
    adds nothing to a component whose r sums to less than `least` in it.
    """
    n_components, n_dims = centres.shape
    tile_count, result = len(present) // WIDTH, 0.0
    for k in range(n_components):
        for j in range(2 * n_dims + 1):
            moments[k, j] = 0
    for first in range(0, tile_count, CHUNK // WIDTH):
        count = min(CHUNK // WIDTH, tile_count - first)
        for t in range(count):
            value, mass = likelihood(tiles, first + t, n_dims, table, 0, n_components, resp)
            here = load(present, (first + t) * WIDTH)
            result += total(value * here)
            scale = here / mass
            for k in range(n_components):
                store(weighted, k * CHUNK + t * WIDTH, load(resp, k * WIDTH) * scale)
        for k in range(n_components):
            zeroth = fill(0.0)
            for t in range(count):
                zeroth = zeroth + load(weighted, k * CHUNK + t * WIDTH)
            drawn = total(zeroth)
            moments[k, 0] += drawn * (drawn >= least)
            for d in range(n_dims if drawn >= least else 0):
                centre, linear, square = fill(centres[k, d]), fill(0.0), fill(0.0)
                for t in range(count):
                    z = load(tiles, ((first + t) * n_dims + d) * WIDTH) - centre
                    rz = load(weighted, k * CHUNK + t * WIDTH) * z
                    linear, square = linear + rz, square + rz * z
                moments[k, 2 * d + 1] += total(linear)
                moments[k, 2 * d + 2] += total(square)
    return result


@compiled
def maximise(
    moments: Floats, min_variance: float, weights: Floats, means: Floats, variances: Floats
) -> None:
    """The M step, in place, from moments that were centred on `means`."""
    n_components, n_dims = means.shape
    n_frames = 0.0
    for k in range(n_components):
        n_frames += moments[k, 0]
    for k in range(n_components):
        weights[k] = moments[k, 0] / n_frames
        if moments[k, 0] < 1e-30:
            continue
        for d in range(n_dims):
            step = moments[k, 2 * d + 1] / moments[k, 0]
            means[k, d] += step
            variances[k, d] = max(moments[k, 2 * d + 2] / moments[k, 0] - step * step, min_variance)


@_inlined
def _nearer(tiles: Floats, tile: int, centre: Floats, nearest: Floats) -> Lanes:
    """For one tile, the lesser of `nearest` and the squared distance to `centre`."""
    negated, zero = fill(0.0), fill(0.0)
    for d in range(len(centre)):
        z = load(tiles, (tile * len(centre) + d) * WIDTH) - fill_from(centre, d)
        negated = negated - z * z
    return zero - maximum(negated, zero - load(nearest, tile * WIDTH))


@compiled
def seed_means(
    frames: Floats, tiles: Floats, draws: Floats, nearest: Floats, picks: Integers
) -> None:
    """Pick frames by greedy k-means++ (Arthur and Vassilvitskii 2007).

    draws[k] holds a uniform number for each candidate for pick k. `nearest` comes in equal and
    large for every frame, and zero in spare lanes.
    """
    for k in range(len(picks)):
        before, least = _sum(nearest, 0, len(frames)), np.inf
        for draw in draws[k]:
            left, pick, after = draw * before, 0, 0.0
            while pick < len(frames) - 1 and left >= nearest[pick]:
                left -= nearest[pick]
                pick += 1
            for tile in range(len(nearest) // WIDTH):
                after += total(_nearer(tiles, tile, frames[pick], nearest))
            if after < least:
                picks[k], least = pick, after
        for tile in range(len(nearest) // WIDTH):
            store(nearest, tile * WIDTH, _nearer(tiles, tile, frames[picks[k]], nearest))
