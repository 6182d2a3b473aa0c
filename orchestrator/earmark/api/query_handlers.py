"""Requests that are answered from the current model."""

from collections.abc import Iterator

from msgspec.structs import replace

from earmark.api import requests
from earmark.api.context import Context, check_span, handle
from earmark.api.playback import Playable, entries_of
from earmark.api.results import Hits, IndexedFile
from earmark_core.errors import UsageError
from earmark_core.index.browsing import Cluster, browse, clusters
from earmark_core.index.duplicates import Duplicates, duplicates
from earmark_core.index.filters import row_filter
from earmark_core.index.options import SearchOptions, TagOptions
from earmark_core.index.search import complete_word, search
from earmark_core.index.similar import similar
from earmark_core.index.tagging import Tagged
from earmark_core.store.sources import SourceFile, stat_file
from earmark_workers.tasks import queries

MAX_EXAMPLES = 100


@handle.register
def _search(request: requests.Search, context: Context) -> Hits:
    ask, options = context.backend.ask, request.as_options(SearchOptions)
    return Hits(ask(context.archive, search, words=request.words, by=request.by, options=options))


@handle.register
def _similar(request: requests.Similar, context: Context) -> Hits:
    check_span(request.start, request.end)
    files = [stat_file(path) for path in request.examples]
    files += [SourceFile(track, error="the archive has no such track") for track in request.tracks]
    if not 0 < len(files) <= MAX_EXAMPLES:
        raise UsageError(f"Give from 1 to {MAX_EXAMPLES} examples.")
    files = [replace(file, start=request.start or 0, end=request.end) for file in files]
    with context.backend.within_reach(files) as examples:
        ask = context.backend.ask_apart if request.examples else context.backend.ask
        found = ask(
            context.archive,
            similar,
            examples=examples,
            method=request.method,
            words=request.words,
            options=request.as_options(SearchOptions),
        )
    return Hits(found)


@handle.register
def _browse(request: requests.Browse, context: Context) -> Hits:
    ask, options = context.backend.ask, request.as_options(SearchOptions)
    return Hits(ask(context.archive, browse, number=request.number, options=options))


@handle.register
def _tag_track(request: requests.TagTrack, context: Context) -> list[Tagged]:
    part = Playable.of(context.model, request.track).part(request.start or 0, request.end)
    ask, options = context.backend.ask_apart, request.as_options(TagOptions)
    return ask(context.archive, queries.tag, files={part.path: part}, options=options) or []


@handle.register
def _duplicates(request: requests.Duplicates, context: Context) -> list[Duplicates]:
    return context.backend.ask_apart(context.archive, duplicates)


@handle.register
def _clusters(request: requests.Clusters, context: Context) -> list[Cluster]:
    return clusters(context.model)


@handle.register
def _words(request: requests.Words, context: Context) -> list[str]:
    return complete_word(context.model, request.start)


@handle.register
def _tracks(request: requests.Tracks, context: Context) -> Iterator[IndexedFile]:
    model = context.model
    entries = model.entries(row_filter(model, request), request.after)
    return (IndexedFile.of(entry, model) for entry in entries)


@handle.register
def _track(request: requests.Track, context: Context) -> IndexedFile:
    model = context.model
    copies = entries_of(model, request.track)
    return IndexedFile.of(min(copies, key=lambda entry: entry.path != request.path), model)
