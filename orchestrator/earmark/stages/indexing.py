"""The index job: add sources to an archive, or bring them up to date, and publish a model."""

from collections.abc import Sequence
from dataclasses import replace

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver, Progress
from earmark.jobs.leases import Lease
from earmark.jobs.life import driving, taking_turn
from earmark.jobs.record import Job, new_id
from earmark.stages.learning import can_learn, check_size, learn
from earmark.stages.listing import Listing, list_sources
from earmark.stages.publishing import Contents, publish
from earmark.stages.reading import read_tracks
from earmark.stages.scoring import place_tracks
from earmark_core.errors import EarmarkError
from earmark_core.recipes import recipe_named
from earmark_core.storage.catalogue import Entry
from earmark_core.storage.published import Model, Source, current_model
from earmark_core.storage.sources import is_under


def index(
    backend: Backend,
    archive: str,
    sources: Sequence[Source],
    recipe: str | None,
    progress: Progress | None,
) -> Job:
    if recipe:
        recipe_named(recipe)
    known = _sources_of(current_model(backend.store, archive))
    sources = [_with_remembered(source, known.get(source.path)) for source in sources]
    listing = list_sources(sources)
    check_size(sum(bool(entry.text.description) for entry in listing.entries.values()))
    job = Job(new_id(), "index", archive, [source.path for source in sources], notes=listing.notes)
    with driving(backend, job, progress) as driver, taking_turn(backend, driver) as lease:
        _index(driver, sources, listing, recipe, lease)
    return job


def _sources_of(model: Model | None) -> dict[str, Source]:
    return {source.path: source for source in model.manifest.sources} if model else {}


def _with_remembered(source: Source, known: Source | None) -> Source:
    """What is not given is as last time. Another sheet starts afresh."""
    if known is None or source.sheet not in (None, known.sheet):
        return source
    return Source(
        source.path,
        known.sheet,
        source.file_column or known.file_column,
        source.description_columns or known.description_columns,
        source.describe_from or (() if source.sheet else known.describe_from),
    )


def _index(
    driver: Driver, named: Sequence[Source], listing: Listing, recipe_name: str | None, lease: Lease
) -> None:
    job, parent = driver.job, current_model(driver.store, driver.job.archive)
    recipe = recipe_named(recipe_name or (parent.manifest.recipe.name if parent else "default"))
    sources = _sources_of(parent) | {source.path: source for source in named}
    damaged = parent is not None and not parent.is_intact()
    if damaged:
        job.notes.append("The last model was damaged, so all its sources were listed again.")
        others = [source for source in sources.values() if source not in named]
        before = list(list_sources(others).entries.values())
    else:
        before = list(parent.catalogue.entries()) if parent else []

    entries, tracks = read_tracks(driver, _merge(before, listing, named), recipe)
    for entry in entries:
        if entry.error and entry.file.path in listing.entries:
            job.add_failure(entry.file.path, entry.error)
    if job.failed_count == len(listing.entries):
        raise EarmarkError("None of the files could be read, so the archive is as it was.")

    described = [track for track in tracks if track.teaches]
    check_size(len(described))
    learnt = None
    if can_learn(described):
        lessons = learn(driver, described, recipe)
        learnt = lessons, place_tracks(driver, tracks, lessons.experts, recipe)
    else:
        job.notes.append(
            "No words were learnt: that takes at least two sounds with different descriptions. "
            "Until then, `search --by words` works, and `tag` and `search --by sound` do not."
        )
    contents = Contents(
        recipe, [sources[path] for path in sorted(sources)], entries, tracks, learnt
    )
    job.result = {
        "model": publish(driver, contents, parent, lease, force=damaged),
        "recipe": recipe.name,
        "tracks": len(tracks),
        "described": len(described),
        "silent": sum(not track.packed.windows for track in tracks),
        "words": len(learnt[0].vocabulary) if learnt else 0,
    }


def _merge(before: list[Entry], listing: Listing, named: Sequence[Source]) -> list[Entry]:
    """Other sources' entries as they were, even if their drive is away, then the listed ones."""
    paths = {source.path for source in named}
    kept, listed = [], dict(listing.entries)
    for old in before:
        new = listed.get(old.file.path)
        if new and old.source not in paths and old.text.description and not new.text.from_sheet:
            # Sources can nest, and indexing one must not wipe what the other said of a file.
            listed[old.file.path] = replace(new, source=old.source, text=old.text)
        elif not any(is_under(old.file.path, path) for path in paths):
            kept.append(old)
    return kept + list(listed.values())
