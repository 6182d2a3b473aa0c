"""Every request, with its options, its result and its HTTP route.

The Python methods, the commands' options, the server's routes and the remote client are all made
from these classes. A class's docstring is its method's.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, get_args

from attrs import field, frozen

from earmark.api.results import Hits, IndexedFile, Labelled
from earmark.jobs.driver import Progress
from earmark.jobs.record import Job
from earmark.pipelines.damage import Problem
from earmark.pipelines.forecast import Forecast
from earmark.pipelines.gc import Collected
from earmark.pipelines.history import Version
from earmark.pipelines.metrics import Evaluation
from earmark_core.errors import UsageError
from earmark_core.index import browsing, duplicates
from earmark_core.index.options import (
    Filters,
    Option,
    Options,
    PathLike,
    SearchOptions,
    TagOptions,
    as_names,
    as_path,
    as_paths,
    as_text,
)
from earmark_core.index.search import By
from earmark_core.index.similar import Method
from earmark_core.index.tagging import Tagged
from earmark_workers.tasks.base import Worker

T = TypeVar("T")


def _some_paths(names: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    if not (paths := as_paths(names)):
        raise UsageError("Give at least one file or folder.")
    return paths


def _optional_path(name: PathLike | None) -> str | None:
    return as_path(name) if name else None


def _comma_separated(names: str | Iterable[str] | None) -> tuple[str, ...]:
    return tuple(" ".join(as_names(names)).replace(",", " ").split())


def _argument(help: str, metavar: str) -> Option:
    return Option(help, metavar, is_argument=True)


_Paths = Annotated[tuple[str, ...], _argument("Files, folders or s3:// addresses.", "SOURCE...")]
_File = Annotated[str, _argument("A file of the archive.", "FILE")]
_Words = Annotated[str, _argument("", "WORDS...")]
_JobId = Annotated[str, _argument("A job's id.", "JOB")]
_TrackId = Annotated[str, Option("The id that hits and `tracks` give.")]
_Start = Annotated[float | None, Option("From this second.", "S", minimum=0, maximum=1e9)]
_End = Annotated[float | None, Option("Up to this second.", "S", minimum=0, maximum=1e9)]


class Request(Options, Generic[T]):
    """T is the type of its result."""

    route: ClassVar[str] = ""  # under /api. Fields that it names go in the path.

    @classmethod
    def result_type(cls) -> Any:
        return next(get_args(base)[0] for base in cls.__orig_bases__ if get_args(base))  # type: ignore[attr-defined]


@frozen(slots=False, kw_only=True)
class Followed(Options):
    progress: Annotated[
        Progress | None, Option("Is called with the job as it advances.", flags=(), is_local=True)
    ] = None


@frozen(slots=False, kw_only=True)
class Detachable(Followed):
    detach: Annotated[
        bool, Option("Only queue the job, for `earmark serve` to drive.", is_local=True)
    ] = False


@frozen(slots=False)
class _WithSources(Options):
    sources: _Paths = field(converter=_some_paths)


@frozen(slots=False, kw_only=True)
class Training(_WithSources):
    descriptions: Annotated[
        str | None,
        Option(
            "A table of files and descriptions: CSV, TSV, XLSX or JSON Lines. Or Raven or "
            "Audacity labels, or a folder of those.",
            "SHEET",
        ),
    ] = field(default=None, converter=_optional_path)
    file_column: Annotated[str | None, Option("The column of files, if unusual.", "NAME")] = None
    description_columns: Annotated[
        tuple[str, ...],
        Option("Columns of descriptions, if unusual.", "NAME", ("--description-column",)),
    ] = field(default=(), converter=as_names)
    label_columns: Annotated[
        tuple[str, ...],
        Option("Columns whose labels stay whole, as one tag each.", "NAME", ("--label-column",)),
    ] = field(default=(), converter=as_names)
    ignore_times: Annotated[bool, Option("The sheet's times are not places in a file.")] = False
    describe_from: Annotated[
        tuple[str, ...],
        Option(
            "Which text teaches. By default the sheet if there is one, else embedded,names.",
            "sheet,embedded,names|none",
        ),
    ] = field(default=(), converter=_comma_separated)
    recipe: Annotated[Literal["default", "paper"] | None, Option("The method.")] = None
    language: Annotated[str | None, Option("Of the descriptions; at first, english.", "NAME")] = (
        None
    )
    time_expansion: Annotated[
        float | None,
        Option(
            "Hear all N times slower, for ultrasound: 10 for bats.", "N", minimum=1, maximum=100
        ),
    ] = None


@frozen(slots=False, kw_only=True)
class Indexing(Training):
    topics: Annotated[
        bool | None,
        Option(
            "Learn Gaussian-LDA, for `similar --method topics`.", flags=("--topics/--no-topics",)
        ),
    ] = None
    refit: Annotated[bool, Option("Learn everything afresh. No audio is decoded again.")] = False
    rehash: Annotated[bool, Option("Look at every file's bytes, whatever its times say.")] = False
    allow_removal: Annotated[
        bool, Option("Accept that files or descriptions are gone, however many.")
    ] = False


@frozen(slots=False)
class Index(Indexing, Detachable, Request[Job]):
    """Add files and folders, or bring them up to date, then learn and publish a model.

    Settings that are not given are as last time, and finished work is never redone.
    """

    route = "POST /jobs/index"


@frozen(slots=False)
class Preview(Indexing, Request[Forecast]):
    """What `index` would change, with a rough estimate of its time and disk."""

    route = "POST /preview"


@frozen(slots=False)
class Remove(Detachable, Request[Job]):
    """Forget sources, or files or folders within them. No audio is touched."""

    route = "POST /jobs/remove"
    paths: _Paths = field(converter=_some_paths)


@frozen(slots=False)
class Relocate(Detachable, Request[Job]):
    """Follow a folder or a drive to its new place, without decoding it again."""

    route = "POST /jobs/relocate"
    old: Annotated[str, _argument("Where it was.", "OLD")] = field(converter=as_path)
    new: Annotated[str, _argument("Where it is.", "NEW")] = field(converter=as_path)


@frozen(slots=False)
class Evaluate(Training, Followed, Request[Evaluation]):
    """Measure a recipe on held-out tracks. It publishes nothing.

    Each value of the sheet's `fold` column is held out in turn. Without one, a seeded fifth is.
    """


@frozen(slots=False)
class SubmitEvaluation(Training, Followed, Request[Job]):
    """Queue an evaluation for `serve` to drive. Its measures end up in the job's `result`."""

    route = "POST /jobs/evaluate"


@frozen(slots=False)
class Describe(Request[None]):
    """Replace a file's description. Empty words bring back what its sheet or name says.

    It shows and matches at once, and teaches the next model.
    """

    route = "PUT /description"
    path: _File = field(converter=as_path)
    words: _Words = field(converter=as_text)
    replaces: Annotated[
        str | None, Option("Refuse unless this is the description as it stands.", "TEXT")
    ] = None


@frozen(slots=False)
class AddLabel(Request[Labelled]):
    """Say that a sound is heard in a file or a part of it, or that it is not.

    This adds to what is said of the file. Commas part several labels.
    """

    route = "POST /labels"
    path: _File = field(converter=as_path)
    words: _Words = field(converter=as_text)
    start: _Start = None
    end: _End = None
    absent: Annotated[bool, Option("It is not heard there.")] = False


@frozen(slots=False)
class Labels(Request[list[Labelled]]):
    """The history of corrections and verdicts, oldest first."""

    route = "GET /labels"


@frozen(slots=False)
class UndoLabel(Request[Labelled]):
    """Take back a correction or a verdict. It stays in the history, marked as undone."""

    route = "POST /labels/{id}/undo"
    id: Annotated[str, Option("As `labels` gives it.")]


@frozen(slots=False)
class Search(SearchOptions, Request[Hits]):
    """Find the tracks that best fit some words.

    A "quoted phrase" must occur whole, and a -word must not occur, nor one after `without`.
    """

    route = "GET /search"
    words: _Words = field(converter=as_text)
    by: Annotated[
        By,
        Option(
            "words: tracks whose text has the words. sound: tracks that sound like the words. "
            "both: the first kind, then the second."
        ),
    ] = "both"


@frozen(slots=False)
class Similar(SearchOptions, Request[Hits]):
    """Find the tracks that sound most like some files, which need not be in the archive."""

    route = "GET /similar"
    examples: Annotated[
        tuple[str, ...], Option("Files.", "FILE...", is_argument=True, is_local=True)
    ] = field(default=(), converter=as_paths)
    tracks: Annotated[
        tuple[str, ...], Option("Examples from the archive, by id or by path.", flags=())
    ] = field(default=(), converter=as_names)
    words: Annotated[str, Option("Words that must fit as well.", "WORDS")] = field(
        default="", converter=as_text
    )
    method: Annotated[
        Method,
        Option(
            "sound: by the sound alone. topics: by Gaussian-LDA alone. "
            "default: by the sound, and by what the descriptions taught."
        ),
    ] = "default"
    start: _Start = None
    end: _End = None


@frozen(slots=False)
class Duplicates(Request[list[duplicates.Duplicates]]):
    """Group exact copies, and one recording at another level, rate or codec."""

    route = "GET /duplicates"


@frozen(slots=False)
class Clusters(Request[list[browsing.Cluster]]):
    """A map of the archive: acoustic clusters, each named by its words, largest first."""

    route = "GET /clusters"


@frozen(slots=False)
class Browse(SearchOptions, Request[Hits]):
    """A cluster's tracks, the most typical first."""

    route = "GET /clusters/{number}"
    number: Annotated[int, Option("As `clusters` gives it.")]


@frozen(slots=False)
class Words(Request[list[str]]):
    """The archive's commonest words that begin so."""

    route = "GET /words"
    start: Annotated[str, Option("Their first letters.")] = field(default="", converter=as_text)


@frozen(slots=False)
class Tracks(Filters, Request[Iterator[IndexedFile]]):
    """List what is indexed, and what failed, in order of path."""

    after: Annotated[str, Option("Only the paths after this one.", flags=())] = ""


@frozen(slots=False)
class Track(Request[IndexedFile]):
    """One track."""

    route = "GET /tracks/{track}"
    track: _TrackId
    path: Annotated[str | None, Option("Which of its copies, if it has several.")] = None


@frozen(slots=False)
class Tag(TagOptions, _WithSources, Followed, Request[Iterator[Tagged]]):
    """Put words to files, or to all the audio in folders. They need not be in the archive."""


@frozen(slots=False)
class SubmitTagging(TagOptions, _WithSources, Followed, Request[Job]):
    """Queue a tagging job for `serve` to drive. All its `results` come from today's model."""

    route = "POST /jobs/tag"


@frozen(slots=False)
class TagTrack(TagOptions, Request[list[Tagged]]):
    """Words for up to two minutes of an indexed track."""

    route = "GET /tracks/{track}/tags"
    track: _TrackId
    start: _Start = None
    end: _End = None


@frozen(slots=False)
class Results(Request[Iterator[Tagged]]):
    """What a tagging job has finished so far, in the order of its files."""

    job: _JobId


@frozen(slots=False)
class Jobs(Request[list[Job]]):
    """List the archive's jobs, oldest first."""

    route = "GET /jobs"
    last: Annotated[int | None, Option("Only so many of the latest.", "N", minimum=1)] = None


@frozen(slots=False)
class Status(Followed, Request[Job]):
    """A job's record."""

    route = "GET /jobs/{job}"
    job: _JobId
    wait: Annotated[bool, Option("Wait for it to end.", is_local=True)] = False


@frozen(slots=False)
class Cancel(Request[Job]):
    """Stop a job. What it finished is kept, and `retry` goes on from there."""

    route = "POST /jobs/{job}/cancel"
    job: _JobId


@frozen(slots=False)
class Retry(Detachable, Request[Job]):
    """Try a job's failed files again, and finish it if it was stopped. Its id stays."""

    route = "POST /jobs/{job}/retry"
    job: _JobId


@frozen(slots=False)
class Workers(Request[list[Worker]]):
    """The cluster's live workers. Embedded, there are none."""

    route = "GET /workers"


@frozen(slots=False)
class Models(Request[list[Version]]):
    """The kept versions of the archive's model, oldest first."""

    route = "GET /models"


@frozen(slots=False)
class RollBack(Request[None]):
    """Make a kept version current. Corrections and verdicts stay as they are."""

    route = "PUT /models/current"
    version: Annotated[str | None, Option("By default, the one before the current one.")] = None


@frozen(slots=False, kw_only=True)
class Gc(Request[Collected]):
    """Clear the store of what no kept model, indexed track or live job needs."""

    route = "POST /gc"
    keep: Annotated[
        int, Option("Each archive keeps its last N models, and its current one.", "N", minimum=1)
    ] = 3
    job_days: Annotated[
        float | None,
        Option(
            "Also remove ended jobs of this age, with their results.",
            "DAYS",
            flags=("--jobs-older-than",),
            minimum=0,
            maximum=100_000,
        ),
    ] = None
    dry_run: Annotated[bool, Option("Only say what would be removed.")] = False


@frozen(slots=False, kw_only=True)
class Check(Followed, Request[list[Problem]]):
    """Read the whole store, and name what is damaged."""

    route = "POST /check"
    repair: Annotated[
        bool, Option("Mend it, or make it again, or else move it to the store's `damaged` folder.")
    ] = False
