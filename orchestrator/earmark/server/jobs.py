"""Routes that submit and follow jobs, and look after the store."""

import io
from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse

from earmark import Collected, Forecast, Job, NotFoundError, Tagged, Version, Worker
from earmark.exports import write
from earmark.pages import ResultPage
from earmark.server import forms
from earmark.server.forms import Served
from earmark.server.replies import reply
from earmark.service import Service
from earmark_core.storage.formats import to_json

_LINES_A_PAGE = 1000
_ACCEPTED: dict[str, Any] = {"response_model": Job, "status_code": 202}

Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="A repeat of the request gives the same job."),
]
router = APIRouter(prefix="/api", tags=["jobs"])


def _accepted(job: Job) -> Response:
    return reply(job, 202, Location=f"/api/jobs/{job.id}")


def _once(
    archive: Service, key: str | None, form: forms.Form, submit: Callable[[], Job]
) -> Response:
    request = to_json([type(form).__name__, form.given()])
    return _accepted(archive.once(key, request, submit) if key else submit())


def _own(archive: Service, job_id: str) -> Job:
    if (job := archive.status(job_id)).archive != archive.name:
        raise NotFoundError(f"There is no job {job_id!r}. `earmark jobs` lists them.")
    return job


@router.post("/jobs/index", **_ACCEPTED)
def index(archive: Served, form: forms.Indexing, key: Key = None) -> Response:
    return _once(archive, key, form, lambda: archive.index(detach=True, **form.given()))


@router.post("/jobs/tag", **_ACCEPTED)
def tag_in_bulk(archive: Served, form: forms.BulkTagging, key: Key = None) -> Response:
    return _once(archive, key, form, lambda: archive.submit_tagging(**form.given()))


@router.post("/jobs/evaluate", **_ACCEPTED)
def evaluate(archive: Served, form: forms.Teaching, key: Key = None) -> Response:
    """The measures are in the ended job's `result`."""
    return _once(archive, key, form, lambda: archive.submit_evaluation(**form.given()))


@router.post("/jobs/remove", **_ACCEPTED)
def remove(archive: Served, form: forms.Removing, key: Key = None) -> Response:
    return _once(archive, key, form, lambda: archive.remove(detach=True, **form.given()))


@router.post("/jobs/relocate", **_ACCEPTED)
def relocate(archive: Served, form: forms.Relocating, key: Key = None) -> Response:
    return _once(archive, key, form, lambda: archive.relocate(detach=True, **form.given()))


@router.post("/preview", response_model=Forecast)
def preview(archive: Served, form: forms.Indexing) -> Response:
    """What an index job would change."""
    return reply(archive.preview(**form.given()))


@router.get("/jobs", response_model=list[Job])
def jobs(archive: Served, last: Annotated[int | None, Query(ge=1)] = None) -> Response:
    """Oldest first."""
    return reply(archive.jobs(last=last))


@router.get("/jobs/{job}", response_model=Job)
def status(archive: Served, job: str) -> Response:
    return reply(_own(archive, job))


@router.post("/jobs/{job}/cancel", response_model=Job)
def cancel(archive: Served, job: str) -> Response:
    return reply(archive.cancel(_own(archive, job).id))


@router.post("/jobs/{job}/retry", **_ACCEPTED)
def retry(archive: Served, job: str) -> Response:
    return _accepted(archive.retry(_own(archive, job).id, detach=True))


@router.get("/jobs/{job}/results", response_model=ResultPage)
def results(archive: Served, job: str, page: Annotated[int, Query(ge=0, le=10**8)] = 0) -> Response:
    """About a thousand lines a page. While the job runs, a page may be empty and have a `next`."""
    ended, lines = _own(archive, job).ended, list[Tagged]()
    for number, part in archive.result_parts(job, page):
        # A reader that went past a gap would never come back for it.
        if len(lines) >= _LINES_A_PAGE or (number != page and not ended):
            return reply(ResultPage(lines, page))
        lines, page = lines + part, number + 1
    return reply(ResultPage(lines, None if ended else page))


@router.get("/jobs/{job}/download", response_class=StreamingResponse)
def download(
    archive: Served, job: str, format: Literal["csv", "jsonl", "raven"] = "csv"
) -> Response:
    """All the results so far, as one file."""
    scratch = TemporaryFile()  # noqa: SIM115  The reply closes it, once it is sent.
    encoding = "utf-8-sig" if format == "csv" else "utf-8"
    saved = io.TextIOWrapper(scratch, encoding, "backslashreplace", newline="")
    write(archive.results(_own(archive, job).id), format, saved)
    saved.seek(0)

    def chunks() -> Iterator[bytes]:
        with saved:
            yield from iter(lambda: saved.buffer.read(1 << 20), b"")

    name = f"{job}.{'selections.txt' if format == 'raven' else format}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks(), headers=headers, media_type="text/plain")


@router.get("/workers", response_model=list[Worker])
def workers(archive: Served) -> Response:
    return reply(archive.workers())


@router.get("/models", response_model=list[Version])
def models(archive: Served) -> Response:
    return reply(archive.models())


@router.put("/models/current", status_code=204)
def roll_back(archive: Served, form: forms.RollingBack) -> None:
    archive.roll_back(form.version)


@router.post("/gc", response_model=Collected)
def gc(archive: Served, form: forms.Collecting) -> Response:
    return reply(archive.gc(**form.given()))
