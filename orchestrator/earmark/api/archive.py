"""An archive in a store that this process can reach."""

import os
import re
from typing import TypeVar, cast

from platformdirs import user_data_dir

from earmark.api import job_handlers, label_handlers, query_handlers  # noqa: F401  They register.
from earmark.api.base import BaseArchive
from earmark.api.context import Context, handle
from earmark.api.requests import Request
from earmark.jobs.backend import Backend
from earmark.migration import upgrade
from earmark.pipelines.allowlist import PathAllowlist
from earmark_core.errors import UsageError
from earmark_core.index.options import PathLike
from earmark_core.store import open_store

T = TypeVar("T")


class Archive(BaseArchive):
    """A named set of tracks in a store, and the model that was learnt from them.

    With a `broker`, work and queries go to a cluster's workers, and local files are uploaded for
    them unless `shared_paths`. Without one, work runs here in so many `workers`. Each setting that
    is not given comes from its EARMARK_ variable. Errors are EarmarkErrors.
    """

    def __init__(
        self,
        store: PathLike | None = None,
        name: str | None = None,
        *,
        broker: str | None = None,
        shared_paths: bool = False,
        workers: int | None = None,
    ) -> None:
        self.name = name or os.environ.get("EARMARK_ARCHIVE") or "main"
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", self.name):
            raise UsageError(
                f"{self.name!r} cannot name an archive. Use up to 64 ASCII letters, digits, dots, "
                "dashes and underscores, starting with a letter or digit."
            )
        count = str(os.environ.get("EARMARK_WORKERS", "") if workers is None else workers)
        if count and not (count.isdecimal() and int(count) > 0):
            raise UsageError(f"The number of workers must be 1 or more, not {count}.")
        address = store or os.environ.get("EARMARK_STORE") or user_data_dir("earmark", False)
        opened = open_store(os.fspath(address))
        self._backend = Backend(opened, int(count) if count else None)
        if broker := broker or os.environ.get("EARMARK_BROKER"):
            from earmark.jobs.cluster import ClusterBackend  # a laptop never needs its imports

            shared_paths |= os.environ.get("EARMARK_SHARED_PATHS", "").lower() in ("1", "true")
            self._backend = ClusterBackend(opened, broker, shared_paths=shared_paths)
        self._allowlist, self._is_upgraded = PathAllowlist(None), False

    @property
    def store(self) -> str:
        return self._backend.store.address

    def send(self, request: Request[T]) -> T:
        return cast(T, handle(request, self._context()))

    def _context(self) -> Context:
        if not self._is_upgraded:
            upgrade(self._backend)
            self._is_upgraded = True
        return Context(self.name, self._backend, self._allowlist)
