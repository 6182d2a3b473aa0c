import csv
import io

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from earmark_core.audio.decode import RATE, decode
from earmark_core.audio.windows import WINDOW, windows
from earmark_core.errors import AudioError
from earmark_core.features import mfcc
from earmark_core.features.front_end import listen


def encoded(samples, rate=RATE, kind="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=kind, subtype=subtype)
    return file.getvalue()


def decoded(data):
    return np.concatenate(list(decode(io.BytesIO(data))))


def tone(seconds, rate=RATE):
    return np.sin(2 * np.pi * 440 * np.arange(int(seconds * rate)) / rate) / 2


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        ("WAV", "FLOAT"),
        ("AIFF", "PCM_24"),
        ("FLAC", "PCM_16"),
        ("FLAC", "PCM_24"),
        ("CAF", "PCM_S8"),
    ],
)
def test_streamed_decoding_equals_resampling_the_whole_file(kind, subtype):
    stereo = np.random.default_rng(0).uniform(-0.5, 0.5, (200_000, 2))
    data = encoded(stereo, 44100, kind, subtype)
    expected = soxr.resample(soundfile.read(io.BytesIO(data))[0].mean(axis=1), 44100, RATE)
    np.testing.assert_allclose(decoded(data), expected, atol=1e-5)


def test_channels_in_opposite_phase_are_not_silence():
    assert decoded(encoded(np.column_stack([tone(1), -tone(1)]))).max() == pytest.approx(0.5, 0.01)


def test_joined_mp3s_of_different_rates_keep_their_length():
    first = encoded(tone(2, 44100), 44100, "MP3")
    second = encoded(np.column_stack([tone(2, 22050)] * 2), 22050, "MP3")
    assert len(decoded(first + second)) / RATE == pytest.approx(4, abs=0.25)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (encoded(np.zeros(0)), "empty"),
        (b"path,description\n" * 50, "not audio"),
        (np.random.default_rng(0).bytes(50_000), "not audio"),
        (b"RIFF\x10\0\0\0WAVEfmt ", "not audio"),
        (encoded(np.r_[tone(9), np.nan], subtype="FLOAT"), "non-finite"),
        (encoded(np.r_[-np.inf, tone(1)], subtype="FLOAT"), "non-finite"),
        (encoded(tone(1) * 1e30, subtype="FLOAT"), "non-finite"),
        (encoded(tone(1), rate=1), "sample rate"),
    ],
    ids=range(9),
)
def test_a_bad_file_says_why(data, reason):
    with pytest.raises(AudioError, match=reason):
        decoded(data)


def test_a_playlist_posing_as_audio_reads_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(encoded(tone(1)))
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with (tmp_path / "list.wav").open("rb") as file, pytest.raises(AudioError):
        list(decode(file))


@given(st.lists(st.integers(0, 150_000), max_size=6))
def test_windows_keep_every_sample_on_a_fixed_grid(sizes):
    samples = np.arange(sum(sizes), dtype="f")
    cut = list(windows(np.split(samples, np.cumsum(sizes, dtype=int))))
    assert np.array_equal(np.concatenate([[], *cut]), samples)
    assert all(len(window) == WINDOW for window in cut[:-1])
    assert len(cut) < 2 or WINDOW / 2 <= len(cut[-1]) < WINDOW * 1.5


def test_silent_windows_are_left_out_and_times_stay_true():
    samples = np.r_[np.zeros(10 * RATE), tone(5), np.zeros(5 * RATE), tone(3)]
    track, seconds = listen(io.BytesIO(encoded(samples)), mfcc)
    assert seconds == 23
    assert track.spans.tolist() == [[10, 15], [20, 23]]


@pytest.mark.parametrize("count", [2, 159, 800])
def test_the_shortest_clips_give_finite_frames(count):
    track, _ = listen(io.BytesIO(encoded(tone(1)[:count])), mfcc)
    assert len(track.frames) == 1 + count // 160
    assert np.isfinite(track.frames).all()


def test_real_files_decode_to_their_length(data):
    with (data / "formats" / "expected.csv").open(encoding="utf-8") as sheet:
        expected = {row["path"]: float(row["seconds"]) for row in csv.DictReader(sheet)}
    found = {}
    for name in expected:
        with (data / "formats" / name).open("rb") as file:
            found[name] = listen(file, mfcc)[1]
    assert found == pytest.approx(expected, abs=0.06)


def test_a_tag_that_is_not_utf8_does_no_harm():
    with io.BytesIO() as file:
        with soundfile.SoundFile(file, "w", RATE, 1, format="FLAC") as sound:
            sound.title = "caf? door"
            sound.write(np.sin(np.arange(RATE)) / 2)
        assert len(decoded(file.getvalue().replace(b"caf?", b"caf\xe9"))) == RATE
