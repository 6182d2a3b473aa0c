"""What the chunks of a WAV, AIFF, Wave64 or CAF file say, and whether its size bears them out.

FFmpeg skips iXML and GUANO, and lets a comment hide the BWF description.
"""

import html
import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO, NamedTuple

_MOST_CHUNKS, _LARGEST_TEXT = 256, 1 << 20
_INFO = {b"INAM", b"ICMT", b"ISBJ", b"IKEY"}
_IXML = re.compile(r"<(NOTE|DESCRIPTION|FXNAME|KEYWORDS)>(?:<!\[CDATA\[)?([^<]*?)(?:\]\]>)?</\1>")
_STREAMED = 0x7FFF0000  # a size this near a limit means that the writer could not know it
_ANOTHER_FILE = re.compile(
    rb"(RIF[FX]|[RB][FW]64)....WAVE|FORM....AIF|riff\.\x91|caff\0\x01|OggS\0\x02|fLaC", re.DOTALL
)


class Layout(NamedTuple):
    """How one family of formats frames its chunks."""

    first: int  # the offset of the first chunk
    name_length: int  # of which the first four bytes are letters
    size_format: str
    alignment: int = 2
    audio: bytes = b"data"
    counts_header: bool = False  # in a chunk's size

    @property
    def header_length(self) -> int:
        return self.name_length + struct.calcsize(self.size_format)

    def size_in(self, header: bytes) -> int:
        [size] = struct.unpack_from(self.size_format, header, self.name_length)
        return max(0, int(size) - self.counts_header * self.header_length)

    def packed(self, size: int) -> bytes:
        most = 256 ** struct.calcsize(self.size_format) - 1
        size += self.counts_header * self.header_length
        return struct.pack(self.size_format, min(size, most))


_WAVE = Layout(12, 4, "<I")
LAYOUTS = {  # by a file's first four bytes
    b"RIFF": _WAVE,
    b"RF64": _WAVE,
    b"BW64": _WAVE,
    b"RIFX": Layout(12, 4, ">I"),
    b"FORM": Layout(12, 4, ">I", audio=b"SSND"),
    b"riff": Layout(40, 16, "<Q", alignment=8, counts_header=True),
    b"caff": Layout(8, 4, ">Q", alignment=1),
}


@dataclass
class Chunks:
    texts: list[str] = field(default_factory=list)
    guano: str = ""
    has_id3: bool = False
    truncated: bool = False
    # If its audio goes on past the size in its header: where that size is, and what it should be.
    true_size: tuple[int, bytes] | None = None
    join: int | None = None  # where another file begins


def read_chunks(file: BinaryIO, layout: Layout) -> Chunks:
    found, end = Chunks(), file.seek(0, os.SEEK_END)
    for name, start, size in _walk(file, layout, layout.first, end):
        if name == b"":
            found.join = start
        elif name == layout.audio:
            is_streamed = 0xFFFF0000 <= size < 1 << 32 or _STREAMED <= size <= 1 << 31
            found.truncated = start + size > end + 1 and not (is_streamed or size >= 1 << 63)
            if _goes_on(file, layout, start + size, end, is_empty=size <= 8):
                place = start - layout.header_length + layout.name_length
                found.true_size = place, layout.packed(end - start)
                break
        elif name == b"bext":
            found.texts.append(_text(file, min(size, 256)))
        elif name == b"iXML":
            found.texts += [html.unescape(text) for _, text in _IXML.findall(_text(file, size))]
        elif name == b"guan":
            found.guano = _text(file, size)
        elif name == b"LIST" and file.read(4) == b"INFO":
            items = _walk(file, layout, start + 4, min(start + size, end))
            found.texts += [_text(file, length) for kind, _, length in items if kind in _INFO]
        found.has_id3 |= name.lower() == b"id3 "
    return found


def _goes_on(file: BinaryIO, layout: Layout, at: int, end: int, *, is_empty: bool) -> bool:
    """A recorder that loses power never writes the true size. Then no chunk or tag comes next."""
    if end - at < 1024:
        return False
    file.seek(at)
    after = file.read(1024)
    for head in (after, after[-at % layout.alignment :]):  # Not every writer pads.
        is_chunk = re.match(rb"[\w ]{4}", head) and layout.size_in(head) <= end - at
        if is_chunk or _ANOTHER_FILE.match(head):
            return False
    return not after.startswith((b"ID3", b"TAG", b"APETAGEX")) and (is_empty or any(after))


def _walk(file: BinaryIO, layout: Layout, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, start and size, with the file at its start.

    Another file that was joined to this one comes last, with no name.
    """

    def chunks(at: int) -> Iterator[tuple[bytes, int, int]]:
        wide_size = None
        while at + layout.header_length <= end:
            file.seek(at - 1)
            nearby = file.read(33).ljust(33, b"\0")
            if other := _ANOTHER_FILE.match(nearby, 1) or _ANOTHER_FILE.match(nearby):
                yield b"", at - 1 + other.start(), 0
                return
            name, size, at = nearby[1:5], layout.size_in(nearby[1:]), at + layout.header_length
            if name == b"ds64":
                wide_size = int.from_bytes(nearby[17:25], "little")
            elif name == layout.audio and wide_size is not None:
                size = wide_size
            file.seek(at)
            yield name, at, size
            at += size + -size % layout.alignment

    return islice(chunks(start), _MOST_CHUNKS)


def _text(file: BinaryIO, size: int) -> str:
    data = file.read(min(size, _LARGEST_TEXT))
    return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")
