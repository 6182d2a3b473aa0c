"""The index job: add sources to an archive, or bring them up to date, and publish a model."""

from collections.abc import Sequence
from dataclasses import replace

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.life import taking_turn
from earmark.jobs.plan import Plan
from earmark.jobs.record import load_jobs
from earmark.stages.learning import can_learn, check_size, learn
from earmark.stages.listing import list_sources
from earmark.stages.publishing import Contents, Turn, publish
from earmark.stages.reading import read_tracks
from earmark.stages.scoring import place_tracks
from earmark_core.errors import EarmarkError
from earmark_core.recipes import recipe_named
from earmark_core.storage.catalogue import Entry
from earmark_core.storage.published import Model, Source, current_model
from earmark_core.storage.sources import is_under
from earmark_core.storage.store import Store
from earmark_core.storage.versions import new_id, read_pointer


def plan(store: Store, archive: str, sources: Sequence[Source], recipe: str | None) -> Plan:
    if recipe:
        recipe_named(recipe)
    model = current_model(store, archive)
    known = _sources_of(model)
    sources = [_with_remembered(source, known.get(source.path)) for source in sources]
    listing = list_sources(sources)
    entries = list(listing.entries.values())
    check_size(sum(bool(entry.text.description) for entry in entries))
    return Plan(
        entries, sources, model.manifest.version if model else None, recipe, notes=listing.notes
    )


def work(backend: Backend, driver: Driver, plan: Plan) -> None:
    with taking_turn(backend, driver):
        _index(driver, plan, Turn(new_id(), read_pointer(driver.store, driver.job.archive)))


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


def _index(driver: Driver, plan: Plan, turn: Turn) -> None:
    job, version = driver.job, turn.pointer.version
    parent = Model(driver.store, job.archive, version) if version else None
    recipe = recipe_named(plan.recipe or (parent.manifest.recipe.name if parent else "default"))
    overtaken = _overtaken(driver, plan) if version != plan.model else set()
    named = [source for source in plan.sources if source.path not in overtaken]
    sources = _sources_of(parent) | {source.path: source for source in named}
    damaged = parent is not None and not parent.is_intact()
    if damaged:
        job.notes.append("The last model was damaged, so all its sources were listed again.")
        others = [source for source in sources.values() if source not in named]
        before = list(list_sources(others).entries.values())
    else:
        before = list(parent.catalogue.entries()) if parent else []

    listed = {e.file.path: e for e in plan.entries if e.source not in overtaken}
    again = set(plan.retried)
    retried = {e.file.path: e for e in plan.entries if e.file.path in again}
    before = [
        replace(retried[old.file.path], source=old.source, text=old.text)
        if old.error and old.file.path in retried
        else old
        for old in before
    ]
    entries, tracks = read_tracks(driver, _merge(before, listed, named), recipe, retried)
    planned = {entry.file.path for entry in plan.entries}
    for entry in entries:
        if entry.error and entry.file.path in planned:
            driver.fail_file(entry.file.path, entry.error)
    if job.failed_count == len(planned):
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
    counts = {
        "tracks": len(tracks),
        "described": len(described),
        "silent": sum(not track.packed.windows for track in tracks),
        "words": len(learnt[0].vocabulary) if learnt else 0,
    }
    version = publish(driver, contents, counts, parent, turn, force=damaged)
    job.result = {"model": version, "recipe": recipe.name, **counts}


def _overtaken(driver: Driver, plan: Plan) -> set[str]:
    """The sources that a later job has indexed. This job's older listing must not undo that."""
    later = load_jobs(driver.store, driver.job.archive, after=driver.job.id)
    done = {path for j in later if (j.kind, j.state) == ("index", "done") for path in j.sources}
    overtaken = done.intersection(source.path for source in plan.sources)
    driver.job.notes += [f"A later job has indexed {path}." for path in sorted(overtaken)]
    return overtaken


def _merge(before: list[Entry], listed: dict[str, Entry], named: Sequence[Source]) -> list[Entry]:
    """Other sources' entries as they were, even if their drive is away, then the listed ones."""
    paths = {source.path for source in named}
    kept, listed = [], dict(listed)
    for old in before:
        new = listed.get(old.file.path)
        if new and old.source not in paths and old.text.description and not new.text.from_sheet:
            # Sources can nest, and indexing one must not wipe what the other said of a file.
            listed[old.file.path] = replace(new, source=old.source, text=old.text)
        elif not any(is_under(old.file.path, path) for path in paths):
            kept.append(old)
    return kept + list(listed.values())
