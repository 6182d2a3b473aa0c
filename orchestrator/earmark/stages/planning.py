"""Plans for index jobs: to index sources, to forget one, or to follow one that has moved."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from earmark.jobs.plan import Plan, load_plan
from earmark.jobs.record import load_job, pending_ids
from earmark.stages.listing import list_sources
from earmark.stages.merging import FEW
from earmark_core.errors import EarmarkError
from earmark_core.storage.entries import Entry
from earmark_core.storage.published import Model, Source
from earmark_core.storage.sources import is_remote, is_under, look_at, under_any
from earmark_core.storage.store import Store
from earmark_core.text.columns import Named


def known_entries(model: Model | None) -> dict[str, Entry]:
    with suppress(EarmarkError):  # The driver deals with a damaged model.
        if model:
            return {entry.file.path: entry for entry in model.catalogue.entries()}
    return {}


def with_remembered(
    store: Store, archive: str, model: Model | None, sources: Sequence[Source]
) -> list[Source]:
    """With the settings of the last model, or of a job that is about to replace it.

    A part of a known source stands for that source, unless it is given settings of its own.
    """
    known = {source.path: source for source in model.manifest.sources} if model else {}
    for job in (load_job(store, job_id) for job_id in pending_ids(store)):
        if (job.archive, job.kind, job.ended) == (archive, "index", False):
            with suppress(FileNotFoundError):
                known |= {source.path: source for source in load_plan(store, job.id).sources}
    found = {}
    for source in sources:
        around = [path for path in known if is_under(source.path, path)]
        if around and source == Source(source.path):
            source = known[max(around, key=len)]
        found[source.path] = _with_remembered(source, known.get(source.path))
    return list(found.values())


def to_index(model: Model | None, sources: Sequence[Source], scope: list[str]) -> Plan:
    """A file of the same size and time as before keeps its track, and is never opened."""
    known = known_entries(model)
    named = {entry.source for entry in known.values() if entry.text.from_sheet}
    unnamed = [
        s.path for s in sources if model and s in model.manifest.sources and s.path not in named
    ]
    listing, is_wanted = list_sources(sources, unnamed), under_any(scope)
    entries = [
        Entry(old.file, entry.source, entry.text, old.track)
        if (old := known.get(path)) and old.track and old.file.identity == entry.file.identity
        else entry
        for path, entry in listing.entries.items()
        if is_wanted(path)
    ]
    for path in set(scope) - {source.path for source in sources}:
        if not any(is_under(e.file.path, path) for e in (*entries, *known.values())):
            raise EarmarkError(f"{path} holds no audio files, or does not exist.")
    missing = [
        p for p in known.keys() - listing.entries.keys() if is_wanted(p) and not is_remote(p)
    ]
    version = model.manifest.version if model else None
    return Plan(
        entries, list(sources), version, notes=listing.notes, scope=scope, hollow=_hollow(missing)
    )


def to_remove(model: Model, paths: list[str]) -> Plan:
    held = [*known_entries(model), *(source.path for source in model.manifest.sources)]
    for path in paths:
        if not any(is_under(known, path) for known in held):
            raise EarmarkError(
                f"Archive {model.archive!r} has nothing at {path}. {_sources(model)}"
            )
    return Plan([], [], model.manifest.version, removed=paths)


def to_relocate(model: Model, old: str, new: str) -> Plan:
    """A file of the same size at the new place is taken to be the same, and is not read."""

    def moved(path: str) -> str:
        return new + path[len(old) :] if is_under(path, old) else path

    entries, found = [], 0
    for entry in known_entries(model).values():
        if is_under(entry.file.path, old):
            file = replace(entry.file, path=moved(entry.file.path))
            there, source = look_at(file.path), moved(entry.source)
            entry = replace(entry, file=file, source=source if is_under(file.path, source) else new)
            if not there.error and there.size == file.size:
                entry, found = replace(entry, file=replace(file, stamp=there.stamp)), found + 1
            elif not there.error:
                entry = replace(entry, file=there, track=None, seconds=None, error=None)
            entries.append(entry)
    if not entries:
        raise EarmarkError(f"Archive {model.archive!r} has nothing at {old}. {_sources(model)}")
    if found <= len(entries) // 2:
        raise EarmarkError(
            f"Only {found:,} of the {len(entries):,} files from {old} are at {new}, so nothing was "
            f"changed. Give the folder that holds {entries[0].file.path[len(new) + 1 :]}."
        )
    wanted = {entry.source for entry in entries}
    sources = {
        path: replace(source, path=path, sheet=source.sheet and moved(source.sheet))
        for source in model.manifest.sources
        if (path := moved(source.path)) in wanted
        or (is_under(old, source.path) and (path := new) in wanted)
    }
    return Plan(entries, [*sources.values()], model.manifest.version, removed=[old])


def _sources(model: Model) -> str:
    return f"Its sources: {', '.join(source.path for source in model.manifest.sources[:20])}"


def _with_remembered(source: Source, known: Source | None) -> Source:
    """What is not given is as last time. Another sheet starts afresh."""
    if known is None or source.sheet not in (None, known.sheet):
        return source
    given, last = source.columns, known.columns
    teaching = given if given.descriptions or given.labels else last
    return Source(
        source.path,
        known.sheet,
        Named(
            given.file or last.file,
            teaching.descriptions,
            teaching.labels,
            given.ignore_times or last.ignore_times,
        ),
        source.describe_from or (() if source.sheet else known.describe_from),
    )


def _hollow(missing: list[str]) -> list[str]:
    """Dead links and empty folders where there were files: what an absent drive leaves."""
    counts = Counter[Path]()
    for folder, count in Counter(map(os.path.dirname, missing)).items():
        counts[next(p for p in [Path(folder), *Path(folder).parents] if os.path.lexists(p))] += (
            count
        )
    hollow = []
    for path, count in counts.items():
        with suppress(OSError):
            if not path.exists() or (count > FEW and not any(path.iterdir())):
                hollow.append(str(path))
    return hollow
