"""Save hits and tags as files that other programs open."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self, TextIO

from earmark_core.audio import RATE
from earmark_core.errors import EarmarkError, UsageError
from earmark_core.index.hits import Hit
from earmark_core.index.tagging import Tagged
from earmark_core.store.codec import to_ascii_json
from earmark_core.store.disks import naming_full_disk

Results = Iterable[Hit | Tagged]

FORMATS = ("csv", "jsonl", "audacity", "raven")
_ENDINGS = {".csv": "csv", ".jsonl": "jsonl", ".selections.txt": "raven", ".txt": "audacity"}
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
    "Begin Path\tFile Offset (s)\tAnnotation\tScore\n"
)


def export(
    results: Results,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    overwrite: bool = False,
) -> None:
    """Save results, sorted by file and time. Without a `format`, the name's ending chooses it."""
    Output.checked(os.fspath(path), format, overwrite).save(results)


@dataclass(frozen=True)
class Output:
    """Made before any work, so that none is wasted on a file that cannot be saved."""

    path: str
    kind: str
    overwrite: bool

    @classmethod
    def checked(cls, path: str, kind: str | None, overwrite: bool) -> Self:
        kind = kind or next((k for end, k in _ENDINGS.items() if path.lower().endswith(end)), None)
        if kind not in FORMATS:
            raise UsageError(f"End the output's name in {', '.join(_ENDINGS)}, or give --format.")
        if not (kind in ("audacity", "raven") and os.path.isdir(path)):
            check_free(path, overwrite=overwrite)
        return cls(path, kind, overwrite)

    @property
    def is_timed(self) -> bool:
        return self.kind in ("audacity", "raven")

    def save(self, results: Results) -> None:
        """Label files go one for each recording into a folder."""
        results = sorted(results, key=lambda result: (result.path, result.start or 0))
        if not self.is_timed or (self.kind == "raven" and not os.path.isdir(self.path)):
            with replacing(self.path, "utf-8-sig" if self.kind == "csv" else "utf-8") as file:
                write(results, self.kind, file)
            return
        by_file = {path: list(own) for path, own in groupby(results, key=lambda r: r.path)}
        if len(by_file) <= 1 and Path(self.path).suffix and not os.path.isdir(self.path):
            targets = {self.path: next(iter(by_file.values()), [])}
        else:
            targets = self._within_folder(by_file)
        for target, own in targets.items():
            with replacing(target) as file:
                write(own, self.kind, file)

    def save_labels(self, labels: Iterable[Any]) -> None:
        """The history of the label log, in its own order. Each is a dataclass of plain values."""
        if self.is_timed:
            raise UsageError("The history of labels is saved as .csv or .jsonl.")
        with replacing(self.path, "utf-8-sig" if self.kind == "csv" else "utf-8") as file:
            if self.kind == "jsonl":
                write(labels, self.kind, file)
                return
            writer = csv.writer(file)
            for n, fields in enumerate(map(vars, labels)):
                if n == 0:
                    writer.writerow(fields)
                writer.writerow(_as_text(v) if isinstance(v, str) else v for v in fields.values())

    def _within_folder(
        self, by_file: dict[str, list[Hit | Tagged]]
    ) -> dict[str, list[Hit | Tagged]]:
        if os.path.isfile(self.path):
            raise EarmarkError(
                f"Each recording needs its own label file, but {self.path} is no folder."
            )
        ending = ".selections.txt" if self.kind == "raven" else ".txt"
        places = {
            path: PurePath(path.replace("s3://", "/").replace("..", "__")) for path in by_file
        }
        shared = os.path.commonpath([place.parent for place in places.values()] or [PurePath()])
        namesakes = Counter(place.with_suffix("") for place in places.values())
        targets = {}
        for path, own in by_file.items():
            stem = places[path].with_suffix("")
            name = (stem if namesakes[stem] == 1 else places[path]).relative_to(shared)
            targets[f"{Path(self.path, name)}{ending}"] = own
        for target in targets:
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            check_free(target, overwrite=self.overwrite)
        return targets


def check_free(path: str, *, overwrite: bool) -> None:
    if os.path.isdir(path):
        raise EarmarkError(f"{path} is a folder. Give a file's name.")
    if os.path.lexists(path) and not overwrite:
        raise EarmarkError(f"{path} exists. Choose another name, or add --force.")
    if not Path(path).parent.is_dir():
        raise EarmarkError(f"There is no folder {Path(path).parent}.")


@contextmanager
def replacing(path: str, encoding: str = "utf-8") -> Iterator[TextIO]:
    partial = Path(path).with_name(f".earmark-{os.getpid()}")
    try:
        with (
            naming_full_disk(path),
            partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
        ):
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(results: Results, kind: str, file: TextIO) -> None:
    if kind == "jsonl":
        file.writelines(to_ascii_json(result).decode() + "\n" for result in results)
    elif kind == "csv":
        _write_csv(results, file)
    elif kind == "audacity":
        file.writelines(f"{m.start:.3f}\t{m.end:.3f}\t{m.words}\n" for m in _marks(results))
    else:
        _write_raven(results, file)


def _write_raven(results: Results, file: TextIO) -> None:
    """Raven opens the table's files as one sound, so its times run on from each to the next."""
    file.write(_RAVEN)
    number, elapsed = 0, 0.0
    for _, of_file in groupby(_marks(results), key=lambda mark: mark.path):
        marks = list(of_file)
        for mark in marks:
            number += 1
            times = f"{elapsed + mark.start:.3f}\t{elapsed + mark.end:.3f}"
            place = f"0\t{mark.high_hz:.0f}\t{mark.path}\t{mark.start:.3f}"
            file.write(
                f"{number}\tSpectrogram 1\t1\t{times}\t{place}\t{mark.words}\t{mark.score:.4f}\n"
            )
        elapsed += max(mark.seconds for mark in marks)


def _write_csv(results: Results, file: TextIO) -> None:
    writer = csv.writer(file)
    for n, result in enumerate(results):
        where = [_as_text(result.path), result.start, result.end]
        if isinstance(result, Hit):
            names = ["description", "score", "found_by"]
            rows = [[_as_text(result.description or ""), f"{result.score:.4f}", result.found_by]]
        else:
            names = ["word", "score", "error", "warning"]
            remarks = [_as_text(result.error or ""), _as_text(result.warning or "")]
            rows = [[_as_text(tag.word), f"{tag.score:.4f}", *remarks] for tag in result.tags]
            rows = rows or [["", "", *remarks]]
        if n == 0:
            writer.writerow(["path", "start", "end", *names])
        writer.writerows(where + row for row in rows)


class _Mark(NamedTuple):
    path: str
    start: float
    end: float
    words: str
    score: float
    seconds: float  # the length of its file
    high_hz: float


def _marks(results: Results) -> Iterator[_Mark]:
    for result in results:
        if isinstance(result, Hit):
            words, score = result.query or result.description or "", result.score
        elif result.tags:
            score = result.tags[0].score
            words = ", ".join(tag.word for tag in result.tags if tag.score >= score / 2)
        else:
            continue
        if result.start is None or result.end is None:
            raise EarmarkError("Label files need times. Tag again with --segments.")
        path, words = (_as_text(re.sub(r"[\t\r\n]", " ", text)) for text in (result.path, words))
        seconds, high_hz = result.seconds or result.end, result.high_hz or RATE / 2
        yield _Mark(path, result.start, result.end, words, score, seconds, high_hz)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that looks like a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
