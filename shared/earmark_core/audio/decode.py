"""Decode a file as a stream of mono blocks at RATE. Its content decides the format."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

import av
import numpy as np
import soundfile
import soxr

from earmark_core.arrays import Floats
from earmark_core.errors import AudioError

RATE = 16_000
LOWEST_RATE, HIGHEST_RATE = 1_000, 1_536_000
_BLOCK = 1 << 16  # samples a channel
_LOUDEST = 1e10  # above full scale even for floats saved on the scale of 32-bit integers
_PLAIN_CONTAINERS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM")

Block = tuple[int, Floats]  # a sample rate, and (channels, samples) float32


def decode(file: BinaryIO) -> Iterator[Floats]:
    """The file's sound in float32 blocks. Raises AudioError if it holds none, or is damaged."""
    heard = False
    for rate, blocks in groupby(_blocks(file), key=itemgetter(0)):
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise AudioError(f"its header gives an impossible sample rate, {rate} Hz")
        resampler = soxr.ResampleStream(rate, RATE, 1)
        for _, channels in blocks:
            if not np.abs(channels).max() < _LOUDEST:
                raise AudioError("it holds non-finite samples (NaN, infinite or absurdly large)")
            heard = True
            yield resampler.resample_chunk(_mix_down(channels))
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)
    if not heard:
        raise AudioError("it is empty: there is a header but no audio")


def _mix_down(channels: Floats) -> Floats:
    if len(channels) == 1:
        return np.ascontiguousarray(channels[0])
    channels = np.ascontiguousarray(channels)
    mono: Floats = channels.mean(axis=0)
    powers = np.einsum("cn,cn->c", channels, channels)
    # Unrelated channels keep 1/n of their power in the mean. Far less, and they cancel.
    cancelled = mono @ mono < 0.1 * powers.mean() / len(channels)
    return channels[powers.argmax()] if cancelled else mono


def _blocks(file: BinaryIO) -> Iterator[Block]:
    magic = file.read(4)
    if not magic:
        raise AudioError("it is empty (0 bytes)")
    file.seek(0)
    try:
        sound = _open_plain(file) if magic in _PLAIN_CONTAINERS else None
        yield from _ffmpeg_blocks(file) if sound is None else _plain_blocks(sound)
    except av.FFmpegError as error:
        raise AudioError(f"it is not audio, or is damaged ({error.strerror})") from error
    except soundfile.LibsndfileError as error:
        raise AudioError(f"it is damaged ({error.error_string})") from error


def _open_plain(file: BinaryIO) -> soundfile.SoundFile | None:
    """libsndfile is the faster on WAV and AIFF, but can cut MPEG short without a word."""
    try:
        sound = soundfile.SoundFile(file)
        if not sound.subtype.startswith("MPEG"):
            return sound
        sound.close()
    except soundfile.LibsndfileError:
        pass  # FFmpeg knows more codecs, and says what is wrong if it fails too.
    file.seek(0)
    return None


def _plain_blocks(sound: soundfile.SoundFile) -> Iterator[Block]:
    with sound:
        while len(block := sound.read(_BLOCK, dtype="float32", always_2d=True)):
            yield sound.samplerate, block.T


def _ffmpeg_blocks(file: BinaryIO) -> Iterator[Block]:
    queue = av.AudioFifo()
    for frame in _ffmpeg_frames(file):
        frame.pts = None  # or the queue refuses gaps
        try:
            queue.write(frame)
        except ValueError:  # Joined files change their rate or channels part-way.
            yield from _drain(queue)
            queue = av.AudioFifo()
            queue.write(frame)
        if queue.samples >= _BLOCK:
            yield from _drain(queue)
    yield from _drain(queue)


def _ffmpeg_frames(file: BinaryIO) -> Iterator[av.AudioFrame]:
    # With no protocol allowed, a playlist posing as audio can open nothing else.
    options = {"protocol_whitelist": "none"}
    with av.open(file, "r", options=options) as container:
        if not container.streams.audio:
            raise AudioError("it has no audio stream")
        good = bad = 0
        for packet in container.demux(container.streams.audio[0]):
            try:
                yield from packet.decode()
                good += 1
            except av.InvalidDataError:
                bad += 1  # Tags after the last frame of an MP3 look like this, and do no harm.
        if bad > 2 + good // 10:
            raise AudioError(f"it is damaged ({bad} of its {good + bad} packets do not decode)")


def _drain(queue: av.AudioFifo) -> Iterator[Block]:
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
