"""Put words to files: a few as a query, and more as a job whose results are kept in the store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.plan import Plan
from earmark_core.errors import EarmarkError
from earmark_core.storage.catalogue import Entry
from earmark_core.storage.formats import read_json, to_json
from earmark_core.storage.published import Model
from earmark_core.storage.sources import BUNDLE, SourceFile, is_remote, list_source
from earmark_core.storage.store import Store
from earmark_core.storage.versions import new_id
from earmark_workers import files, queries
from earmark_workers.files import Files, Outcome

FEW_FILES = 16  # a job costs more than it saves on so few
PART = 64  # files whose results are stored together


@dataclass(frozen=True)
class Tag:
    word: str
    score: float


@dataclass(frozen=True)
class Tagged:
    path: str
    tags: list[Tag]  # best first; none for silence, or for a file that failed
    error: str | None = None


def list_files(sources: Sequence[str]) -> Files:
    found: dict[str, SourceFile] = {}
    for source in sources:
        try:
            found |= {file.path: file for file in list_source(source)}
        except EarmarkError as error:
            if len(sources) == 1 or type(error) is not EarmarkError:
                raise
            found[source] = SourceFile(
                source, error=f"it {str(error).removeprefix(source).strip()}"
            )
    return found


def are_few(found: Files) -> bool:
    return len(found) <= FEW_FILES and sum(file.size for file in found.values()) <= BUNDLE


def tag_now(backend: Backend, archive: str, found: Files, top: int) -> list[Tagged]:
    local = {name: f for name, f in found.items() if backend.uploads and not is_remote(f.path)}
    key = f"scratch/{new_id()}"
    try:
        sent = {
            outcome.name: replace(local[outcome.name], error=outcome.error, upload=key, offset=at)
            for outcome, at in (files.bundle(backend.store, key, local) if local else ())
        }
        outcomes = backend.ask(archive, queries.tag, files={**found, **sent}, top=top)
    finally:
        if local:
            backend.store.delete([key])
    return [_tagged(outcome) for outcome in outcomes]


def plan(model: Model, found: Files, top: int) -> Plan:
    model.require_experts()
    return Plan([Entry(file, "") for file in found.values()], model=model.manifest.version, top=top)


def work(backend: Backend, driver: Driver, plan: Plan) -> Iterator[None]:
    """Store each part of the results as soon as all its files have an outcome, and yield."""
    job, store, version = driver.job, driver.store, plan.model or ""
    job.result = {"model": version}
    if not Model.is_kept(store, job.archive, version):
        raise EarmarkError(f"Model {version}, which it began with, is gone. Submit a new job.")
    wanted = [replace(entry.file, error=entry.file.error or entry.error) for entry in plan.entries]
    part_of = {file.path: n // PART for n, file in enumerate(wanted)}
    stored, retried = set(store.keys(results_folder(job.id))), set(plan.retried)
    unfinished: dict[int, dict[str, Tagged | None]] = {}
    for number, start in enumerate(range(0, len(wanted), PART)):
        part: dict[str, Tagged | None] = {file.path: None for file in wanted[start : start + PART]}
        if (key := _part_key(job.id, number)) in stored:
            for old in read_json(store, key, list[Tagged]):
                if not (old.error and old.path in retried):
                    part[old.path] = old
                    if old.error:
                        driver.fail_file(old.path, old.error)
        if None in part.values():
            unfinished[number] = part

    left = {file.path: file for file in wanted if part_of[file.path] in unfinished}
    left = {path: file for path, file in left.items() if not unfinished[part_of[path]][path]}
    for outcome in driver.run_on_files(
        "tag",
        left,
        lambda batch: files.tags(
            files=batch, job=driver.token, archive=job.archive, version=version, top=plan.top
        ),
        reused=len(wanted) - len(left),
    ):
        if outcome.error:
            driver.fail_file(outcome.name, outcome.error)
        number = part_of[outcome.name]
        unfinished[number][outcome.name] = _tagged(outcome)
        if None not in unfinished[number].values():
            driver.check_leases()
            store.write(_part_key(job.id, number), to_json([*unfinished.pop(number).values()]))
            yield


def results_folder(job_id: str) -> str:
    return f"results/{job_id}"


def results(store: Store, job_id: str) -> Iterator[Tagged]:
    """Those that are finished, in the order of the files."""
    for key in store.keys(results_folder(job_id)):
        yield from read_json(store, key, list[Tagged])


def results_as_they_come(store: Store, job_id: str, steps: Iterator[object]) -> Iterator[Tagged]:
    """All the results in order, while `steps` advances the job."""
    number = 0
    for _ in steps:
        while store.exists(key := _part_key(job_id, number)):
            yield from read_json(store, key, list[Tagged])
            number += 1


def _part_key(job_id: str, number: int) -> str:
    return f"{results_folder(job_id)}/{number:08}"


def _tagged(outcome: Outcome) -> Tagged:
    return Tagged(outcome.name, [Tag(*pair) for pair in outcome.value or ()], outcome.error)
