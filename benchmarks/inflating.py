"""Generate a large model from a small one, whose windows are repeated with noise as new tracks."""

from dataclasses import replace

import numpy as np

from earmark.pipelines.shards import MAX_ROWS, MAX_WINDOWS
from earmark_core.arrays import batches
from earmark_core.classifier.word_lists import WordLists
from earmark_core.index.catalogue import catalogue_of
from earmark_core.index.manifest import (
    ShardFiles,
    ShardLayout,
    ShardRecord,
    WindowClusters,
    write_manifest,
)
from earmark_core.index.model import current_model
from earmark_core.index.shard import text_length
from earmark_core.index.versions import make_current, read_pointer
from earmark_core.labels.entry import Entry, Metadata
from earmark_core.store.ids import new_id
from earmark_core.store.objects import save, save_array, save_bytes
from earmark_core.store.sources import SourceFile

DESCRIBED_EVERY = 6  # rounds of copies; the others have no text but their names
rng = np.random.default_rng(0)


def inflate(store, n_tracks):
    """Publish a version with so many tracks. A new track has one window, and its number as its id.

    The current model must have one shard, and the `default` recipe.
    """
    model = current_model(store, "main")
    [original] = model.shards
    copier = ShardCopier(store, original, model.tokenizer)
    numbers = np.arange(model.manifest.counts["tracks"], n_tracks)
    shards = [
        copier.shard(numbers[own]) for own in batches(len(numbers), min(MAX_ROWS, MAX_WINDOWS))
    ]
    manifest = replace(
        model.manifest,
        version=new_id(),
        parent=model.manifest.version,
        counts=model.manifest.counts | {"tracks": n_tracks},
        shards=[original.record, *shards],
    )
    write_manifest(store, "main", manifest)
    make_current(store, "main", manifest.version, after=read_pointer(store, "main"), fence=new_id())


class ShardCopier:
    """Track n is a copy of the original shard's window n % n_windows."""

    def __init__(self, store, original, tokenizer):
        self.store, self.original, self.tokenizer = store, original, tokenizer
        self.n_windows, layout = original.record.n_windows, original.layout
        self.owners = np.repeat(np.arange(len(layout.seconds)), np.diff(layout.window_edges))
        self.row_of_track = {track: row for row, track in enumerate(layout.track_of_row.tolist())}

    def shard(self, numbers):
        store, original = self.store, self.original
        rounds, windows = np.divmod(numbers, self.n_windows)
        is_described = rounds % DESCRIBED_EVERY == 0
        seconds = np.diff(original.spans[windows])[:, 0]
        entries = list(map(self._entry, numbers.tolist(), seconds.tolist(), is_described))
        layout = ShardLayout(
            window_edges=np.arange(len(numbers) + 1),
            seconds=seconds,
            track_of_row=np.arange(len(numbers), dtype=np.int32),
            text_lengths=np.array([text_length(e.source_labels) for e in entries], np.int32),
            is_described=np.array([bool(entry.source_labels) for entry in entries]),
        )
        clusters = WindowClusters(
            original.clusters.clusters[windows], original.clusters.cosines[windows]
        )
        # Only `duplicates` reads fingerprints. Blank ones are one object, which the shards share.
        fingerprints = np.zeros((len(numbers), *original.fingerprints.shape[1:]), np.uint8)
        files = ShardFiles(
            catalogue=self._save_catalogue(entries),
            layout=save(store, layout),
            spans=save_array(store, np.column_stack([np.zeros_like(seconds), seconds])),
            vectors=save_array(store, _with_noise(original.vectors[windows])),
            topics=save_array(store, original.topics[windows]),
            clusters=save(store, clusters),
            fingerprints=save_array(store, fingerprints),
            outlines=original.record.files.outlines,  # No query here reads these two.
            contents=original.record.files.contents,
        )
        score_cache = tuple(save_array(store, array) for array in self._word_lists(windows))
        return ShardRecord(files, n_windows=len(numbers), score_cache=score_cache)

    def _entry(self, number, seconds, is_described):
        row = self.row_of_track[self.owners[number % self.n_windows]]
        return Entry(
            file=SourceFile(f"/~/{number:07}.wav"),
            source="/~",
            metadata=self.original.live_entries[row].metadata if is_described else Metadata(),
            track=str(number),
            seconds=seconds,
            file_ids=(str(number),),
        )

    def _save_catalogue(self, entries):
        return save_bytes(self.store, catalogue_of(entries, self.tokenizer))

    def _word_lists(self, windows):
        """The original's, with noise. Every window lists the same number of words."""
        lists = WordLists(*self.original.score_cache)
        n_words = len(lists.edges) - 1
        postings = np.argsort(lists.windows, kind="stable").reshape(self.n_windows, -1)[windows]
        words = np.repeat(np.arange(n_words, dtype=np.int16), np.diff(lists.edges))[postings]
        logits = lists.logits[postings] + 0.1 * rng.standard_normal(postings.shape, np.float32)
        semantic_vectors = _with_noise(lists.semantic_vectors[windows])
        return WordLists.invert(words, logits, semantic_vectors, n_words)


def _with_noise(vectors):
    noise = rng.integers(-4, 5, vectors.shape, np.int16)
    return (vectors + noise).clip(-127, 127).astype(np.int8)
