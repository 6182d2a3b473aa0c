"""The embed and score stages: all tracks, described or not, under what was learnt."""

import io
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from earmark.jobs.driver import Driver
from earmark.stages.tracks import Track
from earmark_core.arrays import Integers, edges_of
from earmark_core.models import word_index
from earmark_core.models.word_index import New, Scored
from earmark_core.models.word_models import WordModels
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import from_npz, read_each, read_npz
from earmark_core.storage.store import Store
from earmark_workers import scoring
from earmark_workers.packs import Packed
from earmark_workers.scoring import Embedded
from earmark_workers.units import Unit

T = TypeVar("T")

_HELD_WINDOWS = 500_000

Places = list[tuple[int, int]]  # each run's first window among all the tracks', and its length


@dataclass(frozen=True)
class Outputs(Generic[T]):
    """What units made of some tracks' windows, still in the store."""

    store: Store
    kind: type[T]
    runs: dict[str, Places]  # by key
    edges: Integers  # track i has windows edges[i]:edges[i + 1]
    held: list[tuple[Integers, T]] | None = None

    def __iter__(self) -> Iterator[tuple[Integers, T]]:
        """Each unit's output, with the numbers of its windows."""
        return iter(self.held) if self.held else self._read()

    def in_memory(self) -> "Outputs[T]":
        """For reading more than once, if that is affordable."""
        return replace(self, held=list(self)) if self.edges[-1] <= _HELD_WINDOWS else self

    def _read(self) -> Iterator[tuple[Integers, T]]:
        for data, runs in zip(read_each(self.store, [*self.runs]), self.runs.values(), strict=True):
            starts, lengths = np.array(runs).T
            windows = np.repeat(starts - edges_of(lengths)[:-1], lengths) + np.arange(lengths.sum())
            yield windows, from_npz(io.BytesIO(data), self.kind)


@dataclass(frozen=True)
class Paired:
    """Some shards with their row of pair blocks, which scored each of their windows."""

    shards: list[str]
    blocks: list[str]
    tracks: list[str | None]  # the id of each, if all its frames were scored


def window_edges(tracks: Sequence[Track]) -> Integers:
    return edges_of([track.windows for track in tracks])


def embed_tracks(
    driver: Driver, tracks: Sequence[Track], background: str, recipe: Recipe
) -> Outputs[Embedded]:
    def make(runs: list[Packed]) -> Unit:
        return scoring.embed(runs=runs, background=background, recipe=recipe)

    return _run(driver, "embed", tracks, _by_pack(tracks, make), Embedded)


def score_tracks(
    driver: Driver,
    tracks: Sequence[Track],
    background: str,
    experts: str,
    recipe: Recipe,
    paired: Sequence[Paired] = (),
) -> Outputs[Scored]:
    def make(runs: list[Packed]) -> Unit:
        return scoring.score(runs=runs, background=background, experts=experts, recipe=recipe)

    done = {track for row in paired for track in row.tracks if track}
    work, edges = _by_pack(tracks, make, done), window_edges(tracks).tolist()
    places = {t.id: (edges[n], t.windows) for n, t in enumerate(tracks) if t.id in done}
    for row in paired:
        if any(kept := [*map(bool, row.tracks)]):
            made = scoring.score_paired(
                shards=row.shards, blocks=row.blocks, kept=kept, experts=experts, recipe=recipe
            )
            work.append((made, [places[track] for track in row.tracks if track]))
    return _run(driver, "score", tracks, work, Scored)


def write_word_index(
    scored: Outputs[Scored], experts: str, words: int, recipe: Recipe, new: New
) -> None:
    windows = int(scored.edges[-1])
    if recipe.gated:
        centres = read_npz(scored.store, experts, np.ndarray, "gate.centres")
        new("word_centres", centres.shape, centres.dtype)[:] = centres
        word_index.write_lists(scored, windows, words, new)
    else:
        models = read_npz(scored.store, experts, WordModels, "textual.words")
        word_index.write_places(scored, windows, models, new)


def _by_pack(
    tracks: Sequence[Track], make: Callable[[list[Packed]], Unit], done: Collection[str] = ()
) -> list[tuple[Unit, Places]]:
    """One unit a pack, so that adding tracks leaves the other packs' units done."""
    packs, at = defaultdict(list), 0
    for track in tracks:
        for run in track.runs:
            if track.id not in done:
                packs[run.pack].append((run, at))
            at += run.windows
    return [
        (make([run for run, _ in own]), [(first, run.windows) for run, first in own])
        for own in packs.values()
    ]


def _run(
    driver: Driver,
    stage: str,
    tracks: Sequence[Track],
    work: list[tuple[Unit, Places]],
    kind: type[T],
) -> Outputs[T]:
    driver.run(stage, [made for made, _ in work])
    return Outputs(driver.store, kind, {made.key: own for made, own in work}, window_edges(tracks))
