"""Long lists, a page at a time, as the server sends them and the client reads them."""

from dataclasses import dataclass

from earmark.archive import IndexedFile
from earmark_core.queries.tags import Tagged


@dataclass(frozen=True)
class TrackPage:
    tracks: list[IndexedFile]
    next: str | None  # the `after` of the next page


@dataclass(frozen=True)
class ResultPage:
    results: list[Tagged]
    next: int | None  # the `page` to ask for next, or null once the job has ended and all are read
