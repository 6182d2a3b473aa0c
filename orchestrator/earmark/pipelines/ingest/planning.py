"""Plans for index jobs: to index sources, to forget one, or to follow one that has moved."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from earmark.jobs.plan import Choices, Plan, load_plan
from earmark.jobs.record import pending_jobs
from earmark.pipelines.ingest.listing import list_sources
from earmark_core.errors import DamageError, EarmarkError
from earmark_core.index.manifest import Source
from earmark_core.index.model import Model
from earmark_core.labels.entry import Entry
from earmark_core.labels.sheets.columns import ColumnChoices
from earmark_core.store import Store
from earmark_core.store.sources import is_remote, is_under, under_any

FEW = 2  # files, whose disappearance is never taken for a drive that is away


def known_entries(model: Model | None) -> dict[str, Entry]:
    with suppress(DamageError):  # The driver deals with a damaged model.
        if model:
            return {e.path: e for shard in model.shards for e in shard.live_entries.values()}
    return {}


def with_remembered(
    store: Store, archive: str, model: Model | None, sources: Sequence[Source]
) -> list[Source]:
    """With the settings of the last model, or of a job that is about to replace it.

    A part of a known source stands for that source, unless it is given settings of its own.
    """
    known = {source.path: source for source in model.manifest.sources} if model else {}
    for job in pending_jobs(store):
        if (job.archive, job.kind) == (archive, "index"):
            with suppress(FileNotFoundError, DamageError):
                known |= {source.path: source for source in load_plan(store, job.id).sources}
    found = {}
    for source in sources:
        around = [path for path in known if is_under(source.path, path)]
        if around and source == Source(source.path):
            source = known[max(around, key=len)]
        found[source.path] = _fill_in(source, known.get(source.path))
    return list(found.values())


def to_index(
    model: Model | None,
    sources: Sequence[Source],
    scope: list[str],
    choices: Choices,
    uploaded: Collection[str] | None,
) -> Plan:
    """A file that the system shows to be as it was keeps its track, and is never opened.

    `uploaded` are the tracks that are in the store, if workers cannot see this machine's files.
    """
    known, is_in_scope = known_entries(model), under_any(scope)
    in_sheets = {entry.source for entry in known.values() if entry.metadata.in_sheet}
    as_before = [source.path for source in sources if model and source in model.manifest.sources]
    listing = list_sources(sources, unnamed=set(as_before) - in_sheets)
    listed = {path: entry for path, entry in listing.entries.items() if is_in_scope(path)}
    for top in set(scope) - {source.path for source in sources}:
        if not any(is_under(path, top) for path in (*listed, *known)):
            raise EarmarkError(f"{top} holds no audio files, or does not exist.")

    changed = []
    for path, entry in listed.items():
        old = None if choices.rehash else known.get(path)
        if old and old.track and old.file.revision == entry.file.revision:
            is_uploaded = old.file.upload and old.track in (uploaded or ())
            is_in_reach = uploaded is None or is_uploaded or is_remote(path)
            file = old.file if is_in_reach else entry.file
            entry = Entry(file, entry.source, entry.metadata, old.track)
            if is_in_reach and not old.error and entry == as_listed(old):
                continue
        changed.append(entry)
    missing = sorted(filter(is_in_scope, known.keys() - listed.keys()))
    return Plan(
        changed,
        model=model.manifest.version if model else None,
        notes=listing.notes,
        sources=list(sources),
        choices=choices,
        scope=scope,
        missing=missing,
        unmounted=_unmounted([path for path in missing if not is_remote(path)]),
    )


def as_listed(entry: Entry) -> Entry:
    """Without what decoding it and learning from it added."""
    return Entry(entry.file, entry.source, entry.metadata, entry.track)


def whole_listing(plan: Plan, known: Mapping[str, Entry]) -> list[Entry]:
    """A plan's entries, and those that it found as they were in `known`: its model's."""
    is_in_scope, others = under_any(plan.scope), {*plan.missing, *(e.path for e in plan.entries)}
    unchanged = (e for path, e in known.items() if path not in others and is_in_scope(path))
    return [*plan.entries, *map(as_listed, unchanged)]


def to_remove(model: Model, paths: list[str]) -> Plan:
    held = [*known_entries(model), *(source.path for source in model.manifest.sources)]
    for path in paths:
        if not any(is_under(known, path) for known in held):
            raise EarmarkError(
                f"Archive {model.archive!r} has nothing at {path}. {listed_sources(model)}"
            )
    return Plan([], model=model.manifest.version, removed=paths)


def listed_sources(model: Model) -> str:
    return f"Its sources: {', '.join(source.path for source in model.manifest.sources[:20])}"


def _fill_in(source: Source, known: Source | None) -> Source:
    """What is not given is as last time. Another sheet starts afresh."""
    if known is None or source.sheet not in (None, known.sheet):
        return source
    given, last = source.columns, known.columns
    describing = given if given.descriptions or given.labels else last
    return Source(
        source.path,
        known.sheet,
        ColumnChoices(
            given.file or last.file,
            describing.descriptions,
            describing.labels,
            given.ignore_times or last.ignore_times,
        ),
        source.describe_from or (() if source.sheet else known.describe_from),
    )


def _unmounted(missing: list[str]) -> list[str]:
    """Dead links and empty folders where there were files: what an absent drive leaves."""
    counts = Counter[Path]()
    for folder, count in Counter(map(os.path.dirname, missing)).items():
        nearest = next(p for p in [Path(folder), *Path(folder).parents] if os.path.lexists(p))
        counts[nearest] += count
    unmounted = []
    for path, count in counts.items():
        with suppress(OSError):
            if not path.exists() or (count > FEW and not any(path.iterdir())):
                unmounted.append(str(path))
    return unmounted
