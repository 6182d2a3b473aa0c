"""Cut a job's files into tasks, by the files alone.

A task costs the driver the same whatever it holds, so a large job has larger tasks.
"""

from collections.abc import Callable, Iterator

from earmark_core.store.sources import BUNDLE, SourceFile
from earmark_workers.tasks.files import Files

TASK_FILES = 64
MANY_TASKS, MAX_GROWTH = 128, 8
_HASHING_SPEED, _LOSSY_COST = 8, 4  # for each byte, against decoding plain samples
_LOSSLESS = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".caf", ".flac")

Batcher = Callable[[Files], Iterator[Files]]


def to_hash(files: Files) -> Iterator[Files]:
    return _cut(files, [file.size / BUNDLE / _HASHING_SPEED for file in files.values()])


def to_upload(files: Files) -> Iterator[Files]:
    """These never grow, because a bundle is fetched whole."""
    return _cut(files, [file.size / BUNDLE for file in files.values()], grows=False)


def to_decode(files: Files, *, piece: float) -> Iterator[Files]:
    """A `piece` of so many seconds fills a usual task."""
    return _cut(files, [_decoding_cost(file, piece) for file in files.values()])


def time_allowed(batch: Files) -> float:
    """In times its kind's limit. It is generous: a drive may be slow, and a seek may read all."""
    megabytes = [size / 1e6 for size in {file.path: file.size for file in batch.values()}.values()]
    return 1 + max(megabytes) / 12 + sum(megabytes) / 240 + len(batch) // TASK_FILES


def growth(tasks: float) -> int:
    """How many times its usual size a task is, in a job that would have so many of those."""
    return min(max(int(tasks / MANY_TASKS), 1), MAX_GROWTH)


def _decoding_cost(file: SourceFile, piece: float) -> float:
    """A file that is not yet opened is judged by its size and name. Only its start is read."""
    if file.start:
        return (file.end - file.start) / piece if file.end else 1
    return min(
        1, file.size / BUNDLE * (1 if file.path.lower().endswith(_LOSSLESS) else _LOSSY_COST)
    )


def _cut(files: Files, costs: list[float], *, grows: bool = True) -> Iterator[Files]:
    """A usual task costs 1."""
    room = growth(max(len(costs) / TASK_FILES, sum(costs))) if grows else 1
    batch: dict[str, SourceFile] = {}
    total = 0.0
    for (name, file), cost in zip(files.items(), costs, strict=True):
        if batch and (len(batch) == TASK_FILES * room or total + cost > room):
            yield batch
            batch, total = {}, 0
        batch[name] = file
        total += cost
    if batch:
        yield batch
