"""Put words to files: a few in this process, and more as a job on all the workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Progress
from earmark.jobs.life import driving
from earmark.jobs.record import Job, new_id
from earmark_core.errors import EarmarkError
from earmark_core.storage.published import Model
from earmark_core.storage.sources import SourceFile, list_source
from earmark_workers import files
from earmark_workers.files import Files, Outcome

FEW_FILES = 16  # starting workers costs more than they save on so few


@dataclass(frozen=True)
class Tag:
    word: str
    score: float


@dataclass(frozen=True)
class Tagged:
    path: str
    tags: list[Tag]  # best first; none for silence, or for a file that failed
    error: str | None = None


def tag(
    backend: Backend, model: Model, sources: Sequence[str], top: int, progress: Progress | None
) -> Iterator[Tagged]:
    """Results come in the order of the files, each as soon as those before it are done."""
    model.require_experts()
    found = {file.path: file for file in _list(sources)}
    if len(found) <= FEW_FILES:
        return map(_tagged, files.tag_files(model, found, top=top))
    return _as_job(
        backend, model, Job(new_id(), "tag", model.archive, [*sources]), found, top, progress
    )


def _list(sources: Sequence[str]) -> Iterator[SourceFile]:
    for source in sources:
        try:
            yield from list_source(source)
        except EarmarkError as error:
            if len(sources) == 1:
                raise
            yield SourceFile(source, error=f"it {str(error).removeprefix(source).strip()}")


def _as_job(
    backend: Backend, model: Model, job: Job, found: Files, top: int, progress: Progress | None
) -> Iterator[Tagged]:
    version = model.manifest.version
    job.result = {"model": version}
    with driving(backend, job, progress) as driver:
        outcomes = driver.run_on_files(
            "tag",
            found,
            lambda batch: files.tags(
                files=batch, job=job.id, archive=job.archive, version=version, top=top
            ),
        )
        for outcome in _in_order(outcomes, found):
            if outcome.error:
                job.add_failure(outcome.name, outcome.error)
            yield _tagged(outcome)


def _in_order(outcomes: Iterable[Outcome], names: Iterable[str]) -> Iterator[Outcome]:
    early, order = {}, iter(names)
    wanted = next(order, None)
    for outcome in outcomes:
        early[outcome.name] = outcome
        while wanted in early:
            yield early.pop(wanted)
            wanted = next(order, None)


def _tagged(outcome: Outcome) -> Tagged:
    return Tagged(outcome.name, [Tag(*pair) for pair in outcome.value or ()], outcome.error)
