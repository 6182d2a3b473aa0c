"""Read blocks of samples with FFmpeg, and check them against all else that the file shows."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from earmark_core.arrays import Floats
from earmark_core.audio.header import BLOCK_LENGTH, Block, Header
from earmark_core.audio.windows import SILENCE
from earmark_core.errors import AudioError

_RUN_UP = 1.0  # seconds that a lossy decoder is given to settle after a seek
_MIN_GAP, _MAX_GAP = 0.1, 600  # seconds. Less is rounding, and more is a clock that was reset.
_COMPARED_SECONDS, _FAINT = 60, 0.1  # of several streams; a share of the loudest one's peak
_TRAILER, _TRAILER_SHARE = 1 << 18, 0.1  # bytes that tags and indexes may take after the audio
_NO_STATED_LENGTH = {"aac", "ac3", "eac3", "amr", "mpeg", "mpegts", "asf", "wav"}
_XING = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.DOTALL)  # with its bytes
_TEXT_TAGS = re.compile(
    r"(title|name|description|comments?|subtitle|synopsis|keywords|subject|tit3|wm/subtitle)"
    r"(-\w{3})?|comment-(?!itun|songs-db|musicmatch).*",  # An ID3 comment can have a descriptor.
    re.IGNORECASE,
)


def read_texts(file: BinaryIO) -> list[str]:
    with suppress(ValueError, OSError), _open(file) as container:
        return _texts_of(container.metadata)
    return []


def read_blocks(file: BinaryIO, start: float, header: Header) -> Iterator[Block]:
    queue, is_heard = av.AudioFifo(), False
    try:
        for frame in _without_gaps(_frames(file, start, header), header):
            frame.pts, is_heard = None, True  # With a time, the queue refuses any jitter.
            try:
                queue.write(frame)
            except ValueError:  # Joined MP3s change their rate or channels part-way.
                yield from _drain(queue)
                queue = av.AudioFifo()
                queue.write(frame)
            if queue.samples >= BLOCK_LENGTH:
                yield from _drain(queue)
    except av.FFmpegError as error:
        if not is_heard:
            raise AudioError(f"it is not audio, or is damaged ({error.strerror})") from error
        header.truncated = True
    yield from _drain(queue)


def _open(file: BinaryIO, **options: str) -> InputContainer:
    file.seek(0)
    # With no protocol allowed, a playlist posing as audio can open nothing else.
    return av.open(file, "r", options={"protocol_whitelist": "none", **options})


def _texts_of(tags: Mapping[str, str]) -> list[str]:
    return [text for name, text in tags.items() if _TEXT_TAGS.fullmatch(name)]


def _frames(
    file: BinaryIO, start: float, header: Header, *, may_seek: bool = True
) -> Iterator[av.AudioFrame]:
    """From a little before `start`. If a seek fails, the packets before it are read and skipped."""
    size, skipped_to = file.seek(0, os.SEEK_END), start - _RUN_UP
    with _open(file, ignore_length=str(int(header.unfinished))) as container:
        if not (streams := container.streams.audio):
            raise AudioError("it has no audio stream")
        stream = streams[_sounding_stream(file) if len(streams) > 1 else 0]
        tick = float(stream.time_base or 0)
        origin = (stream.start_time or 0) * tick
        packets = _seek(container, stream, skipped_to) if may_seek else container.demux(stream)
        if packets is None:
            yield from _frames(file, start, header, may_seek=False)
            return
        header.texts += _texts_of(container.metadata) + _texts_of(stream.metadata)
        header.seconds = (stream.duration or 0) * tick or (container.duration or 0) / 1e6 or None

        n_good = n_bad = last_byte = 0
        is_first, decoded = True, 0.0
        for packet in packets:
            last_byte = size if packet.pos is None and packet.size else packet.pos or last_byte
            if is_first and skipped_to > 0 and packet.pts is not None:
                header.first = (packet.pts + (packet.duration or 0)) * tick - origin
                if header.first < skipped_to:
                    continue
            try:
                for frame in packet.decode():
                    if is_first and skipped_to > 0:
                        header.first = (frame.time or 0) - origin
                    is_first, decoded = False, decoded + frame.samples / frame.sample_rate
                    yield frame
                n_good += 1
            except av.InvalidDataError:
                n_bad += 1  # Tags after the last frame of an MP3 look like this, and do no harm.
        if n_bad > 4 + n_good // 10:
            raise AudioError(f"it is damaged ({n_bad} of {n_good + n_bad} packets do not decode)")

        claimed = (header.seconds or 0) if _states_length(file, container, stream) else 0
        is_short = header.first + decoded + header.missing < claimed - max(0.2, claimed / 200)
        unread = size - last_byte if len(container.streams) == 1 else 0
        header.truncated |= is_short or unread > max(_TRAILER, _TRAILER_SHARE * size)


def _seek(
    container: InputContainer, stream: av.AudioStream, seconds: float
) -> "Iterable[av.Packet[av.AudioStream]] | None":
    """The packets from that time or before. None if it cannot be done, or not trusted."""
    if seconds <= 0:
        return container.demux(stream)
    if (container.format.name, stream.codec_context.name) == ("ogg", "flac"):
        return None  # FFmpeg then gives the first packet the time of its page's last.
    tick, origin = float(stream.time_base or 1), stream.start_time or 0
    try:
        container.seek(origin + int(seconds / tick), stream=stream)
        packets = container.demux(stream)
        first = next(packets)
    except (av.FFmpegError, StopIteration):
        return None
    is_in_time = first.pts is not None and (first.pts - origin) * tick < seconds + _RUN_UP / 2
    return chain([first], packets) if is_in_time else None


def _states_length(file: BinaryIO, container: InputContainer, stream: av.AudioStream) -> bool:
    """Otherwise FFmpeg has guessed it, as from the bit rate."""
    if container.format.name != "mp3":
        is_own = bool(stream.duration) or len(container.streams) == 1
        return is_own and container.format.name not in _NO_STATED_LENGTH
    file.seek(0)
    id3 = file.read(10)
    syncsafe = sum(byte << 7 * place for place, byte in enumerate(id3[:5:-1]))
    first = file.seek(10 + syncsafe if id3.startswith(b"ID3") else 0)
    xing = _XING.search(file.read(2048))
    # If there is more than the encoder wrote, other files were joined to it.
    return xing is not None and file.seek(0, os.SEEK_END) - first < 1.05 * int.from_bytes(xing[1])


def _sounding_stream(file: BinaryIO) -> int:
    """The first that is not faint beside the loudest. A camera may give one to an unused input."""
    place = file.tell()  # where the caller's container has left it
    with _open(file) as container, suppress(av.FFmpegError):
        peaks = {stream.index: 0.0 for stream in container.streams.audio}
        for packet in container.demux(container.streams.audio):
            with suppress(av.FFmpegError):
                for frame in packet.decode():
                    assert isinstance(frame, av.AudioFrame)
                    swing = float(np.ptp(_channels_of(frame), axis=1).max())
                    peaks[packet.stream_index] = max(peaks[packet.stream_index], swing)
            is_late = (packet.pts or 0) * (packet.time_base or 0) > _COMPARED_SECONDS
            if is_late and max(peaks.values()) >= SILENCE:
                break
    file.seek(place)
    return int(np.argmax([peak >= _FAINT * max(peaks.values()) for peak in peaks.values()]))


def _without_gaps(frames: Iterable[av.AudioFrame], header: Header) -> Iterator[av.AudioFrame]:
    """Silence stands in for what is lost, so that all after it keeps its time."""
    due, drift = None, 0.0
    for frame in frames:
        gap = 0.0 if due is None or frame.time is None else frame.time - due
        if _MIN_GAP < gap < _MAX_GAP:
            # A gap that has built up slowly is only the headers of joined files, or a bad clock.
            header.missing += gap if gap - drift > _MIN_GAP else 0
            yield from _silence(frame.sample_rate, round(gap * frame.sample_rate))
        drift = gap
        if due is None or abs(gap) > _MIN_GAP:
            due, drift = frame.time or 0.0, 0.0
        due += frame.samples / frame.sample_rate
        yield frame


def _silence(rate: int, n_samples: int) -> Iterator[av.AudioFrame]:
    for done in range(0, n_samples, BLOCK_LENGTH):
        zeros = np.zeros((1, min(BLOCK_LENGTH, n_samples - done)), np.float32)
        frame = av.AudioFrame.from_ndarray(zeros, "flt", "mono")
        frame.sample_rate = rate
        yield frame


def _drain(queue: av.AudioFifo) -> Iterator[Block]:
    if queue.samples and (frame := queue.read()) is not None:
        yield frame.sample_rate, _channels_of(frame)


def _channels_of(frame: av.AudioFrame) -> Floats:
    samples = frame.to_ndarray()
    if not frame.format.is_planar:
        samples = samples.reshape(frame.samples, -1).T
    channels = samples.astype(np.float32, copy=False)
    if samples.dtype.kind != "f":
        channels *= 2.0 ** (1 - frame.format.bits)
        channels -= samples.dtype.kind == "u"
    return channels
