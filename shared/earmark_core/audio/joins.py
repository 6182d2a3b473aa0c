"""Find where files were joined end to end, since a decoder reads only the first, or loses time."""

import io
import os
import re
from typing import BinaryIO

from earmark_core.audio.chunks import LAYOUTS, read_chunks
from earmark_core.seekable import FetchedFile

_SCANNED_AT_ONCE, _OVERLAP = 1 << 20, 64  # bytes
_MOST_BOXES = 100_000
# Formats that do not state their size, each with a start too long to occur by chance.
_STARTS = {
    b"OggS": re.compile(rb"OggS\0\x02\0{8}"),
    b"fLaC": re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    b"\x1aE\xdf\xa3": re.compile(rb"\x1aE\xdf\xa3.{1,8}B\x86\x81\x01", re.DOTALL),  # Matroska
    b"0&\xb2u": re.compile(rb"0&\xb2u\x8ef\xcf\x11\xa6\xd9"),  # WMA
}
_OGG_HEADERS = 1024  # bytes, within which the first pages of streams that play together lie


def view(file: BinaryIO, start: int, stop: int, patch: tuple[int, bytes] = (0, b"")) -> BinaryIO:
    """Bytes start:stop of a file, as a file. A `patch` replaces some, at an offset in the view."""

    def fetch(at: int, count: int) -> bytes:
        file.seek(start + at)
        data = bytearray(file.read(count))
        for place, byte in enumerate(patch[1], patch[0] - at):
            if 0 <= place < len(data):
                data[place] = byte
        return bytes(data)

    return io.BufferedReader(FetchedFile(fetch, stop - start))


def find_joins(file: BinaryIO) -> tuple[int, ...]:
    """The offset of each file but the first. MP3 and other bare streams need none."""
    size, joins, at = file.seek(0, os.SEEK_END), [], 0
    while length := _first_length(view(file, at, size) if at else file):
        joins.append(at := at + length)
    return tuple(joins)


def _first_length(file: BinaryIO) -> int | None:
    """Of the first file, if another follows it."""
    file.seek(0)
    head = file.read(8)
    if layout := LAYOUTS.get(head[:4]):
        return read_chunks(file, layout).join
    if start := _STARTS.get(head[:4]):
        return _search(start, file, _OGG_HEADERS if head[:4] == b"OggS" else 8)
    return _second_mp4(file) if head[4:] == b"ftyp" else None


def _search(pattern: re.Pattern[bytes], file: BinaryIO, at: int) -> int | None:
    while file.seek(at) and len(data := file.read(_SCANNED_AT_ONCE)) > _OVERLAP:
        if found := pattern.search(data):
            return at + found.start()
        at += len(data) - _OVERLAP
    return None


def _second_mp4(file: BinaryIO) -> int | None:
    at, end = 0, file.seek(0, os.SEEK_END)
    for _ in range(_MOST_BOXES):
        file.seek(at)
        box = file.read(16)
        if at and box[4:8] == b"ftyp":
            return at
        size = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if size < 8 or (at := at + size) >= end:
            break
    return None
