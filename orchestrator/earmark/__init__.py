"""Find sounds from words, and put words to sounds. Start from `Archive` or `connect`."""

from typing import TYPE_CHECKING

from earmark.archive import Archive, Hits, IndexedFile
from earmark.collecting import Collected
from earmark.exports import export
from earmark.history import Version
from earmark.jobs.record import Caveat, Failure, Job, JobFailedError, Stage
from earmark.report import report
from earmark.stages.forecast import Forecast
from earmark.stages.tally import Evaluation, Ranks
from earmark_core import __version__
from earmark_core.errors import (
    EarmarkError,
    ForbiddenError,
    NotFoundError,
    ServiceError,
    SheetError,
    TooLongError,
    UnknownWordsError,
    UsageError,
)
from earmark_core.queries.browsing import Cluster
from earmark_core.queries.duplicates import Duplicates
from earmark_core.queries.hits import Hit
from earmark_core.queries.tags import Tag, Tagged
from earmark_workers.units import Worker

if TYPE_CHECKING:
    from earmark.client import RemoteArchive


def connect(url: str, token: str | None = None) -> "RemoteArchive":
    """The archive that `earmark serve` offers there. The token defaults to EARMARK_TOKEN."""
    from earmark.client import RemoteArchive  # slow to import

    return RemoteArchive(url, token)


__all__ = [
    "Archive",
    "Caveat",
    "Cluster",
    "Collected",
    "Duplicates",
    "EarmarkError",
    "Evaluation",
    "Failure",
    "ForbiddenError",
    "Forecast",
    "Hit",
    "Hits",
    "IndexedFile",
    "Job",
    "JobFailedError",
    "NotFoundError",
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
