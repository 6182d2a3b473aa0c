"""Plans for index jobs: to index sources, to forget one, or to follow one that has moved."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from earmark.jobs.plan import Plan
from earmark.stages.listing import list_sources
from earmark.stages.merging import FEW
from earmark_core.errors import EarmarkError
from earmark_core.storage.entries import Entry
from earmark_core.storage.published import Model, Source
from earmark_core.storage.sources import is_remote, is_under, look_at
from earmark_core.text.columns import Named


def known_entries(model: Model | None) -> dict[str, Entry]:
    with suppress(EarmarkError):  # The driver deals with a damaged model.
        if model:
            return {entry.file.path: entry for entry in model.catalogue.entries()}
    return {}


def with_remembered(model: Model | None, sources: Sequence[Source]) -> list[Source]:
    remembered = {source.path: source for source in model.manifest.sources} if model else {}
    return [_with_remembered(source, remembered.get(source.path)) for source in sources]


def to_index(model: Model | None, sources: Sequence[Source]) -> Plan:
    """A file of the same size and time as before keeps its track, and is never opened."""
    listing, known = list_sources(sources), known_entries(model)
    entries = [
        Entry(old.file, entry.source, entry.text, old.track)
        if (old := known.get(path)) and old.track and old.file.identity == entry.file.identity
        else entry
        for path, entry in listing.entries.items()
    ]
    missing = [
        path
        for path in known.keys() - listing.entries.keys()
        if not is_remote(path) and any(is_under(path, source.path) for source in sources)
    ]
    version = model.manifest.version if model else None
    return Plan(entries, list(sources), version, notes=listing.notes, hollow=_hollow(missing))


def to_remove(model: Model, paths: list[str]) -> Plan:
    held = [*known_entries(model), *(source.path for source in model.manifest.sources)]
    for path in paths:
        if not any(is_under(known, path) for known in held):
            raise EarmarkError(
                f"Archive {model.archive!r} has nothing at {path}. {_sources(model)}"
            )
    return Plan([], [], model.manifest.version, removed=paths, whole=False)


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
    return Plan(entries, [*sources.values()], model.manifest.version, removed=[old], whole=False)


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
        Named(given.file or last.file, teaching.descriptions, teaching.labels),
        source.describe_from or (() if source.sheet else known.describe_from),
    )


def _hollow(missing: list[str]) -> list[str]:
    """Empty folders where there were files: what is left of a drive that is not mounted."""
    counts = Counter[Path]()
    for folder, count in Counter(map(os.path.dirname, missing)).items():
        counts[next(p for p in [Path(folder), *Path(folder).parents] if os.path.isdir(p))] += count
    hollow = []
    for path, count in counts.items():
        with suppress(OSError):
            if count > FEW and not any(path.iterdir()):
                hollow.append(str(path))
    return hollow
