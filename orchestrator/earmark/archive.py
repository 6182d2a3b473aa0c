"""The Python API. The command line is a thin layer over it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from platformdirs import user_data_dir

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Progress
from earmark.jobs.life import observed
from earmark.jobs.record import Job, load_job, load_jobs
from earmark.search import By, Hits, search
from earmark.stages.evaluation import Evaluation, evaluate
from earmark.stages.indexing import index
from earmark.stages.tagging import Tagged, tag
from earmark_core.errors import EarmarkError, UsageError
from earmark_core.recipes import recipe_named
from earmark_core.storage.published import Model, Source, current_version
from earmark_core.storage.sources import absolute
from earmark_core.storage.store import open_store

PathLike = str | os.PathLike[str]
Sources = PathLike | Iterable[PathLike]

LONGEST_QUERY = 10_000  # characters


@dataclass(frozen=True)
class IndexedFile:
    path: str
    seconds: float | None
    description: str | None
    error: str | None


class Archive:
    """A named set of tracks in a store, and the model that was learnt from them.

    Settings that are not given come from EARMARK_STORE, EARMARK_ARCHIVE and EARMARK_WORKERS, and
    otherwise are the user's data folder, "main" and all cores. Errors are EarmarkErrors.
    """

    def __init__(
        self, store: PathLike | None = None, name: str | None = None, *, workers: int | None = None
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
        self._backend = Backend(open_store(os.fspath(address)), int(count) if count else None)
        self._open: Model | None = None

    @property
    def store(self) -> str:
        return self._backend.store.address

    def index(
        self,
        sources: Sources,
        *,
        descriptions: PathLike | None = None,
        file_column: str | None = None,
        description_columns: Sequence[str] = (),
        describe_from: Sequence[str] = (),
        recipe: str | None = None,
        progress: Progress | None = None,
    ) -> Job:
        """Add files and folders, or bring them up to date, then learn and publish a model.

        Settings that are not given are as when the source was last indexed. Files that cannot be
        read are in the job's `failed`. `progress` is called with the job as it advances.
        """
        wanted = _sources(sources, descriptions, file_column, description_columns, describe_from)
        return index(self._backend, self.name, wanted, recipe, progress)

    def search(self, words: str, *, top: int = 10, by: By = "both") -> Hits:
        """The tracks that best fit the words. Raises UnknownWordsError if it knows none of them."""
        if by not in get_args(By):
            raise UsageError(f"Search by both, sound or words, not by {by!r}.")
        if len(words) > LONGEST_QUERY:
            raise UsageError(f"A query can have up to {LONGEST_QUERY:,} characters.")
        return search(self._model(), words, by=by, top=_at_least_one(top))

    def tag(
        self, sources: Sources, *, top: int = 5, progress: Progress | None = None
    ) -> Iterator[Tagged]:
        """Words for each file, which need not be in the archive. Work advances as you iterate."""
        return tag(self._backend, self._model(), _paths(sources), _at_least_one(top), progress)

    def evaluate(
        self,
        sources: Sources,
        *,
        descriptions: PathLike,
        file_column: str | None = None,
        description_columns: Sequence[str] = (),
        recipe: str = "default",
        progress: Progress | None = None,
    ) -> Evaluation:
        """Test a recipe on held-out tracks: each `fold` of the sheet in turn, or a seeded fifth."""
        wanted = _sources(sources, descriptions, file_column, description_columns, ())
        return evaluate(self._backend, self.name, wanted, recipe_named(recipe), progress)

    def tracks(self) -> Iterator[IndexedFile]:
        """Every path in the archive, failed ones too, in order."""
        return (
            IndexedFile(entry.file.path, entry.seconds, entry.text.description or None, entry.error)
            for entry in self._model().catalogue.entries()
        )

    def jobs(self) -> list[Job]:
        """This archive's jobs, oldest first."""
        return [observed(self._backend, job) for job in load_jobs(self._backend.store, self.name)]

    def status(self, job: str) -> Job:
        return observed(self._backend, load_job(self._backend.store, job))

    def _model(self) -> Model:
        """The current model, which stays open until another is published."""
        version = current_version(self._backend.store, self.name)
        if version is None:
            raise EarmarkError(
                f"Archive {self.name!r} in {self.store} has nothing in it yet. "
                "Run: earmark index FOLDER --descriptions SHEET"
            )
        if self._open is None or self._open.manifest.version != version:
            self._open = Model(self._backend.store, self.name, version)
        return self._open


def _at_least_one(top: int) -> int:
    if top < 1:
        raise UsageError(f"top must be 1 or more, not {top}.")
    return top


def _paths(sources: Sources) -> list[str]:
    given = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not given or not all(map(os.fspath, given)):
        raise UsageError("Give at least one file or folder, and no empty name.")
    return list(dict.fromkeys(map(absolute, given)))


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _sources(
    sources: Sources,
    sheet: PathLike | None,
    file_column: str | None,
    description_columns: Sequence[str],
    describe_from: Sequence[str],
) -> list[Source]:
    settings = file_column, _names(description_columns), _names(describe_from)
    return [Source(path, absolute(sheet) if sheet else None, *settings) for path in _paths(sources)]
