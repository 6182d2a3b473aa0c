"""From format 1, which release 0.1.0 wrote. No audio is read.

Features are repacked, and each kept version is learnt again from them, under its own id. Every
step can be repeated, and nothing old is deleted until all that is new has been written.
"""

import json
import logging
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np

from earmark.jobs.driver import Driver
from earmark.jobs.leases import FileLease
from earmark.jobs.plan import save_plan
from earmark.jobs.record import Job
from earmark.migration.format_1_records import Json, entry_of, plan_of, settings_of, sources_of
from earmark.pipelines.index import learn
from earmark.pipelines.ingest.planning import known_entries
from earmark.pipelines.ingest.reading import Corpus, features_name, read_tracks
from earmark_core.encoders.extraction import AudioInfo, FeatureConfig
from earmark_core.encoders.windows import Windows
from earmark_core.index.manifest import FORMAT, manifest_key, write_manifest
from earmark_core.index.model import Model, open_model
from earmark_core.index.versions import kept_versions, read_pointer
from earmark_core.labels.entry import Entry
from earmark_core.labels.lineage import Location, file_id
from earmark_core.labels.log import LabelLog, LogRecord
from earmark_core.store import Store
from earmark_core.store.codec import to_json
from earmark_workers.local.pool import LocalPool
from earmark_workers.tasks import files
from earmark_workers.tasks.files import Encoded, Outcome
from earmark_workers.tasks.packs import Piece, write_pack

_OLD_WORK = re.compile(r"(units/[a-z_]+-\d+|experts)/[0-9a-f]{32}")
_OLD_ARCHIVE_FILE = re.compile(r"archives/[^/]+/(corrections/.*|models/[^/]+/(?!manifest\.json).*)")

log = logging.getLogger("earmark")


class _UnrecordedDriver(Driver):
    """It runs tasks as a job's driver does, but leaves no job in the user's history."""

    def report(self, *, now: bool = False) -> None:
        pass

    def check_leases(self) -> None:
        pass


def migrate(store: Store) -> None:
    log.warning(
        "Upgrading the store %s. This happens once, and is safe to interrupt.", store.address
    )
    for folder, definition in (("fingerprint", files.hash_files), ("upload", files.upload_files)):
        for key in store.keys(f"units/{folder}-1"):
            outcomes = [_outcome(old, old["value"]) for old in json.loads(store.read(key))]
            store.write(f"{definition.folder}/{_name(key)}", to_json(outcomes))
    old_packs = {pack for key in store.keys("units/features-1") for pack in _repack(store, key)}

    published = store.sizes("archives")
    with closing(LocalPool(store.address)) as pool:
        for archive in sorted({key.split("/")[1] for key in published}):
            job = Job("migration", "index", archive, [])
            driver = _UnrecordedDriver(job, store, FileLease(store.scratch / "unused"), None)
            driver.runner = pool
            _migrate_archive(driver)
    for key in store.keys("plans"):
        _migrate_plan(store, key)
    for key in store.sizes("requests"):  # Requests are hashed anew, and an empty hash fits any.
        store.write(key, b"")

    store.delete([key for key in published if _OLD_ARCHIVE_FILE.fullmatch(key)])
    work = [key for folder in ("units", "experts") for key in store.sizes(folder)]
    store.delete([key for key in work if _OLD_WORK.fullmatch(key)])
    store.delete(sorted(old_packs))


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def _outcome(old: Json, value: object) -> Outcome[object]:
    return Outcome(old["name"], value, old["error"], old["lasting"])


def _repack(store: Store, key: str) -> set[str]:
    """One old unit's pack and outcomes, as a new task's. Returns the old pack's key."""
    outcomes, target = json.loads(store.read(key)), f"{files.encode_files.folder}/{_name(key)}"
    packs = {old["value"][0] for old in outcomes if not old["error"]}
    if store.exists(target) or not all(map(store.exists, packs)):
        return packs
    pieces = {}
    for pack in packs:
        with store.open(pack) as file, np.load(file) as npz:
            arrays = dict(npz)
        for old in outcomes:
            if not old["error"] and old["value"][2] > old["value"][1]:
                pieces[old["name"]] = _piece(arrays, old)
    runs = dict(zip(pieces, write_pack(store, list(pieces.values())), strict=True))

    converted = []
    for old in outcomes:
        encoded = None
        if not old["error"]:
            read = old["value"][-1]
            info = AudioInfo(read["reached"], read["length"], read["text"], read["warning"])
            encoded = Encoded(info, runs.get(old["name"]), old["twinned"])
        encoder, expansion, rest = re.split("[/:]", old["name"], maxsplit=2)
        name = features_name(FeatureConfig(encoder, float(expansion)), rest)
        converted.append(replace(_outcome(old, encoded), name=name))
    store.write(target, to_json(converted))
    return packs


def _piece(arrays: Json, outcome: Json) -> Piece:
    _, start, stop, row, _ = outcome["value"]
    names = ("spans", "summaries", "frames", "edges")
    windows = Windows(*(arrays[f"features.{name}"] for name in names))[start:stop]
    if outcome["name"].startswith("texture/"):  # Its frames have no more use.
        no_frames = np.empty((0, 0), np.float32)
        windows = replace(windows, frames=no_frames, frame_edges=windows.frame_edges * 0)
    augmented = arrays["marks.twins"][row] if outcome["twinned"] else None
    return Piece(windows, arrays["marks.prints"][row], augmented)


def _migrate_archive(driver: Driver) -> None:
    """The current version goes first. The others take their file ids and much else from it."""
    store, archive = driver.store, driver.job.archive
    if (current := read_pointer(store, archive).version) is None:
        return
    base = None
    for version in sorted(kept_versions(store, archive), key=lambda version: version != current):
        old = json.loads(store.read(manifest_key(archive, version)))
        if old["format"] != FORMAT:
            entries = _old_entries(store, archive, old)
            if version == current:
                _migrate_corrections(store, archive, entries)
            _migrate_version(driver, old, entries, base)
        base = base or open_model(store, archive, version)


def _old_entries(store: Store, archive: str, manifest: Json) -> list[Entry]:
    """Empty if the catalogue is damaged. The version keeps its sources, to be indexed again."""
    key = f"archives/{archive}/models/{manifest['version']}/catalogue.sqlite"
    try:
        address = f"{store.local(key).as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as database:
            rows = database.execute("SELECT entry FROM entries ORDER BY rowid").fetchall()
    except (FileNotFoundError, sqlite3.DatabaseError):
        log.warning("%s/%s is damaged. Index that archive's sources again.", store.address, key)
        return []
    return [entry_of(json.loads(entry)) for (entry,) in rows]


def _migrate_corrections(store: Store, archive: str, entries: list[Entry]) -> None:
    at_path = {entry.path: entry for entry in entries}
    labels = LabelLog().refreshed(store, archive)
    logged = {record.path for record in labels.records.values()}
    for key in store.keys(f"archives/{archive}/corrections"):
        old = json.loads(store.read(key))
        if old["path"] not in logged:
            # This is the id that the entry is about to get. Without an entry, its sound adopts it.
            track = at_path[old["path"]].track if old["path"] in at_path else old["track"]
            id = file_id(Location(old["path"], track))
            record = LogRecord("correction", id, old["path"], track, words=old["words"])
            labels.append(store, archive, record)


def _migrate_version(driver: Driver, old: Json, entries: list[Entry], base: Model | None) -> None:
    store, archive, settings = driver.store, driver.job.archive, settings_of(old["recipe"])
    read = read_tracks(driver, [e for e in entries if not e.error], settings, fits_space=False)
    everything = sorted([*read.entries, *(e for e in entries if e.error)], key=lambda e: e.path)
    labels, before = LabelLog().refreshed(store, archive), list(known_entries(base).values())
    manifest = learn(driver, Corpus(everything, read.tracks), settings, labels, before, base)
    identity = {name: old[name] for name in ("version", "parent", "created", "job")}
    write_manifest(store, archive, replace(manifest, sources=sources_of(old), **identity))


def _migrate_plan(store: Store, key: str) -> None:
    old = json.loads(store.read(key))
    if "asked" not in old:
        return
    paths: list[str] = []
    if old["scope"] and old["model"] and store.exists(job := f"jobs/{_name(key)}"):
        archive = json.loads(store.read(job))["archive"]
        if store.exists(manifest_key(archive, old["model"])):
            paths = list(known_entries(open_model(store, archive, old["model"])))
    save_plan(store, _name(key), plan_of(old, paths))
