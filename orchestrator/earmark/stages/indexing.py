"""The index job: bring an archive up to date with a plan, learn what must be, and publish."""

import math
from collections.abc import Callable
from dataclasses import replace

from earmark.jobs.backend import Backend
from earmark.jobs.batches import UNIT_FILES
from earmark.jobs.driver import Driver
from earmark.jobs.life import taking_turn
from earmark.jobs.plan import Plan
from earmark.stages.background import learn_background
from earmark.stages.learning import can_learn, learn
from earmark.stages.merging import merge
from earmark.stages.publishing import Contents, Turn, publish
from earmark.stages.reading import Read, read_tracks
from earmark.stages.scoring import embed_tracks, score_tracks
from earmark.stages.tracks import lessons_of
from earmark_core.errors import EarmarkError
from earmark_core.recipes import Recipe
from earmark_core.storage import published
from earmark_core.storage.entries import Entry
from earmark_core.storage.formats import digest, to_json
from earmark_core.storage.published import Fixed, Manifest, Model, Source
from earmark_core.storage.versions import new_id, read_pointer

# Each is learnt again once this share of what it learnt from is new.
REFIT_AT = {"background": 1.0, "discriminant": 0.25}


def work(backend: Backend, driver: Driver, plan: Plan) -> None:
    with taking_turn(backend, driver):
        made = _index(driver, plan, Turn(new_id(), read_pointer(driver.store, driver.job.archive)))
        driver.job.result = {"model": made.version, "recipe": made.recipe.name, **made.counts}


def _index(driver: Driver, plan: Plan, turn: Turn) -> Manifest:
    """The model that is current afterwards, which is the parent if nothing has changed."""
    driver.runner.prepare(math.ceil(sum(not e.track for e in plan.entries) / UNIT_FILES))
    version, refit = turn.pointer.version, plan.choices.refit
    parent = Model(driver.store, driver.job.archive, version) if version else None
    last, recipe = parent.manifest if parent else None, plan.choices.recipe_after(parent)
    sources, entries, before = merge(driver, plan, parent)
    own = [
        (e.file.identity, e.file.upload, e.source, e.track, e.correction, e.text) for e in entries
    ]
    inputs = digest(to_json([published.FORMAT, recipe, sources, own]))
    same = last if last and before and last.inputs == inputs and not refit else None
    if same and all(e.seconds is not None or not e.track for e in before):  # else a fault may pass
        _report(driver, before, plan)
        return same

    fixed = last.fixed if last and before and not refit and last.recipe == recipe else {}
    read = read_tracks(driver, entries, recipe, set(plan.retried), afresh=not fixed)
    _report(driver, read.entries, plan)
    _refuse_losses(driver, plan, before, read.entries)
    if same and read.entries == before:
        return same
    return publish(driver, _learn(driver, inputs, recipe, sources, read, before, fixed), turn)


def _report(driver: Driver, entries: list[Entry], plan: Plan) -> None:
    planned = {entry.file.path for entry in plan.entries}
    for entry in entries:
        if entry.file.path in planned:
            driver.note_file(entry.file.path, entry.error, entry.warning)


def _refuse_losses(driver: Driver, plan: Plan, before: list[Entry], after: list[Entry]) -> None:
    planned = {entry.file.path for entry in plan.entries}
    good = {entry.file.path for entry in before if not entry.error} - planned
    lost = [entry for entry in after if entry.error and entry.file.path in good]
    if lost and not plan.choices.allow_removal:
        raise EarmarkError(
            f"These settings need {len(lost):,} files of other sources to be read again, and "
            f"{lost[0].file.path} fails: {lost[0].error}. The archive is as it was. Connect their "
            "drive, or add --allow-removal."
        )
    if plan.sources and planned and driver.job.failed_count == len(planned):
        raise EarmarkError("None of the files could be read, so the archive is as it was.")


def _learn(
    driver: Driver,
    inputs: str,
    recipe: Recipe,
    sources: list[Source],
    read: Read,
    before: list[Entry],
    fixed: dict[str, Fixed],
) -> Contents:
    tracks, lessons = read.tracks, lessons_of(read.tracks + read.stretches, recipe.tongue)
    taught = {lesson.track.id for lesson in lessons if lesson.track.id == lesson.track.whole}
    contents = Contents(inputs, recipe, sources, read.entries, tracks, taught)
    audible = sum(bool(track.runs) for track in tracks)

    def kept(name: str, about: Callable[[Entry], object]) -> Fixed | None:
        """As the parent has it, unless too many entries have changed in this respect."""
        if name not in fixed or not driver.store.exists(fixed[name].key):
            return None
        new = set(map(about, read.entries)) - set(map(about, before)) - {None}
        found = replace(fixed[name], changed=fixed[name].changed + len(new))
        return found if found.changed <= REFIT_AT[name] * found.tracks else None

    if audible:
        background = kept("background", lambda entry: None if entry.error else entry.track)
        background = background or Fixed(learn_background(driver, tracks, recipe), audible)
        contents.fixed["background"] = background
        contents.embedded = embed_tracks(driver, tracks, background.key, recipe)
        if can_learn(lessons):
            old = kept(
                "discriminant", lambda e: (e.track, e.said) if e.said and not e.error else None
            )
            learnt = learn(driver, lessons, background.key, recipe, old.key if old else "")
            contents.fixed["discriminant"] = old or Fixed(learnt.discriminant, len(lessons))
            scored = score_tracks(
                driver, tracks, background.key, learnt.experts, recipe, learnt.paired
            )
            contents.learnt = learnt, scored
    if not contents.learnt:
        driver.job.notes.append(
            "No words were learnt: that takes at least two sounds with different descriptions. "
            "`similar` and `search --by words` work, and `tag` and `search --by sound` do not."
        )
    contents.counts = {
        "tracks": len(tracks),
        "described": len({lesson.track.whole for lesson in lessons}),
        "silent": len(tracks) - audible,
        "words": len(contents.learnt[0].vocabulary) if contents.learnt else 0,
    }
    return contents
