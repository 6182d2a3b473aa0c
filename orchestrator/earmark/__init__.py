"""Find sounds from words, and put words to sounds. Start from `Archive`."""

from earmark.archive import Archive, Hits, IndexedFile
from earmark.exports import export
from earmark.housekeeping import Collected, Version
from earmark.jobs.record import Caveat, Failure, Job, JobFailedError, Stage
from earmark.report import report
from earmark.stages.forecast import Forecast
from earmark.stages.tally import Evaluation, Ranks
from earmark_core import __version__
from earmark_core.errors import (
    EarmarkError,
    NotFoundError,
    ServiceError,
    SheetError,
    UnknownWordsError,
    UsageError,
)
from earmark_core.queries.duplicates import Duplicates
from earmark_core.queries.hits import Hit
from earmark_core.queries.tags import Tag, Tagged

__all__ = [
    "Archive",
    "Caveat",
    "Collected",
    "Duplicates",
    "EarmarkError",
    "Evaluation",
    "Failure",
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
    "UnknownWordsError",
    "UsageError",
    "Version",
    "__version__",
    "export",
    "report",
]
