"""The index job: bring an archive up to date with a plan, learn what must be, and publish."""

import math
from dataclasses import replace

from earmark.jobs.backend import Backend
from earmark.jobs.batches import TASK_FILES
from earmark.jobs.driver import Driver
from earmark.jobs.leases import LeaseLostError
from earmark.jobs.lifecycle import holding_archive
from earmark.jobs.plan import Plan
from earmark.pipelines.build import TRAINERS, Inputs, build_model
from earmark.pipelines.damage import forget_results_with_objects
from earmark.pipelines.examples import examples_of, training_sample, unlabelled_sample
from earmark.pipelines.file_ids import with_file_ids
from earmark.pipelines.ingest.merging import Merged, is_sudden, merge
from earmark.pipelines.ingest.planning import known_entries
from earmark.pipelines.ingest.reading import Corpus, read_tracks
from earmark.pipelines.space import fit_space
from earmark_core.errors import EarmarkError
from earmark_core.index.manifest import Manifest, write_manifest
from earmark_core.index.model import Model, current_model
from earmark_core.index.recipes import Settings
from earmark_core.index.versions import Pointer, make_current, read_pointer
from earmark_core.labels.entry import Entry
from earmark_core.labels.log import LabelLog
from earmark_core.store.codec import digest, to_json
from earmark_core.store.ids import new_id, now
from earmark_core.store.sources import under_any


def run(backend: Backend, driver: Driver, plan: Plan) -> None:
    store, archive = driver.store, driver.job.archive
    with holding_archive(backend, driver):
        version, pointer = new_id(), read_pointer(store, archive)
        manifest = _update(driver, plan, current_model(store, archive))
        if manifest.version != pointer.version:
            manifest = replace(
                manifest, version=version, parent=pointer.version, created=now(), job=driver.job.id
            )
            _publish(driver, manifest, pointer)
        names = {"model": manifest.version, "recipe": manifest.settings.recipe}
        driver.job.result = {**names, **manifest.counts}


def _update(driver: Driver, plan: Plan, parent: Model | None) -> Manifest:
    """The parent's own manifest, if nothing has changed."""
    driver.runner.prepare(math.ceil(sum(not entry.track for entry in plan.entries) / TASK_FILES))
    settings = plan.choices.settings_after(parent)
    is_damaged = parent is not None and not parent.is_intact()
    if is_damaged:
        forget_results_with_objects(driver.store)
    log = LabelLog().refreshed(driver.store, driver.job.archive)
    merged = merge(driver, plan, parent, is_damaged=is_damaged)
    before = sorted(known_entries(parent).values(), key=lambda entry: entry.path)
    base = None if is_damaged or plan.choices.refit else parent

    inputs = _inputs(settings, merged, log)
    unchanged = base.manifest if base and base.manifest.inputs == inputs else None
    # A file that was hashed but not decoded may have failed only in passing, and is tried again.
    is_read = all(entry.seconds is not None or not entry.track for entry in before)
    if unchanged and is_read and not plan.mends:
        _report_files(driver, before, merged)
        return unchanged

    def read(settings: Settings) -> Corpus:
        is_new = not (base and _can_reuse_vector_space(base, settings))
        return read_tracks(
            driver, merged.entries, settings, retried=set(plan.retried), fits_space=is_new
        )

    corpus = read(settings)
    if older := _with_older_encoder(parent, settings):
        unread = _lost(before, corpus.entries)
        if unread and not plan.choices.allow_removal:
            settings, corpus = older, read(older)
            inputs = _inputs(settings, merged, log)
        driver.job.notes.append(_encoder_note(unread if settings is older else []))
    _report_files(driver, corpus.entries, merged)
    _refuse_losses(driver, plan, merged, before, corpus.entries)
    if parent and not plan.choices.allow_removal:
        _refuse_sudden_changes(parent, merged, before, corpus.entries)
    manifest = learn(driver, corpus, settings, log, before, base)
    if unchanged and manifest.shards == unchanged.shards:
        return unchanged
    return replace(manifest, inputs=inputs, sources=merged.sources)


def learn(
    driver: Driver,
    corpus: Corpus,
    settings: Settings,
    log: LabelLog,
    before: list[Entry],
    base: Model | None,
) -> Manifest:
    """`before` are the last model's entries. `base` is that model, if its parts may be kept."""
    space, until_refit = None, -1
    if base and _can_reuse_vector_space(base, settings):
        n_new = len(corpus.tracks.keys() - {entry.track for entry in before if not entry.error})
        space, until_refit = base.manifest.space, base.manifest.tracks_until_refit - n_new
    if until_refit < 0:  # The archive has doubled since the space was learnt.
        space = fit_space(driver, corpus.entries, corpus.tracks, settings)
        until_refit = sum(bool(track.runs) for track in corpus.tracks.values())

    corpus = with_file_ids(driver, corpus, before, log, space)
    examples = examples_of(driver, corpus, log, settings.tokenizer)
    unlabelled = unlabelled_sample(corpus.tracks.values(), examples)
    inputs = Inputs(settings, space, corpus, training_sample(driver, examples), unlabelled)
    manifest = build_model(driver, inputs, base)
    if manifest.classifier is None:
        driver.job.notes.append(
            f"No words were learnt: that takes {TRAINERS[settings.recipe].requirement}. "
            "`similar` and `search --by words` work, and `tag` and `search --by sound` do not."
        )
    described = {"described": len({example.track.id for example in examples if example.present})}
    return replace(manifest, tracks_until_refit=until_refit, counts=manifest.counts | described)


def _inputs(settings: Settings, merged: Merged, log: LabelLog) -> str:
    files = [(e.file, e.source, e.track, e.metadata) for e in merged.entries]
    encoder = settings.features.encoder.id
    return digest(to_json([settings, encoder, merged.sources, files, list(log.records)]))


def _can_reuse_vector_space(model: Model, settings: Settings) -> bool:
    same_encoder = model.manifest.encoder_id == settings.features.encoder.id
    same_settings = replace(model.settings, language=settings.language) == settings
    return model.manifest.space is not None and same_encoder and same_settings


def _with_older_encoder(parent: Model | None, settings: Settings) -> Settings | None:
    """The settings as they could stay, if the recipe has had a new encoder since the `parent`."""
    if parent is None or parent.settings.recipe != settings.recipe:
        return None
    older = replace(settings, encoder=parent.settings.encoder)
    return None if older == settings else older


def _encoder_note(unread: list[Entry]) -> str:
    if unread:
        return (
            "The archive keeps its older encoder. Moving to the new one means reading every file "
            f"again, and {len(unread):,} cannot be, such as {unread[0].path}: {unread[0].error}. "
            "Index again when their drive is connected, or add --allow-removal."
        )
    return (
        "The archive has moved to a new encoder, so every file was read again. Its descriptions "
        "are as they were, and its scores will differ."
    )


def _lost(before: list[Entry], after: list[Entry]) -> list[Entry]:
    """The files that have not changed, and that could be read before but not now."""
    good = {(entry.path, entry.track) for entry in before if not entry.error}
    return [entry for entry in after if entry.error and (entry.path, entry.track) in good]


def _report_files(driver: Driver, entries: list[Entry], merged: Merged) -> None:
    """A retry lists only the failed files, but the job's other warnings still hold."""
    was_listed = under_any(driver.job.sources if driver.attempt else ())
    for entry in entries:
        if entry.path in merged.listed or (entry.warning and was_listed(entry.path)):
            driver.note_file(entry.path, entry.error, entry.warning)


def _refuse_losses(
    driver: Driver, plan: Plan, merged: Merged, before: list[Entry], after: list[Entry]
) -> None:
    lost = [entry for entry in _lost(before, after) if entry.path not in merged.listed]
    if lost and not plan.choices.allow_removal:
        raise EarmarkError(
            f"{len(lost):,} files that this job was not given must be read again, and "
            f"{lost[0].path} fails: {lost[0].error}. The archive is as it was. Connect their "
            "drive, or add --allow-removal."
        )
    if plan.sources and merged.listed and driver.job.failed_count == len(merged.listed):
        raise EarmarkError("None of the files could be read, so the archive is as it was.")


def _refuse_sudden_changes(
    parent: Model, merged: Merged, before: list[Entry], after: list[Entry]
) -> None:
    """A blanked column or a failed copy looks like this, and would replace a good model."""
    now = {entry.path: entry for entry in after}
    usable = [entry for entry in before if not entry.error and entry.path in merged.listed]
    usable = [entry for entry in usable if entry.path in now]
    # To choose other text with --describe-from is to ask for the change.
    chosen = {(source.path, source.describe_from) for source in parent.manifest.sources}
    as_before = {own.path for own in merged.sources if (own.path, own.describe_from) in chosen}
    described = [entry for entry in usable if entry.metadata.labels and entry.source in as_before]
    broken = [entry.path for entry in usable if now[entry.path].error]
    blank = [entry.path for entry in described if not now[entry.path].source_labels]
    for paths, among, fate in (
        (broken, usable, "can no longer be read"),
        (blank, described, "have lost their descriptions"),
    ):
        if is_sudden(len(paths), len(among)):
            raise EarmarkError(
                f"{len(paths):,} of {len(among):,} files {fate}, such as {paths[0]}. The archive "
                "is as it was. If that is meant, index again with --allow-removal."
            )


def _publish(driver: Driver, manifest: Manifest, pointer: Pointer) -> None:
    """Its objects are in the store. Write the manifest, and only then point to it."""
    store, archive, version = driver.store, driver.job.archive, manifest.version
    with driver.stage("publish", 1) as stage:
        write_manifest(store, archive, manifest)
        driver.report(now=True)
        if read_pointer(store, archive) != pointer:
            raise LeaseLostError
        make_current(store, archive, version, after=pointer, fence=version)
        driver.check_leases()
        if read_pointer(store, archive).version != version:
            raise LeaseLostError
        stage.done = 1
