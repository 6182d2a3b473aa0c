"""Routes that let people hear and see a track. Audio is served by its id, and never by a path."""

import base64
import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, BinaryIO
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from earmark.api.playback import Playable
from earmark.server.forms import Form, Served
from earmark.server.replies import ClosingStream, reply
from earmark_core.arrays import Floats, Integers
from earmark_core.audio import previews

_KEPT = {"Cache-Control": "private, max-age=3600"}

Range = Annotated[str, Header(alias="Range")]
router = APIRouter(prefix="/api/tracks/{track}")


class PictureForm(Form):
    start: float = Field(0, ge=0, le=1e9)
    end: float | None = Field(None, gt=0, le=1e9, description="At most 120 heard seconds are used.")
    columns: int = Field(400, ge=1, le=4000)


@dataclass(frozen=True)
class Picture:
    start: float
    end: float
    levels: str  # base64 of a byte for each column, or for each band of each column


@router.get("/audio", response_class=StreamingResponse)
def audio(archive: Served, track: str, wanted: Range = "") -> Response:
    """As WAV, whatever its format, with ranges. An archive's time expansion is applied."""
    playable = archive.playable(track)
    wav = previews.Wav(playable.seconds, playable.expansion, playable.file.joins)
    return _ranged(playable, wav.size, wanted, wav.read, {"Content-Type": "audio/wav"})


@router.get("/file", response_class=StreamingResponse)
def download(archive: Served, track: str, wanted: Range = "") -> Response:
    """The file's own bytes, with ranges."""

    def read(file: BinaryIO, first: int, stop: int) -> Iterator[bytes]:
        file.seek(first)
        return (file.read(min(1 << 20, stop - at)) for at in range(first, stop, 1 << 20))

    playable = archive.playable(track)
    name = quote(PurePath(playable.file.path).name, safe="", errors="replace")
    headers = {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
    }
    return _ranged(playable, playable.file.size, wanted, read, headers)


@router.get("/waveform", response_model=Picture)
def waveform(archive: Served, track: str, form: Annotated[PictureForm, Query()]) -> Response:
    return _picture(archive.playable(track), form, previews.waveform)


@router.get("/spectrogram", response_model=Picture)
def spectrogram(archive: Served, track: str, form: Annotated[PictureForm, Query()]) -> Response:
    """128 mel bands up to 8 kHz, as heard."""
    return _picture(archive.playable(track), form, previews.spectrogram)


def _picture(
    playable: Playable, form: PictureForm, draw: Callable[[Floats, int], Integers]
) -> Response:
    part = playable.part(form.start, form.end)
    levels = draw(np.append(playable.samples(part), np.float32(0)), form.columns)
    picture = Picture(part.start, part.end or 0, base64.b64encode(levels.tobytes()).decode())
    return reply(picture, 200, **_KEPT)


def _ranged(
    playable: Playable,
    size: int,
    wanted: str,
    read: Callable[[BinaryIO, int, int], Iterator[bytes]],
    headers: dict[str, str],
) -> Response:
    first, stop, status = 0, size, 200
    if (found := re.fullmatch(r"bytes=(\d{0,18})-(\d{0,18})", wanted)) and any(found.groups()):
        first = int(found[1]) if found[1] else max(0, size - int(found[2]))
        stop, status = min(size, int(found[2]) + 1) if all(found.groups()) else size, 206
        if first >= stop:
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {first}-{stop - 1}/{size}"

    def chunks() -> Generator[bytes, None, None]:
        with playable.open() as file:
            yield from read(file, first, stop)

    headers |= {"Accept-Ranges": "bytes", "Content-Length": str(stop - first)}
    return ClosingStream(chunks(), status, headers)
