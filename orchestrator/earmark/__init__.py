"""Find sounds from words, and put words to sounds. Start from `Archive` or `connect`."""

from typing import TYPE_CHECKING

from earmark.api.archive import Archive
from earmark.api.results import Hits, IndexedFile, Labelled
from earmark.exports.files import export
from earmark.exports.html_report import report
from earmark.jobs.record import Caveat, Failure, Job, JobFailedError, Stage
from earmark.pipelines.damage import Problem
from earmark.pipelines.forecast import Forecast
from earmark.pipelines.gc import Collected
from earmark.pipelines.history import Version
from earmark.pipelines.metrics import Evaluation, InBackground, Ranks
from earmark_core import __version__
from earmark_core.errors import (
    DamageError,
    DiskFullError,
    EarmarkError,
    ForbiddenError,
    NotFoundError,
    ServiceError,
    SheetError,
    TooLongError,
    UnknownWordsError,
    UsageError,
)
from earmark_core.index.browsing import Cluster
from earmark_core.index.duplicates import Duplicates
from earmark_core.index.hits import Hit
from earmark_core.index.tagging import Tag, Tagged
from earmark_workers.tasks.base import Worker

if TYPE_CHECKING:
    from earmark.api.client import RemoteArchive


def connect(url: str, token: str | None = None) -> "RemoteArchive":
    """The archive that `earmark serve` offers there. The token defaults to EARMARK_TOKEN."""
    from earmark.api.client import RemoteArchive  # slow to import

    return RemoteArchive(url, token)


__all__ = [
    "Archive",
    "Caveat",
    "Cluster",
    "Collected",
    "DamageError",
    "DiskFullError",
    "Duplicates",
    "EarmarkError",
    "Evaluation",
    "Failure",
    "ForbiddenError",
    "Forecast",
    "Hit",
    "Hits",
    "InBackground",
    "IndexedFile",
    "Job",
    "JobFailedError",
    "Labelled",
    "NotFoundError",
    "Problem",
    "Ranks",
    "ServiceError",
    "SheetError",
    "Stage",
    "Tag",
    "Tagged",
    "TooLongError",
    "UnknownWordsError",
    "UsageError",
    "Version",
    "Worker",
    "__version__",
    "connect",
    "export",
    "report",
]
