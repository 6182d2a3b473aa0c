"""Read files in pieces, so that several workers share a long one.

A file's length is not known until it is opened, so its first piece is read first, and tells it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from msgspec.structs import replace

from earmark.jobs import batches
from earmark_core.encoders.extraction import AudioInfo
from earmark_core.index.tagging import too_long
from earmark_core.store.sources import SourceFile
from earmark_workers.tasks.files import Files, Outcome

PIECE_SECONDS = 600  # after time expansion
MAX_PIECES = 32  # because some formats are read from their start to find a place in them


class _Decoded(Protocol):
    @property
    def info(self) -> AudioInfo: ...


T = TypeVar("T", bound=_Decoded)


@dataclass(frozen=True)
class FileResult(Generic[T]):
    name: str
    pieces: list[T]  # in order; none if any failed
    error: str | None = None


def piece_name(name: str, piece: SourceFile) -> str:
    return f"{name}:{piece.start}-{piece.end}"


def read_in_pieces(
    files: Files,
    run: Callable[[str, Files, batches.Batcher], Iterable[Outcome[T]]],
    *,
    stage: str,
    time_expansion: float,
    longest: float | None = None,
) -> Iterator[FileResult[T]]:
    """Yield each file as soon as all its pieces are done. Long files come last.

    `run(stage, pieces, batcher)` does the work. A file of over `longest` seconds fails.
    """
    first_seconds = PIECE_SECONDS / time_expansion
    owners: dict[str, str] = {}  # the file of each piece

    def named(name: str, pieces: list[SourceFile]) -> dict[str, SourceFile]:
        own = {piece_name(name, piece): piece for piece in pieces}
        owners.update(dict.fromkeys(own, name))
        return own

    def batcher(pieces: Files) -> Iterator[Files]:
        return batches.to_decode(pieces, piece=first_seconds)

    firsts: dict[str, SourceFile] = {}
    for name, file in files.items():
        firsts |= named(name, [replace(file, end=first_seconds)])
    done: defaultdict[str, dict[str, Outcome[T]]] = defaultdict(dict)
    later: dict[str, dict[str, SourceFile]] = {}
    for outcome in run(stage, firsts, batcher):
        name, length = owners[outcome.name], outcome.value.info.length if outcome.value else None
        if error := too_long(length or 0, longest):
            yield FileResult(name, [], error)
        elif length is None:
            yield _combine(name, [outcome], longest)
        else:
            done[name][outcome.name] = outcome
            file = replace(files[name], joins=outcome.value.info.joins if outcome.value else None)
            later[name] = named(name, _later_pieces(file, length, first_seconds, longest))

    pieces = {key: piece for name in sorted(later) for key, piece in later[name].items()}
    for outcome in run("long files", pieces, batcher) if pieces else ():
        name = owners[outcome.name]
        done[name][outcome.name] = outcome
        if len(done[name]) > len(later[name]):
            own = done.pop(name)
            yield _combine(
                name, [next(iter(own.values())), *map(own.__getitem__, later[name])], longest
            )


def _later_pieces(
    file: SourceFile, length: float, first_seconds: float, longest: float | None
) -> list[SourceFile]:
    """The last runs to the true end, so a wrong or unknown `length` loses nothing."""
    step = first_seconds * max(1, math.ceil(length / first_seconds / MAX_PIECES))
    count = max(1, round((length - first_seconds) / step))
    starts = [first_seconds + n * step for n in range(count)]
    ends = [*starts[1:], longest]
    return [replace(file, start=start, end=end) for start, end in zip(starts, ends, strict=True)]


def _combine(name: str, outcomes: list[Outcome[T]], longest: float | None) -> FileResult[T]:
    pieces = [outcome.value for outcome in outcomes if outcome.value]
    error = next((outcome.error for outcome in outcomes if outcome.error), None)
    if not error and pieces[-1].info.length is not None:  # Its header hid its length.
        error = too_long(math.inf, longest)
    return FileResult(name, [] if error else pieces, error)
