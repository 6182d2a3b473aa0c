"""Queries: calls that are answered at once from the current model, here or on a query worker."""

import json
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

import msgspec
from msgspec.structs import replace

from earmark_core import errors
from earmark_core.index.browsing import browse
from earmark_core.index.duplicates import duplicates
from earmark_core.index.model import Model, ModelCache
from earmark_core.index.options import TagOptions
from earmark_core.index.search import search
from earmark_core.index.similar import similar
from earmark_core.index.tagging import MAX_QUERY_SECONDS, Tagged, tag_lines, too_long
from earmark_core.store.codec import to_json
from earmark_workers.tasks.base import Reply, call_with
from earmark_workers.tasks.files import Files, predict_files

T = TypeVar("T")


def tag(model: Model, *, files: Files, options: TagOptions) -> list[Tagged] | None:
    """None if a whole file is wanted, and it is too long for a query."""
    limit = MAX_QUERY_SECONDS / model.settings.time_expansion
    stretches = {name: replace(file, end=file.end or limit) for name, file in files.items()}
    lines = []
    for outcome in predict_files(model, stretches, options):
        length = outcome.value.info.length if outcome.value else None
        if (error := outcome.error or too_long(length or 0, options.longest)) or not outcome.value:
            lines.append(Tagged(outcome.name, [], error=error))
        elif length is None or files[outcome.name].end:
            lines += tag_lines(model, outcome.name, [outcome.value], options)
        else:
            return None
    return lines


_QUERIES: dict[str, Callable[..., Any]] = {
    query.__name__: query for query in (browse, duplicates, search, similar, tag)
}


def encode_query(archive: str, query: Callable[..., Any], args: dict[str, Any]) -> bytes:
    return to_json([archive, query.__name__, args])


def answer(models: ModelCache, message: str) -> Reply:
    archive, name, args = json.loads(message)
    try:
        return Reply("done", call_with(_QUERIES[name], models.current(archive), args))
    except errors.EarmarkError as error:
        return Reply("failed", [type(error).__name__, str(error), *vars(error).values()])
    except Exception as error:
        return Reply("failed", ["EarmarkError", f"The query worker failed: {error!r}"])


def decode_answer(query: Callable[..., T], reply: Reply) -> T:
    """What the query returned on the worker. What it raised there is raised here."""
    if reply.state == "done":
        result: T = msgspec.convert(reply.value, get_type_hints(query)["return"])
        return result
    name, *args = reply.value
    raise getattr(errors, name)(*args)
