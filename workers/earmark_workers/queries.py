"""Queries: calls that are answered at once from the current model, here or on a query worker."""

import json
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

import msgspec

from earmark_core import errors
from earmark_core.queries.search import By, Found
from earmark_core.queries.search import search as search_model
from earmark_core.storage.formats import to_json
from earmark_core.storage.published import Model, Shelf
from earmark_workers.files import Files, Outcome, tag_files
from earmark_workers.units import Reply, call_with

T = TypeVar("T")


def search(model: Model, *, words: str, by: By, top: int) -> Found:
    return search_model(model, words, by=by, top=top)


def tag(model: Model, *, files: Files, top: int) -> list[Outcome]:
    return list(tag_files(model, files, top=top))


_QUERIES: dict[str, Callable[..., Any]] = {query.__name__: query for query in (search, tag)}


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
