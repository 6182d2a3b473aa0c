"""What requests may say. The names are the Python API's."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field

from earmark.service import Service
from earmark_core.queries.search import By
from earmark_core.queries.similar import Method

MOST_HITS = 10_000


async def _archive(request: Request) -> Service:
    archive: Service = request.app.state.archive
    return archive


Served = Annotated[Service, Depends(_archive)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def given(self, *without: str) -> dict[str, Any]:
        return {name: value for name, value in self if name not in without}


class Filtering(Form):
    min_seconds: float | None = None
    max_seconds: float | None = None
    folders: list[str] = Field([], max_length=100)
    where: list[str] = Field([], max_length=100, examples=[["site=Marsh"]])


class Listing(Filtering):
    after: str = Field("", description="The `next` of the page before.")
    limit: int = Field(1000, ge=1, le=MOST_HITS)


class Ranking(Filtering):
    top: int = Field(10, ge=1, le=MOST_HITS)
    all_hits: bool = False
    min_score: float | None = None


class Searching(Ranking):
    words: str = Field(examples=["bell"])
    by: By = "both"


class Likening(Ranking):
    tracks: list[str] = Field([], description="Examples from the archive, by id or by path.")
    words: str = ""
    method: Method = "default"
    start: float | None = None
    end: float | None = None


class Tagging(Form):
    top: int = Field(5, ge=1, le=MOST_HITS)
    min_score: float | None = None
    segments: bool = False


class Stretch(Form):
    start: float = Field(0, ge=0, le=1e9)
    end: float | None = Field(None, gt=0, le=1e9, description="At most 120 heard seconds are used.")


class TrackTagging(Tagging, Stretch):
    pass


class Picture(Stretch):
    columns: int = Field(400, ge=1, le=4000)


class Teaching(Form):
    sources: list[str] = Field(description="Paths on the server, or s3:// addresses.")
    descriptions: str | None = None
    file_column: str | None = None
    description_columns: list[str] = []
    label_columns: list[str] = []
    ignore_times: bool = False
    recipe: Literal["default", "paper"] | None = None
    language: str | None = None
    time_expansion: float | None = None


class Indexing(Teaching):
    describe_from: list[str] = []
    refit: bool = False
    allow_removal: bool = False


class BulkTagging(Tagging):
    sources: list[str] = Field(description="Paths on the server, or s3:// addresses.")


class Removing(Form):
    paths: list[str]


class Relocating(Form):
    old: str
    new: str


class Describing(Form):
    path: str
    words: str


class RollingBack(Form):
    version: str | None = None


class Collecting(Form):
    keep: int = Field(3, ge=1, le=1_000_000)
    job_days: float | None = Field(None, ge=0, le=100_000)
    dry_run: bool = False


class SigningIn(Form):
    token: str
