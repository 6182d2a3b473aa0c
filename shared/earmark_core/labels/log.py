"""The label log: corrections and verdicts, as people gave them.

Each record is a key of its own, with a spare. None is ever rewritten or deleted, so writers need
no lock, and no job can lose one. Undoing a record appends another.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from earmark_core.audio import CODEC_PADDING
from earmark_core.errors import DamageError
from earmark_core.labels.entry import Entry
from earmark_core.labels.label import Label, split_labels
from earmark_core.store import Store
from earmark_core.store.ids import now
from earmark_core.store.records import SPARE, read_each, read_with_spare, write_with_spare

Kind = Literal["correction", "verdict", "undo"]
RECORD_ID = re.compile(r"\d+-[0-9a-f]{8}")


@dataclass(frozen=True)
class LogRecord:
    """A correction replaces a file's description. A verdict says that a sound is there, or not."""

    kind: Kind
    file_id: str
    path: str  # with the track and its length, the file as it then was
    track: str | None
    seconds: float | None = None
    words: str = ""  # a correction without any takes the earlier ones back
    span: tuple[float, float] | None = None
    present: bool = True
    undoes: str | None = None
    id: str = ""
    at: str = ""


class LabelLog:
    """An archive's log as it stood at one moment."""

    def __init__(self, records: Iterable[LogRecord] = ()) -> None:
        self.records = {record.id: record for record in sorted(records, key=_position)}
        self.undone = {record.undoes for record in self.records.values() if record.undoes}

    def refreshed(self, store: Store, archive: str) -> "LabelLog":
        """With what has been appended since. It is the same object if nothing has."""
        folder = _folder(archive)
        names = {key.rpartition("/")[2].removesuffix(SPARE) for key in store.keys(folder)}
        keys = [f"{folder}/{id}" for id in names - self.records.keys() if RECORD_ID.fullmatch(id)]
        found = dict(read_each(store, keys, LogRecord))
        for key in set(keys) - found.keys():
            with suppress(DamageError, FileNotFoundError):  # The user has been warned.
                found[key] = read_with_spare(store, key, LogRecord)
        new = [replace(record, id=key.rpartition("/")[2]) for key, record in found.items()]
        return LabelLog([*self.records.values(), *new]) if new else self

    def append(self, store: Store, archive: str, record: LogRecord) -> LogRecord:
        """It comes after all that this snapshot holds, whatever machines' clocks say."""
        number = 1 + max((_position(known)[0] for known in self.records.values()), default=0)
        record = replace(record, id=f"{number}-{secrets.token_hex(4)}", at=now())
        write_with_spare(store, f"{_folder(archive)}/{record.id}", record)
        return record

    @cached_property
    def by_file(self) -> dict[str, list[LogRecord]]:
        """The corrections and verdicts that are not undone, oldest first, by file id."""
        records = defaultdict(list)
        for record in self.records.values():
            if record.kind != "undo" and record.id not in self.undone:
                records[record.file_id].append(record)
        return dict(records)

    def labels_of(self, entry: Entry) -> Sequence[Label]:
        """All the labels in force on a file: what is shown, what matches, and what teaches.

        A correction replaces what the sources say, and the words that were added to that before
        it. Verdicts come last, oldest first, and a later one replaces its opposite.
        """
        records = [record for id in entry.file_ids for record in self.by_file.get(id, ())]
        if not records:
            return entry.source_labels
        records.sort(key=_position)
        corrections = [record for record in records if record.kind == "correction"]
        corrections.sort(key=lambda record: record.file_id == entry.file_ids[0])  # its own wins
        labels = list(entry.source_labels)
        if corrections and (correction := corrections[-1]).words:
            labels = [Label(correction.words, "correction")]
            records = [r for r in records if not _is_replaced_by(r, correction)]

        verdicts: dict[object, Label] = {}
        for record in records:
            if record.kind == "verdict" and _still_fits(record, entry):
                for text in split_labels(record.words):
                    subject = text.casefold(), record.span
                    verdicts.pop(subject, None)
                    verdicts[subject] = Label(text, "verdict", record.span, record.present)
        return [*labels, *verdicts.values()]


def _folder(archive: str) -> str:
    return f"archives/{archive}/labels"


def _position(record: LogRecord) -> tuple[int, str, str]:
    return int(record.id.partition("-")[0]), record.at, record.id


def _is_replaced_by(record: LogRecord, correction: LogRecord) -> bool:
    return record.span is None and record.present and _position(record) < _position(correction)


def _still_fits(record: LogRecord, entry: Entry) -> bool:
    """In a file that has been cut or lengthened, a span may now hold another sound."""
    return record.span is None or abs((record.seconds or 0) - (entry.seconds or 0)) <= CODEC_PADDING
