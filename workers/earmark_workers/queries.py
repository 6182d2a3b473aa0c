"""Queries: calls that are answered at once from the current model, here or on a query worker."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, get_type_hints

import msgspec

from earmark_core import errors
from earmark_core.queries.browsing import browse
from earmark_core.queries.search import search
from earmark_core.queries.similar import similar
from earmark_core.queries.tags import BRIEF, Asked, Tagged, lines_of
from earmark_core.storage.formats import to_json
from earmark_core.storage.published import Model, Shelf
from earmark_workers.files import Files, hear_files
from earmark_workers.units import Reply, call_with

T = TypeVar("T")


def tag(model: Model, *, files: Files, asked: Asked) -> list[Tagged] | None:
    """None if a whole file is wanted, and it is not brief."""
    brief = BRIEF / model.manifest.recipe.expansion
    heard = {name: replace(file, end=file.end or brief) for name, file in files.items()}
    lines = []
    for found in hear_files(model, heard, asked):
        if error := found.error or asked.refusal(found.value.length or 0):
            lines.append(Tagged(found.name, [], error=error))
        elif found.value.length is None or files[found.name].end:
            lines += lines_of(model, found.name, [found.value], asked)
        else:
            return None
    return lines


_QUERIES: dict[str, Callable[..., Any]] = {
    query.__name__: query for query in (browse, search, similar, tag)
}


def pose(archive: str, query: Callable[..., Any], args: dict[str, Any]) -> bytes:
    return to_json([archive, query.__name__, args])


def answer(shelf: Shelf, message: str) -> Reply:
    archive, name, args = json.loads(message)
    try:
        return Reply("done", call_with(_QUERIES[name], shelf.current(archive), args))
    except errors.EarmarkError as error:
        return Reply("failed", [type(error).__name__, str(error), *vars(error).values()])
    except Exception as error:
        return Reply("failed", ["EarmarkError", f"The query worker failed: {error!r}"])


def receive(query: Callable[..., T], reply: Reply) -> T:
    """What the query returned on the worker. What it raised there is raised here."""
    if reply.state == "done":
        result: T = msgspec.convert(reply.value, get_type_hints(query)["return"])
        return result
    name, *args = reply.value
    raise getattr(errors, name)(*args)
