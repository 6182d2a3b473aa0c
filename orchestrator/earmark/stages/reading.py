"""The scan and features stages: from files to tracks, reading only what was never read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from earmark.jobs.driver import Driver
from earmark_core.recipes import Recipe
from earmark_core.storage.catalogue import Entry
from earmark_core.storage.formats import read_json
from earmark_core.storage.sources import is_remote
from earmark_core.text.sheet import join_texts
from earmark_core.text.words import content_words
from earmark_workers import files
from earmark_workers.files import Files, Outcome
from earmark_workers.packs import Packed
from earmark_workers.units import Unit


@dataclass(frozen=True)
class Track:
    id: str
    packed: Packed
    paths: list[str]
    description: str
    category: str
    collection: str

    @property
    def teaches(self) -> bool:
        return self.packed.windows > 0 and bool(content_words(self.description))

    @property
    def text(self) -> str:
        return f"{self.description} {self.collection}"


def read_tracks(
    driver: Driver, entries: Iterable[Entry], recipe: Recipe, retried: Collection[str] = ()
) -> tuple[list[Entry], list[Track]]:
    """The entries with their tracks or errors filled in, and the usable tracks in order of id."""
    entries = _scan(driver, list(entries))
    name_of = {e.track: f"{recipe.front_end}:{e.track}" for e in entries if e.track}
    again = {name_of[e.track] for e in entries if e.track and e.file.path in retried}
    found = _remembered(
        driver,
        "features",
        dict(sorted({name_of[e.track]: e.file for e in entries if e.track}.items())),
        files.features.folder,
        lambda batch: files.features(files=batch, job=driver.token, front_end=recipe.front_end),
        again,
    )
    copies = defaultdict(list)
    for n, entry in enumerate(entries):
        if entry.track:
            outcome = found[name_of[entry.track]]
            seconds = None if outcome.error else Packed(*outcome.value).seconds
            entries[n] = replace(entry, seconds=seconds, error=outcome.error)
            if not outcome.error:
                copies[entry.track].append(entry)
    tracks = [
        _track(track, Packed(*found[name_of[track]].value), sorted(paths, key=_path))
        for track, paths in sorted(copies.items())
    ]
    return sorted(entries, key=_path), tracks


def upload(driver: Driver, entries: list[Entry]) -> list[Entry]:
    """Copy local files into the store, each track once. The driver's units must run here."""
    local = _scan(driver, [entry for entry in entries if not is_remote(entry.file.path)])
    found = _remembered(
        driver,
        "upload",
        {
            f"upload:{e.track}": replace(e.file, upload=None)
            for e in sorted(local, key=_id)
            if e.track
        },
        files.upload.folder,
        lambda batch: files.upload(files=batch, job=driver.token),
    )
    sent = {entry.file.path: entry for entry in local}
    for path, entry in sent.items():
        if (outcome := found.get(f"upload:{entry.track}")) and outcome.error:
            sent[path] = replace(entry, track=None, error=outcome.error)
        elif outcome:
            key, offset = outcome.value
            sent[path] = replace(entry, file=replace(entry.file, upload=key, offset=offset))
    return [sent.get(entry.file.path, entry) for entry in entries]


def _id(entry: Entry) -> str:
    return entry.track or ""


def _path(entry: Entry) -> str:
    return entry.file.path


def _track(track: str, packed: Packed, copies: list[Entry]) -> Track:
    return Track(
        track,
        packed,
        [entry.file.path for entry in copies],
        join_texts(entry.text.description for entry in copies),
        next((entry.text.category for entry in copies if entry.text.category), ""),
        join_texts(entry.text.collection for entry in copies),
    )


def _scan(driver: Driver, entries: list[Entry]) -> list[Entry]:
    """Hash the entries that are new to this run: those with neither a track nor an error."""
    new = {e.file.identity: e.file for e in entries if not (e.track or e.error)}
    found = _remembered(
        driver,
        "scan",
        new,
        files.fingerprint.folder,
        lambda batch: files.fingerprint(files=batch, job=driver.token),
    )
    return [
        replace(entry, track=outcome.value, error=outcome.error)
        if (outcome := found.get(entry.file.identity))
        else entry
        for entry in entries
    ]


def _remembered(
    driver: Driver,
    stage: str,
    wanted: Files,
    folder: str,
    make: Callable[[Files], Unit],
    again: Collection[str] = (),
) -> dict[str, Outcome]:
    """Each file's outcome: from any earlier unit of this kind if it can be, else from a new one.

    An earlier failure is not accepted for the names in `again`.
    """
    if not wanted:
        return {}
    found = {
        outcome.name: outcome
        for key in driver.store.keys(folder)
        for outcome in read_json(driver.store, key, list[Outcome])
        if outcome.lasting and outcome.name in wanted
        if not (outcome.error and outcome.name in again)
    }
    missing = {name: file for name, file in wanted.items() if name not in found}
    fresh = driver.run_on_files(stage, missing, make, reused=len(found))
    return found | {outcome.name: outcome for outcome in fresh}
