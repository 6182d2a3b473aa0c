"""Records that only the API makes, and the pages that long lists cross HTTP in."""

from dataclasses import dataclass

from earmark_core.index.hits import Found, Hit
from earmark_core.index.model import Model
from earmark_core.index.tagging import Tagged
from earmark_core.labels.entry import Entry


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
    def of(cls, entry: Entry, model: Model) -> "IndexedFile":
        return cls(
            path=entry.path,
            seconds=entry.seconds,
            description=model.description_of(entry),
            error=entry.error,
            warning=entry.warning,
            track=entry.track,
            fields=entry.fields,
        )


@dataclass(frozen=True)
class Labelled:
    """A correction or a verdict, as the label log holds it."""

    id: str
    kind: str  # "correction" or "verdict"
    path: str  # where the file is now, or else where it then was
    start: float | None  # seconds; None for the whole file
    end: float | None
    words: str
    present: bool
    at: str
    undone: bool


class Hits(list[Hit]):
    """Best first. `unknown` holds the words that were left out, and `substituted` the stand-ins.

    `did_you_mean` is the query with near spellings for its unknown words, or None.
    """

    def __init__(self, found: Found) -> None:
        super().__init__(found.hits)
        self.unknown, self.substituted = found.unknown, found.substituted
        self.did_you_mean = found.did_you_mean


@dataclass(frozen=True)
class TrackPage:
    tracks: list[IndexedFile]
    next: str | None  # the `after` of the next page


@dataclass(frozen=True)
class ResultPage:
    results: list[Tagged]
    next: int | None  # the `page` to ask for next, or null once the job has ended and all are read
