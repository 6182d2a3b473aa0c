"""Find sounds from words, and put words to sounds. Start from `Archive`."""

from earmark.archive import Archive, Hits, IndexedFile
from earmark.housekeeping import Collected, Version
from earmark.jobs.record import Failure, Job, JobFailedError, Stage
from earmark.stages.evaluation import Evaluation, Ranks
from earmark.stages.tagging import Tag, Tagged
from earmark_core import __version__
from earmark_core.errors import (
    EarmarkError,
    ServiceError,
    SheetError,
    UnknownWordsError,
    UsageError,
)
from earmark_core.queries.search import Hit

__all__ = [
    "Archive",
    "Collected",
    "EarmarkError",
    "Evaluation",
    "Failure",
    "Hit",
    "Hits",
    "IndexedFile",
    "Job",
    "JobFailedError",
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
]
