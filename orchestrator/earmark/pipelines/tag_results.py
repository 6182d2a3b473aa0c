"""A tagging job's results, which are stored in numbered parts in the order of its files."""

from collections.abc import Iterator

from earmark.jobs.record import load_job
from earmark_core.errors import EarmarkError
from earmark_core.index.tagging import Tagged
from earmark_core.store import Store
from earmark_core.store.codec import from_json

Part = list[list[Tagged]]  # each file's lines


def part_key(job_id: str, number: int) -> str:
    return f"results/{job_id}/{number:08}"


def part_keys(store: Store, job_id: str) -> list[str]:
    return store.keys(f"results/{job_id}")


def parts(store: Store, job_id: str, first: int = 0) -> Iterator[tuple[int, list[Tagged]]]:
    """Those that are finished, each with its number."""
    if (kind := load_job(store, job_id).kind) != "tag":
        raise EarmarkError(f"Job {job_id} is an {kind} job. Only tagging jobs have results.")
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
    return [line for lines in from_json(store.read(key), Part) for line in lines]
