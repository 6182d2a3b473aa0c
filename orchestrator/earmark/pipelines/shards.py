"""Bring a model's shards up to date, writing only what has changed.

All the rows of a track are in one shard. When any of them changes, they get tombstones there, and
the track goes into a new shard with the archive's new tracks.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from earmark.jobs.driver import Driver
from earmark.pipelines.ingest.reading import Corpus
from earmark_core.arrays import edges_of
from earmark_core.index.manifest import ShardRecord, VectorSpace
from earmark_core.index.shard import Shard
from earmark_core.labels.entry import Entry
from earmark_core.store.objects import save
from earmark_core.text.tokenizer import Tokenizer
from earmark_workers.tasks.packs import Track
from earmark_workers.tasks.shards import ShardContents, build_shard

MAX_ROWS, MAX_WINDOWS = 32_768, 65_536  # of a shard, unless one track has more
MAX_SMALL_SHARDS = 8  # beyond it they are merged
_SMALL = 1 / 8  # of a full shard
_MIN_WASTE = 1024  # rows with tombstones. A shard with more, and fewer live ones, is written anew.


@dataclass(frozen=True)
class PlacedShard:
    record: ShardRecord
    tracks: list[tuple[int, Track]]  # the live ones, each after the number of its first window


def update_shards(
    driver: Driver,
    corpus: Corpus,
    space: VectorSpace | None,
    tokenizer: Tokenizer,
    old_shards: Sequence[Shard],
) -> list[PlacedShard]:
    """`old_shards` must have been made under the same space and tokenizer."""
    groups = _by_track(enumerate(corpus.entries))
    unplaced = {key: list(rows.values()) for key, rows in groups.items()}
    survivors = {shard: _unchanged_rows(shard, unplaced) for shard in old_shards}
    placed = []
    for shard in _worth_keeping(survivors):
        live = {row for rows in survivors[shard].values() for row in rows}
        tombstones = tuple(row for row in range(len(shard.live_rows)) if row not in live)
        tracks = []
        for key, rows in survivors[shard].items():
            del unplaced[key]
            if key in corpus.tracks:
                first = shard.windows_of(shard.layout.track_of_row[min(rows)]).start
                tracks.append((int(first), corpus.tracks[key]))
        placed.append(PlacedShard(replace(shard.record, tombstones=tombstones), tracks))

    contents = list(_fill_shards(unplaced, corpus))
    tasks = [
        build_shard(contents=save(driver.store, own), space=space, tokenizer=tokenizer)
        for own in contents
    ]
    for own, files in zip(contents, driver.results("shards", tasks) if tasks else (), strict=True):
        *firsts, n_windows = edges_of([track.n_windows for track in own.tracks]).tolist()
        tracks = list(zip(firsts, own.tracks, strict=True))
        placed.append(PlacedShard(ShardRecord(files, n_windows), tracks))
    return placed


def _by_track(rows: Iterable[tuple[int, Entry]]) -> dict[str, dict[int, Entry]]:
    """A file that failed is a group of its own, under its path."""
    groups: defaultdict[str, dict[int, Entry]] = defaultdict(dict)
    for row, entry in rows:
        groups[entry.path if entry.error else entry.track or ""][row] = entry
    return groups


def _unchanged_rows(shard: Shard, wanted: dict[str, list[Entry]]) -> dict[str, dict[int, Entry]]:
    groups = _by_track(sorted(shard.live_entries.items()))
    return {key: rows for key, rows in groups.items() if list(rows.values()) == wanted.get(key)}


def _worth_keeping(survivors: dict[Shard, dict[str, dict[int, Entry]]]) -> list[Shard]:
    kept = []
    for shard, groups in survivors.items():
        n_live = sum(map(len, groups.values()))
        if n_live and len(shard.live_rows) - n_live <= max(n_live, _MIN_WASTE):
            kept.append(shard)
    small = [
        shard
        for shard in kept
        if len(shard.live_rows) < _SMALL * MAX_ROWS
        and shard.record.n_windows < _SMALL * MAX_WINDOWS
    ]
    return [shard for shard in kept if shard not in small or len(small) <= MAX_SMALL_SHARDS]


def _fill_shards(groups: dict[str, list[Entry]], corpus: Corpus) -> Iterator[ShardContents]:
    """In order of track id, which is the order that a job packs its tracks in."""
    contents, n_windows = ShardContents([], []), 0
    for key in sorted(groups):
        tracks = [corpus.tracks[key]] if key in corpus.tracks else []
        more = sum(track.n_windows for track in tracks)
        if len(contents.entries) >= MAX_ROWS or (n_windows and n_windows + more > MAX_WINDOWS):
            yield contents
            contents, n_windows = ShardContents([], []), 0
        contents.entries.extend(groups[key])
        contents.tracks.extend(tracks)
        n_windows += more
    if contents.entries:
        yield contents
