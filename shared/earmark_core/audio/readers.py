"""Read blocks of samples with libsndfile or FFmpeg. A file's content decides which."""

import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import soundfile

from earmark_core.arrays import Integers
from earmark_core.audio.chunks import LAYOUTS, read_chunks
from earmark_core.audio.header import BLOCK_LENGTH, Block, Header
from earmark_core.audio.joins import view
from earmark_core.errors import AudioError

_PLAIN = (b"RIFF", b"RF64", b"RIFX", b"riff", b"FORM")
# A triggered AudioMoth writes a silence as 32 samples of 1 or -1, which count its blocks from the
# lowest bit, and then 224 zeros.
_SKIPPED_SILENCE = re.compile(
    rb"(?=(?:\xff\xff){0,23}\x01\0)(?:\x01\0|\xff\xff){24}\xff{16}\0{448}"
)


def read_blocks(
    file: BinaryIO, start: float, joins: Sequence[int], header: Header
) -> Generator[Block, None, None]:
    """From `start` seconds, or a little before. `joins` are as `find_joins` gives them."""
    if not joins:
        yield from _read_one(file, start, header)
        return
    size, elapsed, is_first = file.seek(0, os.SEEK_END), 0.0, True
    for begin, end in pairwise([0, *joins, size]):
        part, decoded = Header(), 0.0
        try:
            for rate, channels in _read_one(view(file, begin, end), start - elapsed, part):
                if is_first:
                    header.first, is_first = elapsed + part.first, False
                header.seconds = (elapsed + (part.seconds or 0)) * size / end
                decoded += channels.shape[1] / rate
                yield rate, channels
        except AudioError:
            if not begin:
                raise
            part.truncated = True
        finally:
            _add(part, header)
        elapsed += part.first + decoded


def _add(part: Header, whole: Header) -> None:
    whole.texts += part.texts
    whole.guano = whole.guano or part.guano
    whole.truncated |= part.truncated
    whole.unfinished |= part.unfinished
    whole.missing += part.missing
    whole.is_triggered |= part.is_triggered


def _read_one(file: BinaryIO, start: float, header: Header) -> Iterator[Block]:
    file.seek(0)
    if not (magic := file.read(4)):
        raise AudioError("it is empty (0 bytes)")
    if layout := LAYOUTS.get(magic):
        chunks = read_chunks(file, layout)
        header.texts, header.guano, header.truncated = chunks.texts, chunks.guano, chunks.truncated
        if chunks.has_id3 or magic == b"FORM":
            from earmark_core.audio.ffmpeg import read_texts  # Plain WAV never needs its imports.

            header.texts += read_texts(file)
        if chunks.true_size:
            file = view(file, 0, file.seek(0, os.SEEK_END), chunks.true_size)
            header.unfinished = True
    elif magic == b"OggS":
        header.truncated = not _ends_its_stream(file)
    if magic in _PLAIN and not header.unfinished and (sound := _open_plain(file)) is not None:
        yield from _plain_blocks(sound, start, header)
    else:
        from earmark_core.audio import ffmpeg

        yield from ffmpeg.read_blocks(file, start, header)


def _ends_its_stream(file: BinaryIO) -> bool:
    """Whether an Ogg file's last page is whole."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 16)))
    page = file.read().rpartition(b"OggS\0")[2]
    return len(page) > 22 and len(page) >= 22 + page[21] + sum(page[22 : 22 + page[21]])


def _open_plain(file: BinaryIO) -> soundfile.SoundFile | None:
    """libsndfile is the faster on WAV and AIFF, but can cut MPEG short without a word."""
    file.seek(0)
    with suppress(soundfile.LibsndfileError):  # FFmpeg knows more codecs, and says what is wrong
        sound = soundfile.SoundFile(file)
        if not sound.subtype.startswith("MPEG"):
            return sound
        sound.close()
    return None


def _plain_blocks(sound: soundfile.SoundFile, start: float, header: Header) -> Iterator[Block]:
    is_whole = sound.subtype == "PCM_16"  # NumPy converts these several times as fast
    try:
        header.seconds = sound.frames / sound.samplerate
        if start > 0 and sound.seekable():
            at = sound.seek(min(int(start * sound.samplerate), sound.frames))
            header.first = at / sound.samplerate
        dtype = "int16" if is_whole else "float32"
        while len(block := sound.read(BLOCK_LENGTH, dtype=dtype, always_2d=True)):
            if is_whole and sound.channels == 1 and not header.is_triggered:
                header.is_triggered = _skips_a_silence(block[:, 0])
            yield sound.samplerate, (block * np.float32(2**-15) if is_whole else block).T
    except soundfile.LibsndfileError as error:
        raise AudioError(f"it is damaged ({error.error_string})") from error
    finally:
        sound.close()


def _skips_a_silence(samples: Integers) -> bool:
    sparse = samples[::32]
    likely = np.flatnonzero((np.abs(sparse[:-2]) == 1) & (sparse[1:-1] == 0) & (sparse[2:] == 0))
    nearby = (samples[max(0, at - 32) : at + 256].tobytes() for at in 32 * likely)
    return any(map(_SKIPPED_SILENCE.search, nearby))
