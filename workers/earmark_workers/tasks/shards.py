"""The task that writes a shard."""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, Integers, dequantize, edges_of, quantize, split_at
from earmark_core.classifier.projection import N_COMPONENTS, Projection
from earmark_core.encoders import fingerprints, outlines
from earmark_core.encoders.outlines import Outlines
from earmark_core.encoders.windows import nearest_windows
from earmark_core.index.catalogue import catalogue_of
from earmark_core.index.manifest import (
    ShardFiles,
    ShardLayout,
    VectorSpace,
    WindowClusters,
)
from earmark_core.index.shard import is_described, text_length
from earmark_core.labels.entry import Entry
from earmark_core.store import Store
from earmark_core.store.objects import ObjectCache, Ref, load, save, save_array, save_bytes
from earmark_core.text.tokenizer import Tokenizer
from earmark_core.topics.model import N_TOPICS, TopicModel
from earmark_workers.tasks.base import task
from earmark_workers.tasks.packs import Track, map_windows, read_pack


@dataclass(frozen=True)
class ShardContents:
    entries: list[Entry]  # its rows
    tracks: list[Track]


@task(version=1, saves_objects=True)
def build_shard(
    store: Store, *, contents: Ref[ShardContents], space: VectorSpace | None, tokenizer: Tokenizer
) -> ShardFiles:
    loaded, objects = load(store, contents, ShardContents), ObjectCache(store)
    catalogue = save_bytes(store, catalogue_of(loaded.entries, tokenizer))

    runs = [run for track in loaded.tracks for run in track.runs]
    spans: Floats = np.empty((0, 2))
    vectors: Integers = np.empty((0, N_COMPONENTS), np.int8)
    cosines: Floats = np.empty((0, 1))
    if space and runs:
        transform = objects.record(space.projection, Projection).transform
        both = map_windows(store, runs, lambda w: np.hstack([w.spans, transform(w.features)]))
        spans, vectors = both[:, :2].copy(), quantize(both[:, 2:])
        cosines = dequantize(vectors) @ objects.array(space.cluster_centres).T
    topics: Integers = np.empty((len(spans), 0), np.int8)
    if space and space.topics:
        topics = _topics(store, loaded.tracks, spans, objects.record(space.topics, TopicModel))
    nearest = cosines.argmax(axis=1).astype(np.int8)
    openings, whole = _marks(store, loaded.tracks)
    return ShardFiles(
        catalogue=catalogue,
        layout=save(store, _layout(loaded, tokenizer)),
        spans=save_array(store, spans),
        vectors=save_array(store, vectors),
        topics=save_array(store, topics),
        clusters=save(store, WindowClusters(nearest, cosines.max(axis=1).astype(np.float16))),
        fingerprints=save_array(store, openings),
        outlines=save(store, whole),
        contents=contents,
    )


def _layout(contents: ShardContents, tokenizer: Tokenizer) -> ShardLayout:
    entries, tracks = contents.entries, contents.tracks
    numbers = {track.id: number for number, track in enumerate(tracks)}
    track_of_row = [-1 if entry.error else numbers[entry.track or ""] for entry in entries]
    return ShardLayout(
        window_edges=edges_of([track.n_windows for track in tracks]),
        seconds=np.array([track.seconds for track in tracks], np.float64),
        track_of_row=np.array(track_of_row, np.int32),
        text_lengths=np.array([text_length(entry.source_labels) for entry in entries], np.int32),
        is_described=np.array([is_described(e, e.source_labels, tokenizer) for e in entries]),
    )


def _marks(store: Store, tracks: list[Track]) -> tuple[Integers, Outlines]:
    """Each track's fingerprint, and its outline."""
    openings = np.zeros((len(tracks), fingerprints.N_STEPS, fingerprints.N_BANDS), np.uint8)
    pieces: list[dict[int, Integers]] = [{} for _ in tracks]  # of each outline, by first step
    for run, number in sorted((run, n) for n, track in enumerate(tracks) for run in track.runs):
        pack = read_pack(store, run.pack)
        if run.start in pack.first_windows:
            piece = pack.first_windows.index(run.start)
            pieces[number][pack.first_steps[piece]] = pack.outlines[piece]
            if run == tracks[number].runs[0]:
                openings[number] = pack.fingerprints[piece]
    return openings, Outlines.of([outlines.joined(own) for own in pieces])


def _topics(store: Store, tracks: list[Track], spans: Floats, model: TopicModel) -> Integers:
    """The topics' encoder may cut its windows elsewhere. Each of ours takes the nearest one's."""
    vectors = np.zeros((len(spans), N_TOPICS), np.int8)
    if not (runs := [run for track in tracks for run in track.frame_runs]):
        return vectors
    both = map_windows(store, runs, lambda w: np.hstack([w.spans, model.transform(w)]))
    theirs = split_at(both, edges_of([sum(r.n_windows for r in t.frame_runs) for t in tracks]))
    ours = split_at(np.arange(len(spans)), edges_of([track.n_windows for track in tracks]))
    for rows, own in zip(ours, theirs, strict=True):
        if len(own):
            vectors[rows] = quantize(own[nearest_windows(spans[rows], own[:, :2]), 2:])
    return vectors
