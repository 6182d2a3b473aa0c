"""What an archive will hold: a plan's listing, laid over what it held."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from earmark.jobs.driver import Driver
from earmark.jobs.plan import Plan
from earmark.jobs.record import load_jobs
from earmark.pipelines.ingest.listing import list_sources
from earmark.pipelines.ingest.planning import FEW, known_entries, whole_listing
from earmark.pipelines.ingest.reading import scan
from earmark_core.errors import DamageError
from earmark_core.index.manifest import Source
from earmark_core.index.model import Model, open_model
from earmark_core.labels.entry import Entry
from earmark_core.labels.names import drop_shared_words
from earmark_core.store.sources import is_under, under_any

# So many files gone at once look like a drive that is away, and stay until the user confirms it.
SUDDEN_SHARE, SUDDEN_COUNT = 0.3, 1000


@dataclass(frozen=True)
class Merged:
    sources: list[Source]
    entries: list[Entry]  # in order of path, with their tracks
    listed: set[str]  # the paths that this job found


def merge(driver: Driver, plan: Plan, parent: Model | None, *, is_damaged: bool) -> Merged:
    # What a later job has done must not be undone by this job's older listing.
    is_stale = (parent.manifest.version if parent else None) != plan.model
    is_overtaken = under_any(_later_sources(driver) if is_stale else ())
    is_removed, is_in_scope = under_any(plan.removed), under_any(plan.scope)
    named = {source.path: source for source in plan.sources if not is_overtaken(source.path)}
    sources = {source.path: source for source in (parent.manifest.sources if parent else ())}
    sources = {path: source for path, source in sources.items() if not is_removed(path)} | named
    held = known_entries(parent)
    if is_damaged and not held:
        driver.job.notes.append("The last model was damaged, so all its sources were listed again.")
        held = list_sources([own for path, own in sources.items() if path not in named]).entries
    listing = whole_listing(plan, _planned_against(driver, plan, held) if is_stale else held)

    def is_current(entry: Entry) -> bool:
        return entry.source in named and not is_overtaken(entry.path)

    retried = set(plan.retried)
    fresh = {
        e.path: e for e in scan(driver, (e for e in listing if is_current(e) or e.path in retried))
    }
    entries = {path: entry for path, entry in fresh.items() if is_current(entry)}
    missing = []
    for path, old in held.items():
        new = fresh.get(path)
        if new and path in entries:  # It was listed again.
            # Sources can nest, and indexing one must not wipe what the other said of a file.
            if old.source not in named and old.source_labels and not new.metadata.in_sheet:
                entries[path] = replace(new, source=old.source, metadata=old.metadata)
        elif new and (old.error or plan.mends):  # It is being retried, or was sent again.
            entries[path] = replace(new, source=old.source, metadata=old.metadata)
        elif is_overtaken(path) or not (is_in_scope(path) or is_removed(path)):  # It is untouched.
            entries[path] = old
        elif is_in_scope(path):
            missing.append(old)

    present = {entry.track for entry in fresh.values()} if missing else set()
    gone = [entry for entry in missing if entry.track and entry.track not in present]
    is_wary = gone and not plan.choices.allow_removal
    kept = _suddenly_gone(driver, plan, gone, fresh, held) if is_wary else {}
    if leaving := len(gone) - len(kept):
        driver.job.notes.append(f"Files that are gone, and leave the archive: {leaving:,}.")
    return Merged(
        sources=[sources[path] for path in sorted(sources)],
        entries=with_name_texts(entries | kept),
        listed={entry.path for entry in listing},
    )


def is_sudden(gone: int, of: int) -> bool:
    return gone > FEW and (gone > SUDDEN_SHARE * of or gone >= SUDDEN_COUNT)


def _later_sources(driver: Driver) -> list[str]:
    later = load_jobs(driver.store, driver.job.archive, after=driver.job.id)
    done = (job for job in later if (job.kind, job.state) == ("index", "done"))
    return [path for job in done for path in job.sources]


def _planned_against(driver: Driver, plan: Plan, held: dict[str, Entry]) -> dict[str, Entry]:
    """The entries of the plan's own model. If `gc` has removed that, the `held` ones stand in."""
    if plan.model is None or not plan.scope:
        return {}
    with suppress(DamageError):
        return known_entries(open_model(driver.store, driver.job.archive, plan.model))
    return held


def _suddenly_gone(
    driver: Driver, plan: Plan, gone: list[Entry], fresh: dict[str, Entry], held: dict[str, Entry]
) -> dict[str, Entry]:
    unreadable = [path for path, entry in fresh.items() if entry.file.error]
    is_out_of_reach = under_any(unreadable + plan.unmounted)
    kept: dict[str, Entry] = {}
    for top in plan.scope:
        own = sorted((entry for entry in gone if is_under(entry.path, top)), key=lambda e: e.path)
        if own and not is_sudden(len(own), sum(is_under(path, top) for path in held)):
            own = [entry for entry in own if is_out_of_reach(entry.path)]
        if own:
            driver.job.notes.append(
                f"{len(own):,} files under {top} are missing, such as {own[0].path}. "
                "They stay in the archive, in case a drive is away. If they are gone for good, "
                "index again with --allow-removal."
            )
        kept |= {entry.path: entry for entry in own}
    return kept


def with_name_texts(entries: dict[str, Entry]) -> list[Entry]:
    names = {path: e.metadata.name_words for path, e in entries.items()}
    described = {path: words for path, words in names.items() if words is not None}
    texts = dict(zip(described, drop_shared_words(list(described.values())), strict=True))
    return [replace(entries[path], name_text=texts.get(path, "")) for path in sorted(entries)]
