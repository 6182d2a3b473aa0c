"""Save results as files that other programs open."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from earmark.stages.tagging import Tagged
from earmark_core.errors import EarmarkError, UsageError
from earmark_core.storage.formats import to_json

FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".json": "jsonl"}
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def check_output(path: str, *, overwrite: bool) -> str:
    """The format that the name asks for. Call before any work, so that none is wasted."""
    if Path(path).suffix.lower() not in FORMATS:
        raise UsageError(f"The output's name must end in one of: {', '.join(FORMATS)}.")
    if os.path.lexists(path) and not overwrite:
        raise EarmarkError(f"{path} exists. Choose another name, or add --force.")
    if not Path(path).parent.is_dir():
        raise EarmarkError(f"There is no folder {Path(path).parent}.")
    return FORMATS[Path(path).suffix.lower()]


def export(results: Iterable[Tagged], path: str, *, overwrite: bool = False) -> None:
    kind = check_output(path, overwrite=overwrite)
    with _replacing(Path(path), "utf-8-sig" if kind == "csv" else "utf-8") as file:
        if kind == "jsonl":
            file.writelines(to_json(result).decode() + "\n" for result in results)
            return
        writer = csv.writer(file)
        writer.writerow(["path", "word", "score", "error"])
        for result in results:
            tags = [(_as_text(tag.word), f"{tag.score:.4f}") for tag in result.tags] or [("", "")]
            writer.writerows([_as_text(result.path), *tag, result.error] for tag in tags)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that looks like a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


@contextmanager
def _replacing(path: Path, encoding: str) -> Iterator[TextIO]:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
