"""What a WAV file's chunks say. FFmpeg skips iXML, and lets a comment hide the BWF description."""

import html
import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO

_MOST_CHUNKS, _LARGEST_TEXT = 256, 1 << 20
_INFO = {b"INAM", b"ICMT", b"ISBJ", b"IKEY"}
_IXML = re.compile(r"<(NOTE|DESCRIPTION|FXNAME|KEYWORDS)>(?:<!\[CDATA\[)?([^<]*?)(?:\]\]>)?</\1>")
_STREAMED = 0x7FFF0000  # a size this near a limit means that the writer could not know it


@dataclass
class Riff:
    texts: list[str] = field(default_factory=list)
    has_id3: bool = False
    truncated: bool = False
    unfinished: bool = False  # its audio goes on past the size in its header


def read_riff(file: BinaryIO) -> Riff:
    riff, end = Riff(), file.seek(0, os.SEEK_END)
    wide_size = None
    for name, start, size in _chunks(file, 12, end):
        if name == b"ds64":
            wide_size = int.from_bytes(file.read(16)[8:], "little")
        elif name == b"data":
            streamed = wide_size is None and (size >= 0xFFFF0000 or _STREAMED <= size <= 1 << 31)
            riff.truncated = not streamed and start + (wide_size or size) > end + 1
            riff.unfinished = not (streamed or wide_size) and _goes_on(
                file, start + size, end, size
            )
            if wide_size or riff.unfinished:
                break  # Its size here is a stand-in, so the next chunk cannot be found from it.
        elif name == b"bext":
            riff.texts.append(_text(file.read(min(size, 256))))
        elif name == b"iXML":
            notes = _IXML.findall(_text(file.read(min(size, _LARGEST_TEXT))))
            riff.texts += [html.unescape(text) for _, text in notes]
        elif name == b"LIST" and file.read(4) == b"INFO":
            for kind, _, length in _chunks(file, start + 4, min(start + size, end)):
                if kind in _INFO:
                    riff.texts.append(_text(file.read(min(length, _LARGEST_TEXT))))
        riff.has_id3 |= name.lower() == b"id3 "
    return riff


def _goes_on(file: BinaryIO, at: int, end: int, size: int) -> bool:
    """A recorder that loses power never writes the true size. Then no chunk or tag comes next."""
    if end - at < 1024:
        return False
    file.seek(at)
    after = file.read(1024)
    for head in (after, after[1:]):
        if re.match(rb"[\w ]{4}", head) and int.from_bytes(head[4:8], "little") <= end - at:
            return False
    return not (after.startswith((b"ID3", b"TAG", b"APETAGEX")) or (size and not any(after)))


def _chunks(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, start and size, with the file at its start."""

    def walk(at: int) -> Iterator[tuple[bytes, int, int]]:
        while at + 8 <= end:
            file.seek(at)
            name, size = struct.unpack("<4sI", file.read(8).ljust(8))
            yield name, at + 8, size
            at += 8 + size + size % 2

    return islice(walk(start), _MOST_CHUNKS)


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")
