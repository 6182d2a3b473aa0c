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
from earmark_core.storage.sources import is_under, under_any
from earmark_core.text.names import telling_parts

# So many files gone at once look like a drive that is away, and stay until the user confirms it.
SUDDEN_SHARE, SUDDEN_COUNT, FEW = 0.3, 1000, 2


def merge(
    driver: Driver, plan: Plan, parent: Model | None
) -> tuple[list[Source], list[Entry], list[Entry]]:
    """The sources, the entries with their tracks, and the parent's entries, all by path."""
    version = parent.manifest.version if parent else None
    # What a later job has done must not be undone by this job's older listing.
    is_overtaken = under_any(_later_sources(driver) if version != plan.model else ())
    is_removed, is_listed = under_any(plan.removed), under_any(plan.scope)
    named = {source.path: source for source in plan.sources if not is_overtaken(source.path)}
    sources = {s.path: s for s in (parent.manifest.sources if parent else ())}
    sources = {path: s for path, s in sources.items() if not is_removed(path)} | named
    if parent and not parent.is_intact():
        driver.job.notes.append("The last model was damaged, so all its sources were listed again.")
        others = [source for path, source in sources.items() if path not in named]
        before, held = [], list(list_sources(others).entries.values())
    else:
        before = held = sorted(parent.catalogue.entries(), key=_path) if parent else []

    def is_current(entry: Entry) -> bool:
        return entry.source in named and not is_overtaken(entry.file.path)

    retried = set(plan.retried)
    scanned = scan(driver, (e for e in plan.entries if is_current(e) or _path(e) in retried))
    fresh = {_path(entry): entry for entry in scanned}
    entries = {path: entry for path, entry in fresh.items() if is_current(entry)}
    missing = []
    for old in held:
        path, new = old.file.path, fresh.get(old.file.path)
        if new is None or (path not in entries and not old.error):
            if is_listed(path) and not is_overtaken(path):
                missing.append(old)
            elif is_overtaken(path) or not is_removed(path):
                entries[path] = old
        elif path not in entries or (
            # Sources can nest, and indexing one must not wipe what the other said of a file.
            old.source not in named and old.said and not new.text.from_sheet
        ):
            entries[path] = replace(new, source=old.source, text=old.text)
    present = {entry.track for entry in fresh.values()} if missing else set()
    gone = [entry for entry in missing if entry.track and entry.track not in present]
    is_wary = gone and not plan.choices.allow_removal
    kept = _suddenly_gone(driver, plan, gone, fresh, held) if is_wary else []
    if left := len(gone) - len(kept):
        driver.job.notes.append(f"Files that are gone, and leave the archive: {left:,}.")
    entries |= {_path(entry): entry for entry in kept}
    _name(entries)
    _correct(driver, entries)
    return [sources[path] for path in sorted(sources)], sorted(entries.values(), key=_path), before


def _path(entry: Entry) -> str:
    return entry.file.path


def _later_sources(driver: Driver) -> list[str]:
    later = load_jobs(driver.store, driver.job.archive, after=driver.job.id)
    return [
        path for job in later if (job.kind, job.state) == ("index", "done") for path in job.sources
    ]


def is_sudden(gone: int, of: int) -> bool:
    return gone > FEW and (gone > SUDDEN_SHARE * of or gone >= SUDDEN_COUNT)


def _suddenly_gone(
    driver: Driver, plan: Plan, gone: list[Entry], fresh: dict[str, Entry], held: list[Entry]
) -> list[Entry]:
    is_closed = under_any([path for path, entry in fresh.items() if entry.file.error] + plan.hollow)
    kept = []
    for top in plan.scope:
        own = [entry for entry in gone if is_under(_path(entry), top)]
        if own and not is_sudden(len(own), sum(is_under(_path(entry), top) for entry in held)):
            own = [entry for entry in own if is_closed(_path(entry))]
        if own:
            driver.job.notes.append(
                f"{len(own):,} files under {top} are missing, such as {_path(own[0])}. "
                "They stay in the archive, in case a drive is away. If they are gone for good, "
                "index again with --allow-removal."
            )
        kept += own
    return list({_path(entry): entry for entry in kept}.values())


def _name(entries: dict[str, Entry]) -> None:
    own = [entry for entry in entries.values() if entry.text.name is not None]
    for entry, named in zip(own, telling_parts([e.text.name or "" for e in own]), strict=True):
        entries[_path(entry)] = replace(entry, named=named)


def _correct(driver: Driver, entries: dict[str, Entry]) -> None:
    """A correction stays with its sound if that has moved, and else with its path."""
    store, archive = driver.store, driver.job.archive
    saved = load_corrections(store, archive)
    path_of = {entry.track: path for path, entry in entries.items() if entry.track} if saved else {}
    placed = {}
    for old in sorted(saved.values(), key=lambda old: old.track in path_of):
        here = entries.get(old.path)
        path = (
            old.path if here and here.track == old.track else path_of.get(old.track or "", old.path)
        )
        track = entries[path].track if path in entries else None
        placed[path] = replace(old, path=path, track=track or old.track)
    for path, correction in placed.items():
        if saved.get(path) != correction:
            save_correction(store, archive, correction)
    for path in saved.keys() - placed.keys():
        save_correction(store, archive, replace(saved[path], words=""))
    for path, entry in entries.items():
        if path in placed or entry.correction:
            entries[path] = replace(entry, correction=placed[path].words if path in placed else "")
