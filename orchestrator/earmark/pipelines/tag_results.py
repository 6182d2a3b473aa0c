"""A tagging job's results, which are stored in numbered parts in the order of its files."""

from collections.abc import Iterator

from earmark.jobs.plan import load_plan
from earmark.jobs.record import Job, load_job
from earmark_core.errors import EarmarkError
from earmark_core.index.tagging import Tagged
from earmark_core.store import Store
from earmark_core.store.records import MISSING, damage, read_record

Part = list[list[Tagged]]  # each file's lines


def part_key(job_id: str, number: int) -> str:
    return f"results/{job_id}/{number:08}"


def part_keys(store: Store, job_id: str) -> list[str]:
    return [key for key in store.keys(f"results/{job_id}") if key[-8:].isdecimal()]


def missing_parts(store: Store, job: Job) -> list[str]:
    """The keys that a job which is done should have, and lacks."""
    if job.state != "done" or "part_size" not in job.result:
        return []
    n_parts = -(-job.result["files"] // job.result["part_size"])
    return sorted({part_key(job.id, n) for n in range(n_parts)} - set(part_keys(store, job.id)))


def unfinished(store: Store, job_id: str) -> Iterator[Tagged]:
    """A line for each file that has no result yet."""
    job, stored = load_job(store, job_id), set(part_keys(store, job_id))
    plan, error = load_plan(store, job_id), f"it was not tagged, since the job is {job.state}"
    for position, entry in enumerate(plan.entries):
        if part_key(job_id, position // plan.part_size) not in stored:
            yield Tagged(entry.path, [], error=error)


def parts(store: Store, job_id: str, first: int = 0) -> Iterator[tuple[int, list[Tagged]]]:
    """Those that are finished, each with its number."""
    if (job := load_job(store, job_id)).kind != "tag":
        raise EarmarkError(f"Job {job_id} is an {job.kind} job. Only tagging jobs have results.")
    for key in missing_parts(store, job):
        raise damage(store, key, MISSING)
    numbers = (int(key.rpartition("/")[2]) for key in part_keys(store, job_id))
    return ((n, _lines(store, part_key(job_id, n))) for n in numbers if n >= first)


def as_they_come(store: Store, job_id: str, steps: Iterator[object]) -> Iterator[Tagged]:
    """All the results in order, while `steps` advances the job."""
    number = 0
    for _ in steps:
        while store.exists(key := part_key(job_id, number)):
            yield from _lines(store, key)
            number += 1


def _lines(store: Store, key: str) -> list[Tagged]:
    return [line for lines in read_record(store, key, Part) for line in lines]
