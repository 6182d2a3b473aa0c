"""The tag job, whose results are kept in the store. A few short files are a query instead."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from earmark.jobs import batches
from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.plan import Plan
from earmark.jobs.record import JobFailedError
from earmark.pipelines.ingest.pieces import read_in_pieces
from earmark.pipelines.tag_results import Part, part_key, part_keys
from earmark_core.errors import EarmarkError
from earmark_core.index.model import Model, open_model
from earmark_core.index.options import TagOptions
from earmark_core.index.tagging import Prediction, Tagged, tag_lines
from earmark_core.index.versions import is_stored
from earmark_core.labels.entry import Entry
from earmark_core.store.codec import to_json
from earmark_core.store.records import read_each
from earmark_core.store.sources import SourceFile, list_source
from earmark_workers.tasks.base import Task
from earmark_workers.tasks.files import Files, Outcome, tag_files

FEW_FILES, FEW_BYTES = 16, 32 << 20  # a job costs more than it saves on so little
_NONE_READ = "None of the files could be read."


def list_files(sources: Sequence[str]) -> Files:
    found: dict[str, SourceFile] = {}
    for source in sources:
        try:
            found |= {file.path: file for file in list_source(source)}
        except EarmarkError as error:
            if len(sources) == 1 or type(error) is not EarmarkError:
                raise
            reason = str(error).removeprefix(source).strip()
            found[source] = SourceFile(source, error=f"it {reason}")
    return found


def are_few(files: Files) -> bool:
    return len(files) <= FEW_FILES and sum(file.size for file in files.values()) <= FEW_BYTES


def make_plan(model: Model, files: Files, options: TagOptions) -> Plan:
    model.require_classifier()
    return Plan(
        [Entry(file) for file in files.values()],
        model=model.manifest.version,
        tag_options=options,
        part_size=batches.TASK_FILES * batches.growth(len(files) / batches.TASK_FILES),
    )


def run(backend: Backend, driver: Driver, plan: Plan) -> Iterator[None]:
    """Store each part of the results as soon as all its files have theirs, and yield."""
    job, store, options, version = driver.job, driver.store, plan.tag_options, plan.model or ""
    job.result = {"model": version, "files": len(plan.entries), "part_size": plan.part_size}
    if not is_stored(store, job.archive, version):
        raise EarmarkError(f"Model {version}, which it began with, is gone. Submit a new job.")
    model = open_model(store, job.archive, version)
    parts = dict(_unfinished_parts(driver, plan))
    places, files = {}, {}
    for position, entry in enumerate(plan.entries):
        number, line = divmod(position, plan.part_size)
        if number in parts and not parts[number][line]:
            places[entry.path] = number, line
            files[entry.path] = replace(entry.file, error=entry.file.error or entry.error)

    def make_task(batch: Files) -> Task[list[Outcome[Prediction]]]:
        return tag_files(
            files=batch, job=driver.token, archive=job.archive, version=version, options=options
        )

    def predict(
        stage: str, pieces: Files, batcher: batches.Batcher
    ) -> Iterator[Outcome[Prediction]]:
        reused = len(plan.entries) - len(files) if stage == "tag" else 0
        return driver.run_on_files(stage, batcher(pieces), make_task, reused=reused)

    expansion = model.settings.time_expansion
    for result in read_in_pieces(
        files, predict, stage="tag", time_expansion=expansion, longest=options.longest
    ):
        if result.error:
            lines = [Tagged(result.name, [], error=result.error)]
        else:
            lines = tag_lines(model, result.name, result.pieces, options)
        driver.note_file(result.name, lines[0].error, lines[0].warning)
        number, line = places[result.name]
        parts[number][line] = lines
        if all(parts[number]):
            driver.check_leases()
            store.write(part_key(job.id, number), to_json(parts.pop(number)))
            yield
    if job.failed_count == len(plan.entries):
        raise EarmarkError(_NONE_READ)


@contextmanager
def unless_no_file_was_read() -> Iterator[None]:
    """Such a job has failed, but whoever reads its results gets each file's error instead."""
    try:
        yield
    except JobFailedError as error:
        if error.job.error != _NONE_READ:
            raise


def _unfinished_parts(driver: Driver, plan: Plan) -> Iterator[tuple[int, Part]]:
    """Each after its number. A file that has yet to be tagged has no lines."""
    stored, retried = set(part_keys(driver.store, driver.job.id)), set(plan.retried)
    for number, start in enumerate(range(0, len(plan.entries), plan.part_size)):
        part: Part = [[] for _ in plan.entries[start : start + plan.part_size]]
        keys = stored & {part_key(driver.job.id, number)}
        for _, done in read_each(driver.store, list(keys), Part):
            for line, lines in enumerate(done):
                if not (lines[0].error and lines[0].path in retried):
                    part[line] = lines
                    driver.note_file(lines[0].path, lines[0].error, lines[0].warning)
        if not all(part):
            yield number, part
