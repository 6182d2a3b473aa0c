"""Routes that ask the published model."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, TypeVar
from urllib.parse import quote, unquote

import anyio
from fastapi import APIRouter, Query, Request, Response, UploadFile

from earmark import Cluster, Duplicates, Hits, Tagged
from earmark.pages import TrackPage
from earmark.server import forms
from earmark.server.forms import Served
from earmark.server.replies import reply
from earmark_core.errors import EarmarkError, TooLongError, UsageError
from earmark_core.queries.hits import Found

T = TypeVar("T")

LONGEST_UPLOAD = 12 * 3600  # seconds, decoded
MOST_UPLOADS = 100  # files in one request

router = APIRouter(prefix="/api", tags=["queries"])


def _found(hits: Hits) -> Response:
    return reply(Found(list(hits), hits.unknown, hits.substituted))


@router.get("/search", response_model=Found)
def search(archive: Served, form: Annotated[forms.Searching, Query()]) -> Response:
    """Find tracks from words."""
    return _found(archive.search(**form.given()))


@router.get("/similar", response_model=Found)
def similar(archive: Served, form: Annotated[forms.Likening, Query()]) -> Response:
    """Find tracks that sound like some of the archive's own."""
    return _found(archive.similar(**form.given()))


@router.post("/similar", response_model=Found)
async def similar_to_uploads(
    request: Request,
    archive: Served,
    files: list[UploadFile],
    form: Annotated[forms.Likening, Query()],
) -> Response:
    """Find tracks that sound like some files. The first ten minutes of each are heard."""
    return _found(
        await _with_uploads(request, files, lambda own: archive.similar(own, **form.given()))
    )


@router.post("/tag", response_model=list[Tagged])
async def tag(
    request: Request,
    archive: Served,
    files: list[UploadFile],
    form: Annotated[forms.Tagging, Query()],
) -> Response:
    """Put words to some files, of up to 2 GB together and 12 hours each."""

    def run(names: dict[str, str]) -> list[Tagged]:
        jobs: set[str] = set()  # a long file is heard as a job, of which nothing is kept
        lines = list(
            archive.tag(
                names, longest=LONGEST_UPLOAD, progress=lambda job: jobs.add(job.id), **form.given()
            )
        )
        for job in jobs:
            archive.forget(job)
        if len(names) == 1 and (error := lines[0].error or "").endswith("the limit"):
            raise TooLongError(f"{names[lines[0].path]} is refused: {error}.")
        return [replace(line, path=names[line.path]) for line in lines]

    return reply(await _with_uploads(request, files, run))


@router.get("/tracks", response_model=TrackPage)
def tracks(archive: Served, form: Annotated[forms.Listing, Query()]) -> Response:
    """What is indexed, and what failed, in order of path."""
    after = unquote(form.after, errors="surrogateescape")
    page = list(islice(archive.tracks(after=after, **form.given("after", "limit")), form.limit))
    more = len(page) == form.limit
    return reply(TrackPage(page, quote(page[-1].path, errors="surrogateescape") if more else None))


@router.get("/words", response_model=list[str])
def words(archive: Served, start: Annotated[str, Query(max_length=100)] = "") -> Response:
    """The archive's commonest words that begin so."""
    return reply(archive.words(start))


@router.get("/clusters", response_model=list[Cluster])
def clusters(archive: Served) -> Response:
    """The acoustic clusters, each named by its words."""
    return reply(archive.clusters())


@router.get("/clusters/{number}", response_model=Found)
def browse(archive: Served, number: int, form: Annotated[forms.Ranking, Query()]) -> Response:
    """A cluster's tracks, the most typical first."""
    return _found(archive.browse(number, **form.given()))


@router.get("/duplicates", response_model=list[Duplicates])
def duplicates(archive: Served) -> Response:
    return reply(archive.duplicates())


@router.put("/description", status_code=204)
def describe(archive: Served, form: forms.Describing) -> None:
    """Correct a file's description. No words take the correction back."""
    archive.describe(**form.given())


async def _with_uploads(
    request: Request, files: list[UploadFile], work: Callable[[dict[str, str]], T]
) -> T:
    """`work` gets the path of each saved file with its name. It runs apart from the searches."""
    if len(files) > MOST_UPLOADS:
        raise UsageError(f"Send up to {MOST_UPLOADS} files at a time.")

    def run() -> T:
        with TemporaryDirectory(prefix="earmark-") as folder:
            names = {
                str(Path(folder, f"{n:03}")): file.filename or "" for n, file in enumerate(files)
            }
            for path, file in zip(names, files, strict=True):
                with Path(path).open("wb") as copy:
                    shutil.copyfileobj(file.file, copy, 1 << 20)
            try:
                return work(names)
            except EarmarkError as error:
                for path, name in names.items():
                    error.args = (str(error).replace(path, name),)
                raise

    return await anyio.to_thread.run_sync(run, limiter=request.app.state.uploading)
