"""Put words to files: a few as a query, and more as a job whose results are kept in the store."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from earmark.jobs import batches
from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.plan import Plan
from earmark.stages.pieces import first_piece, later_pieces, piece_seconds
from earmark.stages.results import Part, part_key, part_keys
from earmark_core.errors import EarmarkError
from earmark_core.queries.tags import Asked, Heard, Tagged, lines_of
from earmark_core.storage.entries import Entry
from earmark_core.storage.formats import read_json, to_json
from earmark_core.storage.published import Model
from earmark_core.storage.sources import SourceFile, list_source
from earmark_workers import files
from earmark_workers.files import Files, Outcome
from earmark_workers.units import Unit

FEW_FILES, FEW_BYTES = 16, 32 << 20  # a job costs more than it saves on so little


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


def are_few(found: Files) -> bool:
    return len(found) <= FEW_FILES and sum(file.size for file in found.values()) <= FEW_BYTES


def plan(model: Model, found: Files, asked: Asked) -> Plan:
    model.require_experts()
    entries, part = [Entry(file, "") for file in found.values()], batches.UNIT_FILES
    part *= batches.growth(len(entries) / part)
    return Plan(entries, model=model.manifest.version, asked=asked, part=part)


def work(backend: Backend, driver: Driver, plan: Plan) -> Iterator[None]:
    """Store each part of the results as soon as all its files have theirs, and yield."""
    job, store, version = driver.job, driver.store, plan.model or ""
    job.result = {"model": version}
    if not Model.is_kept(store, job.archive, version):
        raise EarmarkError(f"Model {version}, which it began with, is gone. Submit a new job.")
    model = Model(store, job.archive, version)
    wanted = [
        replace(e.file, error=e.file.error or e.error) if e.error else e.file for e in plan.entries
    ]
    place = {file.path: divmod(n, plan.part) for n, file in enumerate(wanted)}
    parts = dict(_unfinished(driver, plan))
    left = [
        wanted[n * plan.part + k]
        for n, part in parts.items()
        for k, own in enumerate(part)
        if not own
    ]
    for path, outcomes in _hear(driver, model, left, plan.asked, reused=len(wanted) - len(left)):
        if error := next((outcome.error for outcome in outcomes if outcome.error), None):
            lines = [Tagged(path, [], error=error)]
        else:
            pieces = [msgspec.convert(outcome.value, Heard) for outcome in outcomes]
            lines = lines_of(model, path, pieces, plan.asked)
        driver.note_file(path, lines[0].error, lines[0].warning)
        number, k = place[path]
        parts[number][k] = lines
        if all(parts[number]):
            driver.check_leases()
            store.write(part_key(job.id, number), to_json(parts.pop(number)))
            yield


def _unfinished(driver: Driver, plan: Plan) -> Iterator[tuple[int, Part]]:
    """Parts with their numbers. A file that has yet to be heard has no lines."""
    stored, retried = set(part_keys(driver.store, driver.job.id)), set(plan.retried)
    for number, start in enumerate(range(0, len(plan.entries), plan.part)):
        part: Part = [[] for _ in plan.entries[start : start + plan.part]]
        if (key := part_key(driver.job.id, number)) in stored:
            for k, lines in enumerate(read_json(driver.store, key, Part)):
                if not (lines[0].error and lines[0].path in retried):
                    part[k] = lines
                    driver.note_file(lines[0].path, lines[0].error, lines[0].warning)
        if not all(part):
            yield number, part


def _hear(
    driver: Driver, model: Model, left: list[SourceFile], asked: Asked, *, reused: int
) -> Iterator[tuple[str, list[Outcome]]]:
    """Each path with the outcomes of its pieces. Long files come last."""
    recipe, version = model.manifest.recipe, model.manifest.version

    def run(stage: str, pieces: Files, reused: int = 0) -> Iterator[Outcome]:
        settings = driver.token, model.archive, version, asked
        cut = batches.to_decode(pieces, piece=piece_seconds(recipe))
        return driver.run_on_files(stage, cut, lambda batch: _unit(batch, *settings), reused=reused)

    firsts = {file.path: first_piece(file, recipe) for file in left}
    later: dict[str, SourceFile] = {}
    heard: dict[str, dict[str, Outcome | None]] = {}
    for outcome in run("tag", firsts, reused):
        if not outcome.error and (error := asked.refusal(outcome.value["length"] or 0)):
            yield outcome.name, [replace(outcome, error=error)]
        elif outcome.error or outcome.value["length"] is None:
            yield outcome.name, [outcome]
        else:
            pieces = later_pieces(firsts[outcome.name], outcome.value["length"], recipe)
            pieces[-1] = replace(pieces[-1], end=asked.longest)
            named = {f"{piece.start}:{piece.path}": piece for piece in pieces}
            heard[outcome.name] = {"": outcome, **dict.fromkeys(named)}
            later |= named
    for outcome in (
        run("long files", dict(sorted(later.items(), key=lambda p: p[1].path))) if later else ()
    ):
        path = later[outcome.name].path
        if (
            not outcome.error
            and later[outcome.name].end == asked.longest
            and outcome.value["length"] is not None
        ):
            outcome = replace(outcome, error=asked.refusal(math.inf))  # Its header hid its length.
        heard[path][outcome.name] = outcome
        if all(heard[path].values()):
            yield path, list(filter(None, heard.pop(path).values()))


def _unit(batch: Files, job: str, archive: str, version: str, asked: Asked) -> Unit:
    return files.tags(files=batch, job=job, archive=archive, version=version, asked=asked)
