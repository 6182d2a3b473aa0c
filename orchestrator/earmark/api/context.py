"""What a request is carried out in, and the registry of the functions that do that."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

from earmark.api.requests import Request
from earmark.jobs.backend import Backend
from earmark.pipelines.allowlist import PathAllowlist
from earmark_core.errors import UsageError
from earmark_core.index.model import Model


@dataclass
class Context:
    archive: str
    backend: Backend
    allowlist: PathAllowlist

    @property
    def model(self) -> Model:
        return self.backend.models.current(self.archive)


@singledispatch
def handle(request: Request[Any], context: Context) -> Any:
    raise NotImplementedError(type(request).__name__)


def check_span(start: float | None, end: float | None) -> None:
    if end is not None and end <= (start or 0):
        raise UsageError("The end must come after the start.")
