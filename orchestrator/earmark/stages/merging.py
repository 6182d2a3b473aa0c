"""What an archive will hold: a plan's listing, laid over what it held, with corrections."""

from dataclasses import replace

from earmark.jobs.driver import Driver
from earmark.jobs.plan import Plan
from earmark.jobs.record import load_jobs
from earmark.stages.listing import list_sources
from earmark.stages.reading import scan
from earmark_core.storage.corrections import load_corrections, save_correction
from earmark_core.storage.entries import Entry
from earmark_core.storage.published import Model, Source
from earmark_core.storage.sources import is_under

# So many files gone at once look like a drive that is away, and stay until the user confirms it.
SUDDEN_SHARE, SUDDEN_COUNT, FEW = 0.3, 1000, 2


def merge(
    driver: Driver, plan: Plan, parent: Model | None
) -> tuple[list[Source], list[Entry], list[Entry]]:
    """The sources, the entries with their tracks, and the parent's entries, all by path."""
    version = parent.manifest.version if parent else None
    overtaken = _overtaken(driver, plan) if version != plan.model else set()
    named = {source.path: source for source in plan.sources if source.path not in overtaken}
    sources = {s.path: s for s in (parent.manifest.sources if parent else ())}
    sources = {path: s for path, s in sources.items() if not _is_in(path, plan.removed)} | named
    if parent and not parent.is_intact():
        driver.job.notes.append("The last model was damaged, so all its sources were listed again.")
        others = [source for path, source in sources.items() if path not in named]
        before, held = [], list(list_sources(others).entries.values())
    else:
        before = held = sorted(parent.catalogue.entries(), key=_path) if parent else []

    retried = set(plan.retried)
    scanned = scan(
        driver, (e for e in plan.entries if e.source not in overtaken or _path(e) in retried)
    )
    fresh = {_path(entry): entry for entry in scanned}
    entries = {path: entry for path, entry in fresh.items() if entry.source not in overtaken}
    missing = []
    for old in held:
        path, new = old.file.path, fresh.get(old.file.path)
        if new is None:
            if plan.whole and _is_in(path, named):
                missing.append(old)
            elif not _is_in(path, plan.removed):
                entries[path] = old
        elif path not in entries or (
            # Sources can nest, and indexing one must not wipe what the other said of a file.
            old.source not in named and old.said and not new.text.from_sheet
        ):
            entries[path] = replace(new, source=old.source, text=old.text)
    if not plan.allow_removal:
        entries |= {_path(e): e for e in _suddenly_gone(driver, plan, missing, fresh, held)}
    _correct(driver, entries)
    return [sources[path] for path in sorted(sources)], sorted(entries.values(), key=_path), before


def _path(entry: Entry) -> str:
    return entry.file.path


def _is_in(path: str, folders: "list[str] | dict[str, Source]") -> bool:
    return any(is_under(path, folder) for folder in folders)


def _overtaken(driver: Driver, plan: Plan) -> set[str]:
    """The sources that a later job has indexed. This job's older listing must not undo that."""
    later = load_jobs(driver.store, driver.job.archive, after=driver.job.id)
    done = {path for j in later if (j.kind, j.state) == ("index", "done") for path in j.sources}
    overtaken = done.intersection(source.path for source in plan.sources)
    driver.job.notes += [f"A later job has indexed {path}." for path in sorted(overtaken)]
    return overtaken


def is_sudden(gone: int, of: int) -> bool:
    return gone > FEW and (gone > SUDDEN_SHARE * of or gone >= SUDDEN_COUNT)


def _suddenly_gone(
    driver: Driver, plan: Plan, missing: list[Entry], fresh: dict[str, Entry], held: list[Entry]
) -> list[Entry]:
    if not missing:
        return []
    present = {entry.track for entry in fresh.values()}
    gone = [entry for entry in missing if entry.track and entry.track not in present]
    closed = [path for path, entry in fresh.items() if entry.file.error] + plan.hollow
    kept = []
    for source in plan.sources:
        own = [entry for entry in gone if is_under(_path(entry), source.path)]
        if not is_sudden(len(own), sum(is_under(_path(entry), source.path) for entry in held)):
            own = [entry for entry in own if _is_in(_path(entry), closed)]
        if own:
            driver.job.notes.append(
                f"{len(own):,} files under {source.path} are missing, such as {_path(own[0])}. "
                "They stay in the archive, in case a drive is away. If they are gone for good, "
                "index again with --allow-removal."
            )
        kept += own
    return kept


def _correct(driver: Driver, entries: dict[str, Entry]) -> None:
    store, archive = driver.store, driver.job.archive
    corrections = load_corrections(store, archive)
    astray = {c.track: c for c in corrections.values() if c.path not in entries and c.track}
    for path, entry in entries.items():
        found = corrections.get(path) or astray.pop(entry.track or "", None)
        if found and entry.track and (found.path, found.track) != (path, entry.track):
            save_correction(store, archive, replace(found, path=path, track=entry.track))
            if found.path != path:
                save_correction(store, archive, replace(found, words=""))
        if found or entry.correction:
            entries[path] = replace(entry, correction=found.words if found else "")
