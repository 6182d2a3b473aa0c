"""Read blocks of samples with libsndfile or FFmpeg. A file's content decides which."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import soundfile

from earmark_core.arrays import Floats
from earmark_core.audio.riff import read_riff
from earmark_core.errors import AudioError

if TYPE_CHECKING:
    import av

_BLOCK = 1 << 16  # samples a channel
_RUN_UP = 1.0  # seconds that a lossy decoder is given to settle after a seek
_WAVE, _OTHER_PLAIN = (b"RIFF", b"RF64"), (b"RIFX", b"riff", b"FORM")
_NO_STATED_LENGTH = {"aac", "ac3", "eac3", "amr", "mpeg", "mpegts", "asf", "wav"}
_TEXT_TAGS = re.compile(
    r"(title|name|description|comments?|subtitle|synopsis|keywords|subject|tit3|wm/subtitle)"
    r"(-\w{3})?",
    re.IGNORECASE,
)

Block = tuple[int, Floats]  # a sample rate, and (channels, samples) float32


@dataclass
class Header:
    """Filled in as the file is read."""

    first: float = 0.0  # the time of the first block
    seconds: float | None = None  # the length that the file claims, or seems to have
    exact: bool = False  # whether a shorter decoding shows that the file was cut
    truncated: bool = False
    unfinished: bool = False
    texts: list[str] = field(default_factory=list)


def read_blocks(file: BinaryIO, start: float, header: Header) -> Iterator[Block]:
    """From `start` seconds, or a little before."""
    magic = file.read(4)
    if not magic:
        raise AudioError("it is empty (0 bytes)")
    has_tags = magic == b"FORM"
    if magic in _WAVE:
        riff = read_riff(file)
        header.texts, header.truncated, has_tags = riff.texts, riff.truncated, riff.has_id3
        header.unfinished = riff.unfinished
    elif magic == b"OggS":
        header.truncated = not _ends_its_stream(file)
    if has_tags:
        with suppress(ValueError, OSError), _open_ffmpeg(file) as container:
            header.texts += _texts_of_tags(container.metadata)
    try:
        plain = magic in _WAVE + _OTHER_PLAIN and not header.unfinished
        if plain and (sound := _open_plain(file)) is not None:
            yield from _plain_blocks(sound, start, header)
        else:
            yield from _ffmpeg_blocks(file, start, header)
    except soundfile.LibsndfileError as error:
        raise AudioError(f"it is damaged ({error.error_string})") from error


def _texts_of_tags(tags: Mapping[str, str]) -> list[str]:
    return [text for name, text in tags.items() if _TEXT_TAGS.fullmatch(name)]


def _ends_its_stream(file: BinaryIO) -> bool:
    """Whether an Ogg file's last page is whole, or else marked as the last."""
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
    with sound:
        header.seconds = sound.frames / sound.samplerate
        if sound.format == "AIFF":
            header.truncated = any(
                "SSND" in line and "should be" in line for line in sound.extra_info.splitlines()
            )
        if start and sound.seekable():
            at = sound.seek(min(int(start * sound.samplerate), sound.frames))
            header.first = at / sound.samplerate
        whole = sound.subtype == "PCM_16"  # NumPy converts these several times as fast
        while len(
            block := sound.read(_BLOCK, dtype="int16" if whole else "float32", always_2d=True)
        ):
            yield sound.samplerate, (block * np.float32(2**-15) if whole else block).T


def _open_ffmpeg(file: BinaryIO, **options: str) -> "av.container.InputContainer":
    import av  # slow to import, and plain WAV never needs it

    file.seek(0)
    # With no protocol allowed, a playlist posing as audio can open nothing else.
    return av.open(file, "r", options={"protocol_whitelist": "none", **options})


def _ffmpeg_blocks(file: BinaryIO, start: float, header: Header) -> Iterator[Block]:
    import av

    queue, heard = av.AudioFifo(), False
    try:
        for frame in _ffmpeg_frames(file, start, header):
            frame.pts, heard = None, True  # with a time, the queue refuses gaps
            try:
                queue.write(frame)
            except ValueError:  # Joined files change their rate or channels part-way.
                yield from _drain(queue)
                queue = av.AudioFifo()
                queue.write(frame)
            if queue.samples >= _BLOCK:
                yield from _drain(queue)
    except av.FFmpegError as error:
        if not heard:
            raise AudioError(f"it is not audio, or is damaged ({error.strerror})") from error
        header.truncated = True
    yield from _drain(queue)


def _ffmpeg_frames(file: BinaryIO, start: float, header: Header) -> Iterator["av.AudioFrame"]:
    import av

    with _open_ffmpeg(file, ignore_length=str(int(header.unfinished))) as container:
        if not container.streams.audio:
            raise AudioError("it has no audio stream")
        stream, kind = container.streams.audio[0], container.format.name
        tick = float(stream.time_base or 0)
        origin = (stream.start_time or 0) * tick
        header.texts += _texts_of_tags(container.metadata) + _texts_of_tags(stream.metadata)
        header.seconds = (stream.duration or 0) * tick or (container.duration or 0) / 1e6 or None
        # An MP3's length is guessed from its bit rate, unless an encoder's header gives its delay.
        guessed = kind in _NO_STATED_LENGTH or (kind == "mp3" and not origin)
        header.exact = not guessed and (bool(stream.duration) or len(container.streams) == 1)
        if seeking := start > _RUN_UP:
            try:
                container.seek(int((origin + start - _RUN_UP) / tick), stream=stream)
            except av.FFmpegError:
                return  # It is past the end.
        good = bad = 0
        for packet in container.demux(stream):
            try:
                for frame in packet.decode():
                    if seeking:
                        header.first, seeking = (frame.time or 0) - origin, False
                    yield frame
                good += 1
            except av.InvalidDataError:
                bad += 1  # Tags after the last frame of an MP3 look like this, and do no harm.
        if bad > 4 + good // 10:
            raise AudioError(f"it is damaged ({bad} of its {good + bad} packets do not decode)")


def _drain(queue: "av.AudioFifo") -> Iterator[Block]:
    if not queue.samples or (frame := queue.read()) is None:
        return
    samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(frame.samples, -1).T
    channels = samples.astype(np.float32, copy=False)
    if samples.dtype.kind != "f":
        channels *= 2.0 ** (1 - frame.format.bits)
        channels -= samples.dtype.kind == "u"
    yield frame.sample_rate, channels
