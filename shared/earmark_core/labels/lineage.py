"""File ids, which keep corrections and verdicts with their file as it moves or is edited.

The log names a file by an id, and each index job hands the ids on to the files that it finds. An
entry's first id is its own. Any others belong to deleted copies of it, whose words it keeps.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count, takewhile
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from earmark_core.labels.entry import Entry
from earmark_core.store.codec import digest, to_json


class Location(NamedTuple):
    path: str
    track: str | None


def file_id(location: Location, attempt: int = 0) -> str:
    return digest(to_json([location, attempt]))[:16]


def assign_file_ids(
    entries: Sequence[Entry],
    previous: Sequence[Entry],
    last_seen: Mapping[str, Location],
    is_same_recording: Callable[[str, str], bool],
) -> list[Entry]:
    """The entries, each with its ids.

    entries: the archive's new contents. One that already has an id keeps it.
    previous: its contents before.
    last_seen: where each file that the log names was last, even if it has left the archive.
    is_same_recording: whether two of the entries' tracks sound like edits of one recording.
    """
    matcher = _Matcher(entries, previous)
    matcher.match_unchanged()
    matcher.match_edited(is_same_recording)
    # For the id of each copy that was deleted earlier, the own id of the entry that took it over.
    heirs = {id: entry.file_ids[0] for entry in previous for id in entry.file_ids[1:]}
    matcher.match_moved(last_seen, heirs)
    matcher.create_ids()

    ids = {path: [id] for id, path in matcher.owners.items()}
    copies = defaultdict(list)
    for entry in entries:
        copies[entry.track].append(entry.path)
    for id, old in sorted(last_seen.items()):
        if id in matcher.owners:
            continue
        if heir := matcher.owners.get(heirs.get(id, "")):
            ids[heir].append(id)
        elif old.track and copies[old.track]:
            ids[max(copies[old.track], key=partial(_shared_ending, old.path))].append(id)
    return [replace(entry, file_ids=tuple(ids[entry.path])) for entry in entries]


class _Matcher:
    """Pairs old ids with new entries, the surest pairs first."""

    def __init__(self, entries: Sequence[Entry], previous: Sequence[Entry]) -> None:
        self.owners: dict[str, str] = {}  # the path that has each id
        self._waiting = {entry.path: entry.track for entry in entries}
        self._free = {entry.file_ids[0]: Location(entry.path, entry.track) for entry in previous}
        for entry in entries:
            if entry.file_ids and entry.file_ids[0] not in self.owners:
                self._give(entry.file_ids[0], entry.path)

    def match_unchanged(self) -> None:
        for id, old in list(self._free.items()):
            if old.path in self._waiting and self._waiting[old.path] == old.track:
                self._give(id, old.path)

    def match_edited(self, is_same_recording: Callable[[str, str], bool]) -> None:
        """New bytes at an old path are an edit, unless another file has taken the name."""
        new_tracks = set(self._waiting.values())
        old_tracks = {old.track for old in self._free.values() if old.track}
        for id, old in list(self._free.items()):
            if old.path not in self._waiting or (track := self._waiting[old.path]) in old_tracks:
                continue  # The path is gone, or a known file was moved onto it.
            # If the old bytes are now elsewhere, they were either moved or backed up.
            if not (track and old.track and old.track in new_tracks) or is_same_recording(
                old.track, track
            ):
                self._give(id, old.path)

    def match_moved(self, last_seen: Mapping[str, Location], heirs: Mapping[str, str]) -> None:
        """Among files with the same bytes, those whose paths end most alike are paired first."""
        for id, old in last_seen.items():
            is_back = self._waiting.get(old.path, "") == old.track
            if id not in self.owners and (is_back or id not in heirs):
                self._free.setdefault(id, old)
        tracks = {old.track for old in self._free.values() if old.track}
        moved = [Location(path, track) for path, track in self._waiting.items() if track in tracks]
        for depth in range(
            max((len(PurePath(new.path).parts) for new in moved), default=0), -1, -1
        ):
            candidates = defaultdict(list)
            for id, old in reversed(self._free.items()):
                candidates[old.track, _ending(old.path, depth)].append(id)
            for new in moved:
                ids = candidates[new.track, _ending(new.path, depth)]
                if ids and new.path in self._waiting:
                    self._give(ids.pop(), new.path)

    def create_ids(self) -> None:
        for path, track in list(self._waiting.items()):
            ids = (file_id(Location(path, track), attempt) for attempt in count())
            self._give(next(id for id in ids if id not in self.owners), path)

    def _give(self, id: str, path: str) -> None:
        self.owners[id] = path
        self._free.pop(id, None)
        del self._waiting[path]


def _ending(path: str, depth: int) -> tuple[str, ...]:
    return PurePath(path).parts[::-1][:depth]


def _shared_ending(path: str, other: str) -> int:
    pairs = zip(PurePath(path).parts[::-1], PurePath(other).parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
