"""Requests that add to the label log, or read it."""

from dataclasses import replace

from earmark.api import requests
from earmark.api.context import Context, check_span, handle
from earmark.api.results import Labelled
from earmark_core.errors import EarmarkError, NotFoundError, UsageError
from earmark_core.index.model import Model
from earmark_core.labels.entry import Entry
from earmark_core.labels.label import split_labels
from earmark_core.labels.log import Kind, LogRecord


@handle.register
def _describe(request: requests.Describe, context: Context) -> None:
    # Of two people who replace the same text at once, the second must see the first's.
    lease = context.backend.lease(f"describe-{context.archive}")
    try:
        if request.replaces is not None and not lease.acquire(wait=30):
            raise EarmarkError("Another description is still being saved. Try again.")
        model = context.model
        entry = _entry_at(model, request.path)
        current = model.description_of(entry) or ""
        if request.replaces not in (None, current):
            raise EarmarkError(
                f'The description of {entry.path} has meanwhile become "{current}", so yours was '
                "not saved. Look at it again."
            )
        _append(model, _record("correction", entry, request.words))
    finally:
        lease.release()


@handle.register
def _add_label(request: requests.AddLabel, context: Context) -> Labelled:
    check_span(request.start, request.end)
    model, texts = context.model, split_labels(request.words)
    if not texts or not all(map(model.tokenizer.words, texts)):
        raise UsageError("A label needs a word, such as: earmark label FILE dog")
    entry, span = _entry_at(model, request.path), None
    if request.start is not None or request.end is not None:
        seconds = entry.seconds or 0
        span = request.start or 0.0, min(request.end or seconds, seconds)
        if span[0] >= seconds:
            raise UsageError(f"{entry.path} ends at {seconds:g} s, before the label would start.")
    record = replace(
        _record("verdict", entry, request.words), span=span, present=not request.absent
    )
    return _labelled(_append(model, record), entry.path, undone=False)


@handle.register
def _labels(request: requests.Labels, context: Context) -> list[Labelled]:
    model = context.model
    records = [record for record in model.log.records.values() if record.kind != "undo"]
    paths = _paths_of(model, {record.file_id for record in records})
    return [
        _labelled(record, paths.get(record.file_id), undone=record.id in model.log.undone)
        for record in records
    ]


@handle.register
def _undo_label(request: requests.UndoLabel, context: Context) -> Labelled:
    model = context.model
    record = model.log.records.get(request.id)
    if record is None or record.kind == "undo":
        raise NotFoundError(f"There is no label {request.id!r}. `earmark labels` lists them.")
    if record.id not in model.log.undone:
        _append(
            model, LogRecord("undo", record.file_id, record.path, record.track, undoes=record.id)
        )
    return _labelled(record, _paths_of(model, {record.file_id}).get(record.file_id), undone=True)


def _entry_at(model: Model, path: str) -> Entry:
    if not (found := model.find(path=path)):
        raise NotFoundError(f"{path} is not in archive {model.archive!r}. Index it first.")
    return found[0].entry


def _paths_of(model: Model, file_ids: set[str]) -> dict[str, str]:
    return {
        file_id: entry.path
        for shard in model.shards
        for row, entry in shard.catalogue.entries_with_ids(file_ids)
        if shard.live_rows[row]
        for file_id in entry.file_ids
    }


def _record(kind: Kind, entry: Entry, words: str) -> LogRecord:
    return LogRecord(kind, entry.file_ids[0], entry.path, entry.track, entry.seconds, words.strip())


def _append(model: Model, record: LogRecord) -> LogRecord:
    return model.log.append(model.store, model.archive, record)


def _labelled(record: LogRecord, path: str | None, *, undone: bool) -> Labelled:
    start, end = record.span or (None, None)
    return Labelled(
        id=record.id,
        kind=record.kind,
        path=path or record.path,
        start=start,
        end=end,
        words=record.words,
        present=record.present,
        at=record.at,
        undone=undone,
    )
