"""Routes for long lists: tracks and a tagging job's results, in pages or as one file."""

import io
from collections.abc import Generator, Iterable
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import quote, unquote

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from earmark.api import requests
from earmark.api.results import ResultPage, TrackPage
from earmark.exports.files import write
from earmark.server.forms import Form, Served, form_of
from earmark.server.replies import ClosingStream, reply
from earmark.server.routes import own_job
from earmark_core.errors import EarmarkError
from earmark_core.index.options import MAX_HITS
from earmark_core.index.tagging import Tagged

_LINES_A_PAGE = 1000

if TYPE_CHECKING:
    _TracksForm = Form
else:
    _TracksForm = form_of(requests.Tracks, limit=(int, Field(_LINES_A_PAGE, ge=1, le=MAX_HITS)))
router = APIRouter(prefix="/api")


@router.get("/tracks", response_model=TrackPage)
def tracks(archive: Served, form: Annotated[_TracksForm, Query()]) -> Response:
    """What is indexed, and what failed, in order of path. Pass a page's `next` as `after`."""
    values = dict(form)
    limit, after = values.pop("limit"), unquote(values.pop("after"), errors="surrogateescape")
    page = list(islice(archive.tracks(after=after, **values), limit))
    is_full = len(page) == limit
    return reply(
        TrackPage(page, quote(page[-1].path, errors="surrogateescape") if is_full else None)
    )


@router.get("/jobs/{job}/results", response_model=ResultPage)
def results(archive: Served, job: str, page: Annotated[int, Query(ge=0, le=10**8)] = 0) -> Response:
    """About a thousand lines a page. While the job runs, a page may be empty and have a `next`."""
    ended, lines = own_job(archive, job).ended, list[Tagged]()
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
    """All the results as one file. A line says so for each file that the job has not reached."""
    record = own_job(archive, job)
    lines: Iterable[Tagged] = archive.results(job)
    if is_partial := record.state != "done":
        lacking = {line.path: line for line in archive.unfinished(job)}
        if lacking and format == "raven":
            raise EarmarkError(
                f"Job {job} is {record.state}, and lacks {len(lacking):,} files. A Raven table "
                "cannot say which. Download csv or jsonl, or let the job finish."
            )
        lines = chain((line for line in lines if line.path not in lacking), lacking.values())
    scratch = TemporaryFile()  # noqa: SIM115  The reply closes it, once it is sent.
    encoding = "utf-8-sig" if format == "csv" else "utf-8"
    saved = io.TextIOWrapper(scratch, encoding, "backslashreplace", newline="")
    write(lines, format, saved)
    saved.seek(0)

    def chunks() -> Generator[bytes, None, None]:
        with saved:
            yield from iter(lambda: saved.buffer.read(1 << 20), b"")

    name = f"{job}{'.partial' * is_partial}.{'selections.txt' if format == 'raven' else format}"
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Type": "text/plain; charset=utf-8",
    }
    return ClosingStream(chunks(), 200, headers)
