"""An archive on another machine, through its HTTP API."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote

import attrs
import httpx

from earmark.api import requests
from earmark.api.base import BaseArchive
from earmark.api.requests import Request
from earmark.api.results import Hits, IndexedFile, ResultPage, TrackPage
from earmark.jobs.driver import Progress
from earmark.jobs.outages import retry_outages
from earmark.jobs.record import Job, JobFailedError
from earmark.pipelines.metrics import evaluation_of
from earmark.pipelines.tag import list_files, unless_no_file_was_read
from earmark_core import errors
from earmark_core.index.hits import Found
from earmark_core.index.options import Options, TagOptions, options_of
from earmark_core.index.tagging import Tagged
from earmark_core.store.codec import from_json, to_json
from earmark_core.store.sources import SourceFile, unreadable

T = TypeVar("T")


class RemoteArchive(BaseArchive):
    """`tag` and `similar` upload files that are on this machine. Other paths are the server's."""

    def __init__(self, url: str, token: str | None = None) -> None:
        try:
            address = httpx.URL(url)
            if address.scheme not in ("http", "https") or not address.host or address.userinfo:
                raise httpx.InvalidURL("")
        except httpx.InvalidURL:
            raise errors.UsageError("A server is http://HOST:PORT or https://HOST.") from None
        self._url, token = url.rstrip("/"), token or os.environ.get("EARMARK_TOKEN")
        self._http = httpx.Client(
            base_url=f"{self._url}/api",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(None, connect=5),
            transport=httpx.HTTPTransport(retries=1),
        )
        session = self._call(dict[str, Any], "GET", "/session")
        if session["access"] == "none":
            raise errors.ForbiddenError(f"{self._url} needs a token. Check EARMARK_TOKEN.")
        self.name = session["archive"]

    @property
    def store(self) -> str:
        return self._url

    def send(self, request: Request[T]) -> T:
        """Most requests are one call of their route. These take uploads, pages or waiting."""
        result: Any
        match request:
            case requests.Detachable(detach=False):
                result = self._finish(self._call_route(request), request.progress)
            case requests.Evaluate():
                job = self.send(request.as_options(requests.SubmitEvaluation))
                result = evaluation_of(self._finish(job, request.progress))
            case requests.Status(wait=True):
                result = self._wait(self._call_route(request), request.progress)
            case requests.Similar():
                result = self._similar(request)
            case requests.Tag():
                result = self._tag(request)
            case requests.Tracks():
                result = self._tracks(request)
            case requests.Results():
                result = self._results(request.job)
            case _:
                result = self._call_route(request)
        return cast(T, result)

    def _call_route(self, request: Request[Any]) -> Any:
        method, path = request.route.split()
        values, kind = _wire_values(request), request.result_type()
        in_path = {name: _escape(values.pop(name)) for name in [*values] if f"{{{name}}}" in path}
        path = path.format(**in_path)
        if kind is Hits:
            return Hits(self._call(Found, method, path, params=values))
        if method == "GET":
            return self._call(kind, method, path, params=values)
        headers = {"Content-Type": "application/json"}
        return self._call(kind, method, path, content=to_json(values), headers=headers)

    def _similar(self, request: requests.Similar) -> Any:
        here = [path for path in request.examples if os.path.isfile(path)]
        there = [*request.tracks, *(path for path in request.examples if path not in here)]
        request = attrs.evolve(request, tracks=there)
        if here:
            return Hits(self._upload(Found, "/similar", here, request))
        return self._call_route(request)

    def _tag(self, request: requests.Tag) -> Iterator[Tagged]:
        if not any(map(os.path.lexists, request.sources)):
            job = self.send(request.as_options(requests.SubmitTagging))
            with unless_no_file_was_read():
                self._finish(job, request.progress)
            return self._results(job.id)
        files, options = list_files(request.sources), request.as_options(TagOptions)
        return (line for file in files.values() for line in self._tag_one(file, options))

    def _tag_one(self, file: SourceFile, options: TagOptions) -> list[Tagged]:
        if file.error:
            return [Tagged(file.path, [], error=file.error)]
        try:
            lines = self._upload(list[Tagged], "/tag", [file.path], options)
        except (OSError, errors.TooLongError) as error:
            reason = unreadable(error) if isinstance(error, OSError) else str(error)
            return [Tagged(file.path, [], error=reason)]
        return [replace(line, path=file.path) for line in lines]

    def _tracks(self, request: requests.Tracks) -> Iterator[IndexedFile]:
        def fetch(after: str) -> TrackPage:
            values = _wire_values(request) | {"after": after}
            return self._call(TrackPage, "GET", "/tracks", params=values)

        def pages(page: TrackPage) -> Iterator[IndexedFile]:
            yield from page.tracks
            while page.next:
                yield from (page := fetch(page.next)).tracks

        return pages(fetch(quote(os.fsencode(request.after))))

    def _results(self, job: str) -> Iterator[Tagged]:
        def fetch(page: int) -> ResultPage:
            path = f"/jobs/{_escape(job)}/results"
            return self._call(ResultPage, "GET", path, params={"page": page})

        def pages(page: ResultPage) -> Iterator[Tagged]:
            yield from page.results
            while page.results and page.next is not None:
                yield from (page := fetch(page.next)).results

        return pages(fetch(0))

    def _wait(self, job: Job, progress: Progress | None) -> Job:
        def show(reason: str | None) -> None:
            if progress:
                progress(replace(job, waiting=reason))

        def poll() -> Job:
            return self.status(job.id)

        while not job.ended:
            show(job.waiting)
            time.sleep(0.25)
            job = retry_outages(poll, show)
        return job

    def _finish(self, job: Job, progress: Progress | None) -> Job:
        job = self._wait(job, progress)
        if progress:
            progress(job)
        if job.state != "done":
            raise JobFailedError(job)
        return job

    def _upload(self, kind: type[T], path: str, files: Iterable[str], options: Options) -> T:
        with ExitStack() as stack:
            parts = []
            for file in map(Path, files):
                name = file.name.encode(errors="replace").decode()
                parts.append(("files", (name, stack.enter_context(file.open("rb")))))
            return self._call(kind, "POST", path, params=_wire_values(options), files=parts)

    def _call(self, kind: type[T], method: str, path: str, **more: Any) -> T:
        try:
            reply = self._http.request(method, path, **more)
        except httpx.TransportError as error:
            message = f"The server at {self._url} cannot be reached ({error})."
            raise errors.OutageError(message) from None
        try:
            if reply.is_success:
                return from_json(reply.content or b"null", kind)
            problem = reply.json()
            name, message = problem["error"], problem["message"]
        except (ValueError, KeyError, TypeError):
            message = f"{self._url} answered {reply.status_code}, but not as Earmark does."
            raise errors.OutageError(message) from None
        if name == "UnknownWordsError":
            raise errors.UnknownWordsError(message, problem["suggestions"])
        name = {413: "TooLongError", 503: "OutageError"}.get(reply.status_code, name)
        raise getattr(errors, name if name.endswith("Error") else "", errors.EarmarkError)(message)


def _wire_values(options: Options) -> dict[str, Any]:
    names = (name for name, (_, option) in options_of(type(options)).items() if not option.is_local)
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _escape(value: object) -> str:
    return quote(str(value), safe="").replace(".", "%2E")
