"""Fit the gate, and calibrate it on predictions for tracks that it is made to forget."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.sparse import csr_array

from earmark_core.arrays import Floats, Integers, edges_of, spread
from earmark_core.models import gated
from earmark_core.models.embedding import unit
from earmark_core.models.gated import KEPT_WORDS, MEANING_DIMS, Gate, Panel
from earmark_core.models.mixture import Mixtures
from earmark_core.models.word_models import Bag, telling
from earmark_core.recipes import Recipe

RIDGE = 0.05
_FILLER_TRACKS, _FILLER_SHARE, _FORETOLD = 12, 0.05, 0.25  # the last is a correlation
_ROWS_AT_ONCE, _ROWS_TRIED, _LARGEST_KIND, _LARGEST_TAKE = 2048, 1024, 256, 8
_USUAL_CALIBRATION = np.array([6.0, 0.7, 3.0, 0.0, -5.0])  # holds until there is evidence


@dataclass(frozen=True)
class Lessons:
    """The described tracks, and the tree of their acoustic clusters."""

    vectors: Floats  # of some windows of each track
    edges: Integers  # track i has vectors[edges[i]:edges[i + 1]]
    bags: Sequence[Bag]
    clusters: Sequence[Sequence[int]]  # finest first


def fit_gate(
    lessons: Lessons,
    sounds: Mixtures,
    frames_of: Callable[[list[int]], list[Floats]],
    recipe: Recipe,
) -> tuple[Panel, Gate]:
    """`frames_of` gives some tracks' projected frames."""
    counts = np.diff(lessons.edges)
    tracks = np.repeat(np.arange(len(counts)), counts)
    has = _sparse([sorted(set(bag)) for bag in lessons.bags])
    members = _sparse(lessons.clusters)
    means = np.add.reduceat(lessons.vectors, lessons.edges[:-1]) / counts[:, None]
    panel = _panel(unit(members @ means), sounds, members, has)
    landmarks = _landmarks(lessons, panel.centres, recipe.leaves)

    # A description is a weak label over a track's windows, and every track weighs the same.
    roots = 1 / np.sqrt(counts[tracks])
    system = RIDGE * (gated.kernel(landmarks, landmarks) + 1e-4 * np.eye(len(landmarks)))
    pulls = np.zeros((has.shape[1], len(landmarks)))
    for first in range(0, len(tracks), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        near = gated.kernel(lessons.vectors[rows], landmarks) * roots[rows, None]
        system += near.T @ near
        pulls += has[tracks[rows]].T @ (near * roots[rows, None])
    half = solve_triangular(cholesky(system, lower=True), np.eye(len(system)), lower=True)
    weights = half.T @ (half @ pulls.T)
    commonness = has.sum(axis=0) / len(counts)
    gate = Gate(
        *(landmarks.astype(np.float32), weights.astype(np.float32)),
        unit(weights.T @ landmarks).astype(np.float32),
        *(commonness.astype(np.float32), _meanings(has).astype(np.float32)),
        *(telling(commonness), _USUAL_CALIBRATION),
    )

    def forget(groups: list[list[int]]) -> tuple[Floats, Floats]:
        """Raw scores and true words of some tracks, as if each one's group was never taught."""
        rows = np.concatenate([np.arange(*lessons.edges[n : n + 2]) for n in chain(*groups)])
        near, truth = gated.kernel(lessons.vectors[rows], landmarks), has[tracks[rows]].toarray()
        reach, misses = near @ half.T, truth - near @ weights
        chosen, barred, first = [], [], 0
        for group in groups:
            own = slice(first, first + counts[group].sum())
            influence = reach[own] @ reach[own].T * roots[rows[own]] ** 2
            misses[own] = np.linalg.solve(np.eye(len(influence)) - influence, misses[own])
            middles = first + edges_of(counts[group])[:-1] + counts[group] // 2
            chosen += middles[spread(len(group), 8)].tolist()
            barred += [holding[group].indices] * min(len(group), 8)
            first = own.stop
        nearness = lessons.vectors[rows[chosen]] @ panel.centres.T
        for row, clusters in zip(nearness, barred, strict=True):
            row[clusters] = -9
        heard = [frames[track] for track in tracks[rows[chosen]]]
        opinions = panel.opinions(nearness, heard, recipe, words=has.shape[1])
        return gated.blend((truth - misses)[chosen], opinions, recipe), truth[chosen]

    holding = csr_array(members.T)
    takes, kinds = _takes(lessons), _kinds(lessons, counts)
    # The more kinds an archive has for its size, the likelier that the next sound is a new one.
    variety = len(set(map(tuple, lessons.bags))) / len(counts)
    strangers = min(variety**2 / (variety**2 + 0.1), 0.7)
    takes = [takes[n] for n in spread(len(takes), _ROWS_TRIED * len(takes) // len(counts))]
    kinds = [kinds[n] for n in spread(len(kinds), _ROWS_TRIED // 8)]
    wanted = sorted({*chain.from_iterable(takes), *chain.from_iterable(kinds)})
    frames = dict(zip(wanted, frames_of(wanted), strict=True))
    trials = [
        [forget(some[n : n + 32]) for n in range(0, len(some), 32)] for some in (takes, kinds)
    ]
    gate = replace(gate, telling=np.setdiff1d(gate.telling, _fillers(trials[0], gate.telling)))
    return panel, replace(gate, calibration=_calibrate(trials, strangers, gate))


def _sparse(rows: Sequence[Sequence[int]]) -> csr_array:
    columns = np.fromiter(chain.from_iterable(rows), np.int64)
    return csr_array((np.ones(len(columns)), columns, edges_of([*map(len, rows)])))


def _panel(centres: Floats, sounds: Mixtures, members: csr_array, has: csr_array) -> Panel:
    uses, sizes = csr_array(members @ has).sorted_indices(), members.sum(axis=1)
    shape = (len(centres), min(KEPT_WORDS, has.shape[1]))
    words, shares = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    for n, size in enumerate(sizes):
        row = slice(*uses.indptr[n : n + 2])
        best = np.argsort(-uses.data[row], kind="stable")[: shape[1]]
        words[n, : len(best)] = uses.indices[row][best]
        shares[n, : len(best)] = uses.data[row][best] / size
    return Panel(centres.astype(np.float32), sounds, words, shares)


def _landmarks(lessons: Lessons, centres: Floats, most: int) -> Floats:
    """Every window, if there are few. Else the finest clusters, and windows in any room left."""
    if len(lessons.vectors) <= most:
        return lessons.vectors
    leaves, seen = [], set[int]()
    for centre, tracks in zip(centres, lessons.clusters, strict=True):
        if tracks[0] not in seen:
            leaves.append(centre)
            seen.update(tracks)
    counts = np.diff(lessons.edges)
    others = lessons.vectors[np.repeat(counts > 1, counts)]
    return np.vstack([leaves, others[spread(len(others), max(0, most - len(leaves)))]])


def _meanings(has: csr_array) -> Floats:
    """Latent semantic axes of the descriptions, by a few steps of subspace iteration."""
    rarity = np.log1p(has.shape[0] / has.sum(axis=0))
    texts = csr_array(has * rarity)
    texts = csr_array(texts / np.sqrt((texts * texts).sum(axis=1))[:, None])
    axes = np.random.default_rng(0).normal(size=(has.shape[1], MEANING_DIMS))
    for _ in range(4):
        axes = np.linalg.qr(texts.T @ (texts @ axes)).Q
    return np.pad(axes * rarity[:, None], ((0, 0), (0, MEANING_DIMS - axes.shape[1])))


def _takes(lessons: Lessons) -> list[list[int]]:
    """Small clusters that share one description: likely takes, so forgotten together."""
    texts = [tuple(bag) for bag in lessons.bags]
    copies = Counter(texts)
    takes, placed = [], set[int]()
    for tracks in chain(reversed(lessons.clusters), ([n] for n in range(len(texts)))):
        small = len(tracks) <= min(_LARGEST_TAKE, max(1, copies[texts[tracks[0]]] // 4))
        if small and tracks[0] not in placed and len({texts[n] for n in tracks}) == 1:
            takes.append(list(tracks))
            placed.update(tracks)
    return sorted(takes)


def _kinds(lessons: Lessons, counts: Integers) -> list[list[int]]:
    """The tracks of each description. With all of them forgotten, each is a stranger."""
    kinds: dict[tuple[int, ...], list[int]] = {}
    for track, bag in enumerate(lessons.bags):
        kinds.setdefault(tuple(bag), []).append(track)
    return [tracks for tracks in kinds.values() if counts[tracks].sum() <= _LARGEST_KIND]


def _fillers(trials: list[tuple[Floats, Floats]], words: Integers) -> Integers:
    """Common words that a forgotten track's sound does not foretell, such as "recorded"."""
    raw, truth = (np.vstack(found)[:, words] for found in zip(*trials, strict=True))
    common = truth.sum(axis=0) >= max(_FILLER_TRACKS, _FILLER_SHARE * len(truth))
    agreement = (unit((raw - raw.mean(axis=0)).T) * unit((truth - truth.mean(axis=0)).T)).sum(
        axis=1
    )
    fillers = common & (agreement < _FORETOLD)
    return words[fillers & ~fillers.all()]


def _calibrate(trials: list[list[tuple[Floats, Floats]]], strangers: float, gate: Gate) -> Floats:
    """Logistic regression of the truth on the clues, drawn towards the usual weights."""

    def tables() -> Iterator[tuple[Floats, Floats, Floats]]:
        familiar = sum(len(raw) for raw, _ in trials[0])
        for found, share in zip(trials, (1 - strangers, strangers), strict=True):
            if found:
                raw, truth = map(np.vstack, zip(*found, strict=True))
                words = gated.best_words(raw, gate.commonness)
                clues = np.column_stack([c.ravel() for c in gated.clues(raw, gate, words)])
                weights = np.full(len(clues), share * familiar / len(raw))
                yield clues, np.take_along_axis(truth, words, axis=1).ravel(), weights

    clues, truth, weights = map(np.concatenate, zip(*tables(), strict=True))
    stiffness = np.array([0.05, 1, 0.05, 10, 0.05])

    def loss(values: Floats) -> tuple[float, Floats]:
        logits, drift = clues @ values, values - _USUAL_CALIBRATION
        cost = weights @ (np.logaddexp(0, logits) - truth * logits) + stiffness @ drift**2 / 2
        return cost, (weights * (gated.chances(logits) - truth)) @ clues + stiffness * drift

    bounds = [(0.5, None), (0.1, None), (0, None), (None, None), (None, None)]
    return minimize(loss, _USUAL_CALIBRATION, jac=True, bounds=bounds).x
