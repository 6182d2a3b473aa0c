"""Find sounds from words, and put words to sounds. Start from `Archive`."""

from earmark.archive import Archive, IndexedFile
from earmark.jobs.record import Failure, Job, JobFailedError, Stage
from earmark.search import Hit, Hits
from earmark.stages.evaluation import Evaluation, Ranks
from earmark.stages.tagging import Tag, Tagged
from earmark_core import __version__
from earmark_core.errors import EarmarkError, SheetError, UnknownWordsError, UsageError

__all__ = [
    "Archive",
    "EarmarkError",
    "Evaluation",
    "Failure",
    "Hit",
    "Hits",
    "IndexedFile",
    "Job",
    "JobFailedError",
    "Ranks",
    "SheetError",
    "Stage",
    "Tag",
    "Tagged",
    "UnknownWordsError",
    "UsageError",
    "__version__",
]
