"""Records and errors as HTTP replies."""

import tempfile
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from earmark_core import errors
from earmark_core.store.codec import to_ascii_json
from earmark_core.store.disks import full_disk, is_disk_full

_STATUS: dict[type[Exception], int] = {
    errors.UsageError: 400,
    errors.SheetError: 400,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.TooLongError: 413,
    errors.UnknownWordsError: 422,
    errors.CrashError: 422,
    errors.DiskFullError: 507,
    errors.ServiceError: 503,
    errors.EarmarkError: 409,
    OSError: 409,
}
_KINDS = {400: "UsageError", 401: "ForbiddenError", 403: "ForbiddenError", 404: "NotFoundError"}


@dataclass(frozen=True)
class Problem:
    error: str  # the name of the Python API's exception
    message: str
    suggestions: list[str] = field(default_factory=list)


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem} for status in (400, 401, 403, 404, 409, 413, 422, 503, 507)
}


def reply(record: Any, status: int = 200, **headers: str) -> Response:
    """Through our own encoder, which can write a name that is not valid Unicode."""
    return Response(to_ascii_json(record), status, headers, "application/json")


class ClosingStream(StreamingResponse):
    """Starlette would leave an abandoned reply's files and decoder to the garbage collector."""

    def __init__(
        self, chunks: Generator[bytes, None, None], status: int, headers: dict[str, str]
    ) -> None:
        super().__init__(chunks, status, headers)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()


def refusal(status: int, message: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return reply(Problem(_KINDS.get(status, "EarmarkError"), message), status, **headers)


def handle_errors(app: FastAPI) -> None:
    def ours(_: Request, error: Exception) -> Response:
        if is_disk_full(error):  # All else that a server writes has named its own disk.
            error = full_disk(f"the server's temporary folder, {tempfile.gettempdir()},")
        kind = next(kind for kind in type(error).__mro__ if kind in _STATUS)
        return reply(
            Problem(kind.__name__, str(error), getattr(error, "suggestions", [])), _STATUS[kind]
        )

    def invalid(_: Request, error: Any) -> Response:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        return refusal(400, "; ".join(faults))

    def http(request: Request, error: Any) -> Response:
        if is_disk_full(error.__cause__):  # as an upload arrived
            return ours(request, error.__cause__)
        found = refusal(error.status_code, error.detail)
        found.headers.update(error.headers or {})
        return found

    app.add_exception_handler(errors.EarmarkError, ours)
    app.add_exception_handler(OSError, ours)
    app.add_exception_handler(RequestValidationError, invalid)
    app.add_exception_handler(HTTPException, http)
