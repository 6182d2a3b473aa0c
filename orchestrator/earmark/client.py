"""An archive on another machine, through its HTTP API."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, Unpack
from urllib.parse import quote

import httpx

from earmark import arguments
from earmark.archive import Hits, IndexedFile
from earmark.arguments import Filtering, Indexing, PathLike, Ranking, Sources, Tagging, Teaching
from earmark.collecting import Collected
from earmark.history import Version
from earmark.jobs.driver import Progress
from earmark.jobs.outages import patiently
from earmark.jobs.record import Job, JobFailedError
from earmark.pages import ResultPage, TrackPage
from earmark.stages import tagging
from earmark.stages.forecast import Forecast
from earmark.stages.tally import Evaluation, evaluation_of
from earmark_core import errors
from earmark_core.queries.browsing import Cluster
from earmark_core.queries.duplicates import Duplicates
from earmark_core.queries.hits import Found
from earmark_core.queries.search import By
from earmark_core.queries.similar import Method
from earmark_core.queries.tags import Tagged
from earmark_core.storage.formats import from_json, to_json
from earmark_core.storage.sources import SourceFile, unreadable
from earmark_workers.units import Worker

T = TypeVar("T")


class RemoteArchive:
    """It has the methods of `Archive`, where they are described.

    `tag` and `similar` upload files that are on this machine. All other paths are the server's.
    """

    def __init__(self, url: str, token: str | None = None) -> None:
        try:
            address = httpx.URL(url)
            if address.scheme not in ("http", "https") or not address.host or address.userinfo:
                raise httpx.InvalidURL("")
        except httpx.InvalidURL:
            raise errors.UsageError("A server is http://HOST:PORT or https://HOST.") from None
        self.store, token = url.rstrip("/"), token or os.environ.get("EARMARK_TOKEN")
        self._http = httpx.Client(
            base_url=f"{self.store}/api",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(None, connect=5),
            transport=httpx.HTTPTransport(retries=1),
        )
        session = self._get(dict[str, Any], "/session")
        if session["access"] == "none":
            raise errors.ForbiddenError(f"{self.store} needs a token. Check EARMARK_TOKEN.")
        self.name: str = session["archive"]

    def index(
        self,
        sources: Sources,
        *,
        detach: bool = False,
        progress: Progress | None = None,
        **settings: Unpack[Indexing],
    ) -> Job:
        job = self._send(Job, "POST", "/jobs/index", _about(sources, settings))
        return job if detach else self._finish(job, progress)

    def preview(self, sources: Sources, **settings: Unpack[Indexing]) -> Forecast:
        return self._send(Forecast, "POST", "/preview", _about(sources, settings))

    def remove(
        self, paths: Sources, *, detach: bool = False, progress: Progress | None = None
    ) -> Job:
        job = self._send(Job, "POST", "/jobs/remove", {"paths": arguments.paths(paths)})
        return job if detach else self._finish(job, progress)

    def relocate(
        self,
        old: PathLike,
        new: PathLike,
        *,
        detach: bool = False,
        progress: Progress | None = None,
    ) -> Job:
        places = {"old": arguments.paths(old)[0], "new": arguments.paths(new)[0]}
        job = self._send(Job, "POST", "/jobs/relocate", places)
        return job if detach else self._finish(job, progress)

    def describe(self, path: PathLike, words: str) -> None:
        self._send(
            type(None), "PUT", "/description", {"path": arguments.paths(path)[0], "words": words}
        )

    def search(self, words: str, *, by: By = "both", **settings: Unpack[Ranking]) -> Hits:
        return Hits(
            self._get(Found, "/search", words=arguments.check_words(words), by=by, **settings)
        )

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
        paths = arguments.paths(examples) if examples or not tracks else []
        here = [path for path in paths if os.path.isfile(path)]
        there = [*tracks, *(path for path in paths if path not in here)]
        given = {"tracks": there, "words": words, "method": method, "start": start, "end": end}
        if here:
            return Hits(self._upload(Found, "/similar", here, {**given, **settings}))
        return Hits(self._get(Found, "/similar", **given, **settings))

    def tag(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Tagging]
    ) -> Iterator[Tagged]:
        paths = arguments.paths(sources)
        if not any(map(os.path.lexists, paths)):
            return self.results(self._finish(self.submit_tagging(paths, **settings), progress).id)
        found = tagging.list_files(paths)
        return (line for file in found.values() for line in self._tag_one(file, settings))

    def submit_tagging(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Tagging]
    ) -> Job:
        return self._send(Job, "POST", "/jobs/tag", _about(sources, settings))

    def results(self, job: str) -> Iterator[Tagged]:
        def pages(page: ResultPage) -> Iterator[Tagged]:
            yield from page.results
            while page.results and page.next is not None:
                page = self._get(ResultPage, f"{_job(job)}/results", page=page.next)
                yield from page.results

        return pages(self._get(ResultPage, f"{_job(job)}/results"))

    def evaluate(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Teaching]
    ) -> Evaluation:
        return evaluation_of(self._finish(self.submit_evaluation(sources, **settings), progress))

    def submit_evaluation(
        self, sources: Sources, *, progress: Progress | None = None, **settings: Unpack[Teaching]
    ) -> Job:
        return self._send(Job, "POST", "/jobs/evaluate", _about(sources, settings))

    def tracks(self, *, after: str = "", **settings: Unpack[Filtering]) -> Iterator[IndexedFile]:
        def pages(page: TrackPage) -> Iterator[IndexedFile]:
            yield from page.tracks
            while page.next:
                page = self._get(TrackPage, "/tracks", after=page.next, **settings)
                yield from page.tracks

        return pages(self._get(TrackPage, "/tracks", after=quote(os.fsencode(after)), **settings))

    def track(self, track: str) -> IndexedFile:
        return self._get(IndexedFile, f"/tracks/{quote(track, safe='')}")

    def tag_track(
        self, track: str, *, start: float = 0, end: float | None = None, **settings: Unpack[Tagging]
    ) -> list[Tagged]:
        path = f"/tracks/{quote(track, safe='')}/tags"
        return self._get(list[Tagged], path, start=start, end=end, **settings)

    def words(self, start: str = "") -> list[str]:
        return self._get(list[str], "/words", start=start)

    def clusters(self) -> list[Cluster]:
        return self._get(list[Cluster], "/clusters")

    def browse(self, number: int, **settings: Unpack[Ranking]) -> Hits:
        return Hits(self._get(Found, f"/clusters/{number}", **settings))

    def duplicates(self) -> list[Duplicates]:
        return self._get(list[Duplicates], "/duplicates")

    def jobs(self, *, last: int | None = None) -> list[Job]:
        return self._get(list[Job], "/jobs", last=last)

    def status(self, job: str, *, wait: bool = False, progress: Progress | None = None) -> Job:
        found = self._get(Job, _job(job))

        def show(reason: str | None) -> None:
            if progress:
                progress(replace(found, waiting=reason))

        while wait and not found.ended:
            show(found.waiting)
            time.sleep(0.25)
            found = patiently(lambda: self._get(Job, _job(job)), show)
        return found

    def cancel(self, job: str) -> Job:
        return self._send(Job, "POST", f"{_job(job)}/cancel")

    def retry(self, job: str, *, detach: bool = False, progress: Progress | None = None) -> Job:
        found = self._send(Job, "POST", f"{_job(job)}/retry")
        return found if detach else self._finish(found, progress)

    def workers(self) -> list[Worker]:
        return self._get(list[Worker], "/workers")

    def models(self) -> list[Version]:
        return self._get(list[Version], "/models")

    def roll_back(self, version: str | None = None) -> None:
        self._send(type(None), "PUT", "/models/current", {"version": version})

    def gc(
        self, *, keep: int = 3, job_days: float | None = None, dry_run: bool = False
    ) -> Collected:
        given = {"keep": keep, "job_days": job_days, "dry_run": dry_run}
        return self._send(Collected, "POST", "/gc", given)

    def _finish(self, job: Job, progress: Progress | None) -> Job:
        job = self.status(job.id, wait=True, progress=progress)
        if progress:
            progress(job)
        if job.state != "done":
            raise JobFailedError(job)
        return job

    def _tag_one(self, file: SourceFile, settings: Tagging) -> list[Tagged]:
        if file.error:
            return [Tagged(file.path, [], error=file.error)]
        try:
            lines = self._upload(list[Tagged], "/tag", [file.path], settings)
        except (OSError, errors.TooLongError) as error:
            reason = unreadable(error) if isinstance(error, OSError) else str(error)
            return [Tagged(file.path, [], error=reason)]
        return [replace(line, path=file.path) for line in lines]

    def _get(self, kind: type[T], path: str, /, **given: Any) -> T:
        return self._call(kind, "GET", path, params=_query(given))

    def _send(self, kind: type[T], method: str, path: str, body: Any = None) -> T:
        headers = {"Content-Type": "application/json"}
        return self._call(kind, method, path, content=to_json(body), headers=headers)

    def _upload(
        self, kind: type[T], path: str, files: Iterable[str], given: Mapping[str, Any]
    ) -> T:
        with ExitStack() as stack:
            parts = [
                (
                    "files",
                    (
                        Path(name).name.encode(errors="replace").decode(),
                        stack.enter_context(Path(name).open("rb")),
                    ),
                )
                for name in files
            ]
            return self._call(kind, "POST", path, params=_query(given), files=parts)

    def _call(self, kind: type[T], method: str, path: str, **more: Any) -> T:
        try:
            reply = self._http.request(method, path, **more)
        except httpx.TransportError as error:
            raise errors.OutageError(
                f"The server at {self.store} cannot be reached ({error})."
            ) from None
        try:
            if reply.is_success:
                return from_json(reply.content or b"null", kind)
            problem = reply.json()
            name, message = problem["error"], problem["message"]
        except (ValueError, KeyError, TypeError):
            raise errors.OutageError(
                f"{self.store} answered {reply.status_code}, but not as Earmark does."
            ) from None
        if name == "UnknownWordsError":
            raise errors.UnknownWordsError(message, problem["suggestions"])
        if reply.status_code in (413, 503):
            raise (errors.TooLongError if reply.status_code == 413 else errors.OutageError)(message)
        raise (
            getattr(errors, name, errors.EarmarkError)
            if name.endswith("Error")
            else errors.EarmarkError
        )(message)


def _job(job: str) -> str:
    return f"/jobs/{quote(job, safe='').replace('.', '%2E')}"


def _query(given: Mapping[str, Any]) -> dict[str, Any]:
    found = {name: value for name, value in given.items() if value is not None}
    return found | ({"folders": arguments.paths(found["folders"])} if found.get("folders") else {})


def _about(sources: Sources, settings: Mapping[str, Any]) -> dict[str, Any]:
    found = {**settings, "sources": arguments.paths(sources)}
    for name in ("description_columns", "label_columns", "describe_from"):
        if isinstance(found.get(name), str):
            found[name] = [found[name]]
    sheet = found.get("descriptions")
    return found | ({"descriptions": arguments.paths(sheet)[0]} if sheet else {})
