"""Hand the last model's file ids on to an index job's entries."""

from contextlib import suppress
from dataclasses import replace

from earmark.jobs.driver import Driver
from earmark.pipelines.ingest.reading import Corpus
from earmark_core.arrays import normalize
from earmark_core.classifier.projection import Projection
from earmark_core.errors import DamageError
from earmark_core.index.manifest import VectorSpace
from earmark_core.labels.entry import Entry
from earmark_core.labels.lineage import Location, assign_file_ids
from earmark_core.labels.log import LabelLog
from earmark_core.store.objects import load
from earmark_core.store.records import read_with_spare, write_with_spare
from earmark_workers.tasks.packs import read_windows

_SAME_RECORDING = 0.9  # the least cosine between the mean vectors of a file and an edit of it


def with_file_ids(
    driver: Driver, corpus: Corpus, previous: list[Entry], log: LabelLog, space: VectorSpace | None
) -> Corpus:
    """It also notes where each file of the log now is, so that one which leaves can come back."""
    store, key = driver.store, f"archives/{driver.job.archive}/last-seen"
    stored: dict[str, Location] = {}
    with suppress(FileNotFoundError, DamageError):  # The log and the last model tell most of it.
        stored = read_with_spare(store, key, dict[str, Location])
    last_seen = {r.file_id: Location(r.path, r.track) for r in log.records.values()} | stored

    def note_locations(entries: list[Entry]) -> None:
        for entry in entries:
            if entry.track and entry.file_ids[0] in last_seen:
                last_seen[entry.file_ids[0]] = Location(entry.path, entry.track)

    def is_same_recording(one: str, other: str) -> bool:
        tracks = [corpus.tracks[id] for id in (one, other) if id in corpus.tracks]
        if space is None or sum(bool(track.runs) for track in tracks) < 2:
            return False
        transform = load(store, space.projection, Projection).transform
        features = (read_windows(store, track.sample(64)).features for track in tracks)
        first, second = (normalize(transform(own).mean(axis=0)) for own in features)
        return bool(first @ second >= _SAME_RECORDING)

    note_locations(previous)
    entries = assign_file_ids(corpus.entries, previous, last_seen, is_same_recording)
    note_locations(entries)
    if last_seen != stored:
        driver.check_leases()
        write_with_spare(store, key, last_seen)
    return replace(corpus, entries=entries)
