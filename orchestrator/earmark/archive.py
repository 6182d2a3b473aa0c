"""The Python API. The command line is a thin layer over it."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Unpack, cast

from platformdirs import user_data_dir

from earmark import arguments, collecting, history
from earmark.arguments import Filtering, Indexing, PathLike, Ranking, Sources, Tagging, Teaching
from earmark.collecting import Collected
from earmark.fence import Fence
from earmark.history import Version
from earmark.jobs import life
from earmark.jobs.backend import Backend
from earmark.jobs.driver import Progress
from earmark.jobs.outages import patient
from earmark.jobs.plan import Plan
from earmark.jobs.record import Job, load_job, load_jobs
from earmark.playing import Playable, entries_of
from earmark.stages import evaluation, planning, results, submitting, tagging
from earmark.stages.forecast import Forecast, forecast
from earmark.stages.tally import Evaluation, evaluation_of
from earmark_core.errors import NotFoundError, UsageError
from earmark_core.queries.browsing import Cluster, browse, clusters
from earmark_core.queries.duplicates import Duplicates, duplicates
from earmark_core.queries.filters import allowed_entries
from earmark_core.queries.hits import Found, Hit
from earmark_core.queries.search import By, search
from earmark_core.queries.similar import Method, similar
from earmark_core.queries.tags import Tagged
from earmark_core.recipes import Recipe
from earmark_core.storage.corrections import Correction, load_corrections, save_correction
from earmark_core.storage.entries import Entry
from earmark_core.storage.published import Model, current_model
from earmark_core.storage.sources import SourceFile, look_at
from earmark_core.storage.store import open_store
from earmark_core.storage.versions import new_id
from earmark_workers import queries
from earmark_workers.units import Worker


@dataclass(frozen=True)
class IndexedFile:
    path: str
    seconds: float | None
    description: str | None
    error: str | None
    warning: str | None
    track: str | None
    fields: dict[str, str]

    @classmethod
    def of(cls, entry: Entry, corrections: dict[str, Correction]) -> "IndexedFile":
        path = entry.file.path
        said = corrections[path].words if path in corrections else entry.said or None
        return cls(
            path, entry.seconds, said, entry.error, entry.warning, entry.track, entry.text.fields
        )


class Hits(list[Hit]):
    """Best first. `unknown` holds the words that were left out, and `substituted` the stand-ins."""

    def __init__(self, found: Found) -> None:
        super().__init__(found.hits)
        self.unknown, self.substituted = found.unknown, found.substituted


class Archive:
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
        self._fence = Fence(None)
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

    @property
    def store(self) -> str:
        return self._backend.store.address

    def index(
        self,
        sources: Sources,
        *,
        detach: bool = False,
        progress: Progress | None = None,
        **settings: Unpack[Indexing],
    ) -> Job:
        """Add files and folders, or bring them up to date, then learn and publish a model.

        Settings that are not given are as when the source was last indexed. Files that cannot be
        read are in the job's `failed`. `progress` is called with the job as it advances. With
        `detach` the job is returned once it is queued, for `serve` to drive.
        """
        plan = self._index_plan(sources, settings)[1]
        return self._run("index", plan.scope, plan, detach, progress)

    def preview(self, sources: Sources, **settings: Unpack[Indexing]) -> Forecast:
        """What `index` would change, with a rough estimate of its time and disk."""
        model, plan, recipe = self._index_plan(sources, settings)
        with self._backend.runner() as runner:
            return forecast(model, plan, recipe, runner.capacity, uploads=self._backend.uploads)

    def remove(
        self, paths: Sources, *, detach: bool = False, progress: Progress | None = None
    ) -> Job:
        """Forget sources, or files or folders within them. No audio is touched."""
        plan = planning.to_remove(self._model(), arguments.paths(paths))
        return self._run("index", plan.removed, plan, detach, progress)

    def relocate(
        self,
        old: PathLike,
        new: PathLike,
        *,
        detach: bool = False,
        progress: Progress | None = None,
    ) -> Job:
        """Follow a folder or a drive to its new place, without reading it again."""
        [before], [after] = arguments.paths(old), arguments.paths(new)
        self._fence.check([after])
        plan = self._fence.confine(planning.to_relocate(self._model(), before, after))
        return self._run("index", [before, after], plan, detach, progress)

    def describe(self, path: PathLike, words: str) -> None:
        """Correct a file's description, for good. No words take the correction back.

        It shows at once, and teaches the next model.
        """
        [path] = arguments.paths(path)
        if not (found := self._model().catalogue.find(path=path)):
            raise NotFoundError(f"{path} is not in archive {self.name!r}. Index it first.")
        correction = Correction(path, found[0][1].track, arguments.check_words(words).strip())
        save_correction(self._backend.store, self.name, correction)

    def search(self, words: str, *, by: By = "both", **settings: Unpack[Ranking]) -> Hits:
        """The tracks that best fit the words. Raises UnknownWordsError if it knows none of them.

        A "quoted phrase" must occur whole, and a -word must not occur.
        """
        arguments.check_choice(by, By, "by")
        words, wanted = arguments.check_words(words), arguments.wanted_of(settings)
        return self._hits(self._backend.ask(self.name, search, words=words, by=by, wanted=wanted))

    def similar(
        self,
        examples: Sources = (),
        *,
        tracks: Sequence[str] = (),
        words: str = "",
        method: Method = "default",
        start: float | None = None,
        end: float | None = None,
        **settings: Unpack[Ranking],
    ) -> Hits:
        """The tracks that sound most like some files, or like `tracks` of the archive, by id.

        `start` and `end` take a part of each example. `words` must fit as well.
        """
        arguments.check_choice(method, Method, "method")
        arguments.check_stretch(start, end)
        words, wanted = arguments.check_words(words), arguments.wanted_of(settings)
        files = [*map(look_at, arguments.paths(examples) if examples or not tracks else ())]
        files += [SourceFile(track, error="the archive has no such track") for track in tracks]
        if len(files) > arguments.MOST_EXAMPLES:
            raise UsageError(f"Give up to {arguments.MOST_EXAMPLES} examples.")
        files = [replace(file, start=start or 0, end=end) for file in files]
        with self._backend.within_reach(files) as files:
            ask = self._backend.ask
            found = ask(
                self.name, similar, examples=files, method=method, words=words, wanted=wanted
            )
        return self._hits(found)

    def duplicates(self) -> list[Duplicates]:
        """Groups of exact copies, and of one recording at another level, rate or codec."""
        return duplicates(self._model())

    def tag(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Tagging]
    ) -> Iterator[Tagged]:
        """Words for each file, which need not be in the archive. Work advances as you iterate."""
        paths, asked = arguments.paths(sources), arguments.asked_of(settings)
        backend, found = self._backend, tagging.list_files(paths)
        if tagging.are_few(found):
            with backend.within_reach(list(found.values())) as sent:
                files = dict(zip(found, sent, strict=True))
                lines = backend.ask(self.name, queries.tag, files=files, asked=asked)
            if lines is not None:
                return iter(lines)
        plan = tagging.plan(self._model(), found, asked)
        job = Job(new_id(), "tag", self.name, paths)

        def steps() -> Iterator[Job]:
            held = submitting.submit(backend, job, plan, progress)
            yield from life.see_through(backend, job, held, submitting.work, progress)

        return results.as_they_come(patient(backend.store, lambda _: None), job.id, steps())

    def submit_tagging(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Tagging]
    ) -> Job:
        """Queue a tagging job for `serve` to drive. All its `results` come from today's model."""
        paths, asked = arguments.paths(sources), arguments.asked_of(settings)
        self._fence.check(paths)
        plan = tagging.plan(self._model(), tagging.list_files(paths), asked)
        return self._run("tag", paths, self._fence.confine(plan), True, progress)

    def results(self, job: str) -> Iterator[Tagged]:
        """What a tagging job has finished so far, in the order of its files."""
        return (line for _, part in results.parts(self._backend.store, job) for line in part)

    def evaluate(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Teaching]
    ) -> Evaluation:
        """Test a recipe on held-out tracks: each `fold` of the sheet in turn, or a seeded fifth."""
        return evaluation_of(self._evaluation(sources, settings, False, progress))

    def submit_evaluation(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Teaching]
    ) -> Job:
        """Queue an evaluation for `serve` to drive. Its measures end up in the job's `result`."""
        return self._evaluation(sources, settings, True, progress)

    def tracks(self, *, after: str = "", **settings: Unpack[Filtering]) -> Iterator[IndexedFile]:
        """Every path in the archive, failed ones too, in order, from the one `after` a path."""
        arguments.only(settings, Filtering)
        model, corrections = self._model(), load_corrections(self._backend.store, self.name)
        allowed = allowed_entries(model, arguments.filters_of(settings))
        return (IndexedFile.of(e, corrections) for e in model.catalogue.entries(after, allowed))

    def track(self, track: str) -> IndexedFile:
        """By the id that hits and `tracks` give."""
        entry = entries_of(self._model(), track)[0]
        return IndexedFile.of(
            entry, load_corrections(self._backend.store, self.name, [entry.file.path])
        )

    def tag_track(
        self, track: str, *, start: float = 0, end: float | None = None, **settings: Unpack[Tagging]
    ) -> list[Tagged]:
        """Words for up to two minutes of an indexed track."""
        part = Playable.of(self._model(), track).part(start, end)
        asked = arguments.asked_of(settings)
        return self._backend.ask(self.name, queries.tag, files={part.path: part}, asked=asked) or []

    def words(self, start: str = "") -> list[str]:
        """The archive's commonest words that begin so."""
        model = self._model()
        found = model.catalogue.spellings(arguments.check_words(start).lower(), limit=200)
        return list(filter(model.manifest.recipe.tongue.teaches, found))[:12]

    def clusters(self) -> list[Cluster]:
        """A map of the archive: acoustic clusters, each named by its words, largest first."""
        return clusters(self._model())

    def browse(self, number: int, **settings: Unpack[Ranking]) -> Hits:
        """A cluster's tracks, the most typical first."""
        wanted = arguments.wanted_of(settings)
        return self._hits(self._backend.ask(self.name, browse, number=number, wanted=wanted))

    def jobs(self, *, last: int | None = None) -> list[Job]:
        """This archive's jobs, oldest first."""
        self._backend.check()
        found = load_jobs(self._backend.store, self.name, last=last)
        return [life.observed(self._backend, job) for job in found]

    def status(self, job: str, *, wait: bool = False, progress: Progress | None = None) -> Job:
        """A job's record. With `wait`, once the job has ended."""
        found = life.observed(self._backend, load_job(self._backend.store, job))
        return life.await_end(self._backend, found, progress) if wait else found

    def cancel(self, job: str) -> Job:
        """Stop a job. What it finished is kept, and `retry` goes on from there."""
        return life.cancel(self._backend, load_job(self._backend.store, job))

    def retry(self, job: str, *, detach: bool = False, progress: Progress | None = None) -> Job:
        """Try a job's failed files again, and finish it if it was stopped. Its id stays."""
        found = load_job(self._backend.store, job)
        found.detached = detach
        return self._finish(
            found, submitting.resubmit(self._backend, found, self._fence, progress), progress
        )

    def workers(self) -> list[Worker]:
        """The cluster's live workers. Embedded, there are none."""
        return self._backend.workers()

    def models(self) -> list[Version]:
        """The kept versions of this archive's model, oldest first."""
        return history.list_versions(self._backend.store, self.name)

    def roll_back(self, version: str | None = None) -> None:
        """Make a kept version current: by default the one before the current one."""
        history.roll_back(self._backend, self.name, version)

    def gc(
        self, *, keep: int = 3, job_days: float | None = None, dry_run: bool = False
    ) -> Collected:
        """Clear the whole store of what no kept model, indexed track or live job needs.

        Each archive keeps its current model and its last `keep`. Ended jobs and their results
        stay, unless they are older than `job_days`.
        """
        if keep < 1:
            raise UsageError(f"keep must be 1 or more, not {keep}.")
        return collecting.collect(self._backend, keep=keep, job_days=job_days, dry_run=dry_run)

    def _model(self) -> Model:
        return self._backend.shelf.current(self.name)

    def _evaluation(
        self, sources: Sources, settings: Teaching, detach: bool, progress: Progress | None
    ) -> Job:
        arguments.only(settings, Teaching)
        given = cast(Indexing, {**settings, "describe_from": ["sheet"]})
        wanted = arguments.sources_of(sources, given)
        self._fence.check((source.path for source in wanted), [wanted[0].sheet])
        choices = arguments.choices_of(given)
        choices.recipe_after(None)  # A wrong one is refused before there is a job.
        plan = replace(self._fence.confine(evaluation.plan(wanted)), choices=choices)
        return self._run("evaluate", [source.path for source in wanted], plan, detach, progress)

    def _hits(self, found: Found) -> Hits:
        """With corrections that are newer than the model."""
        fixed = load_corrections(self._backend.store, self.name, [hit.path for hit in found.hits])
        hits = [
            replace(h, description=fixed[h.path].words) if h.path in fixed else h
            for h in found.hits
        ]
        return Hits(replace(found, hits=hits))

    def _index_plan(self, sources: Sources, given: Indexing) -> tuple[Model | None, Plan, Recipe]:
        arguments.only(given, Indexing)
        wanted, choices = arguments.sources_of(sources, given), arguments.choices_of(given)
        model = current_model(self._backend.store, self.name)
        recipe = choices.recipe_after(model)
        scope = [source.path for source in wanted]
        wanted = planning.with_remembered(self._backend.store, self.name, model, wanted)
        self._fence.check(scope, (source.sheet for source in wanted))
        plan = self._fence.confine(planning.to_index(model, wanted, scope))
        return model, replace(plan, choices=choices), recipe

    def _run(
        self, kind: str, sources: list[str], plan: Plan, detach: bool, progress: Progress | None
    ) -> Job:
        job = Job(new_id(), kind, self.name, sources, detached=detach)
        return self._finish(job, submitting.submit(self._backend, job, plan, progress), progress)

    def _finish(self, job: Job, held: life.Held, progress: Progress | None) -> Job:
        if job.detached:
            held.lease.release()
            return job
        return deque(life.see_through(self._backend, job, held, submitting.work, progress), 1)[0]
