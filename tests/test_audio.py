import csv
import io

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from earmark_core.audio import RATE
from earmark_core.audio.decode import Decoder
from earmark_core.audio.windows import split_windows
from earmark_core.encoders.extraction import FeatureConfig, extract
from earmark_core.errors import AudioError
from earmark_core.store.sources import SourceFile
from running import encode

WINDOW = 5 * RATE


def encoded(samples, rate=RATE, kind="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=kind, subtype=subtype)
    return file.getvalue()


def decoded(data):
    return np.concatenate(list(Decoder(io.BytesIO(data))))


def listen(data, expansion=1):
    found = extract(io.BytesIO(data), FeatureConfig("mfcc", expansion), SourceFile(""))
    return found.windows, found.info


def windows(blocks):
    return split_windows(blocks, rate=RATE, seconds=5)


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
        list(Decoder(file))


@given(st.lists(st.integers(0, 150_000), max_size=6))
def test_windows_keep_every_sample_of_a_sound(sizes):
    samples = np.arange(sum(sizes), dtype="f")
    samples = samples[: len(samples) - (len(samples) % 640 == 1)]  # one sample has no swing
    cut = [window for _, window in windows(np.split(samples, np.cumsum(sizes, dtype=int)))]
    assert np.array_equal(np.concatenate([[], *cut]), samples)
    assert all(len(window) == WINDOW for window in cut[:-1])
    assert len(cut) < 2 or WINDOW / 2 <= len(cut[-1]) < WINDOW * 1.5


def test_an_event_in_a_long_recording_is_not_cut_in_two():
    samples = np.random.default_rng(0).normal(0, 0.003, 40 * RATE)
    samples[round(18.6 * RATE) :][: 3 * RATE] += tone(3)
    starts = [at / RATE for at, _ in windows([samples.astype("f")])]
    assert starts[:6] == [0, 5, 10, 15, 18.6, 23.6]


def test_silent_windows_are_left_out_and_times_stay_true():
    samples = np.r_[np.zeros(12 * RATE), tone(5.2), np.zeros(44_800), tone(3)]
    track, reading = listen(encoded(samples))
    assert reading.reached == 23
    assert track.spans.tolist() == [[12, 17.2], [20, 23]]


@pytest.mark.parametrize("count", [2, 159, 800])
def test_the_shortest_clips_give_finite_frames(count):
    track, _ = listen(encoded(tone(1)[:count]))
    assert len(track.frames) == 1 + count // 160
    assert np.isfinite(track.frames).all()


def test_real_files_give_their_length_and_a_persons_words(data):
    with (data / "formats" / "expected.csv").open(encoding="utf-8") as sheet:
        cases = list(csv.DictReader(sheet))
    assert len(cases) == 40
    for case in cases:
        _, reading = listen((data / "formats" / case["path"]).read_bytes())
        assert reading.reached == pytest.approx(float(case["seconds"]), abs=0.06), case
        assert case["description_contains"] in reading.embedded_text, case
        assert (
            not case["description_lacks"] or case["description_lacks"] not in reading.embedded_text
        ), case
        assert "truncated" not in (reading.warning or ""), case
        assert "bat_calls" not in case["path"] or "above 8 kHz" in reading.warning


def test_mp3_inside_wav_is_heard_whole(tmp_path):
    encode(tmp_path / "mp3.wav", tone(3, 44100), 44100, "libmp3lame")
    assert listen((tmp_path / "mp3.wav").read_bytes())[1].reached == pytest.approx(3, abs=0.1)


CODECS = {
    "wav": "pcm_s16le",
    "aiff": "pcm_s16be",
    "flac": "flac",
    "mp3": "libmp3lame",
    "opus": "libopus",
}


@pytest.mark.parametrize("ending", CODECS)
def test_a_truncated_file_gives_what_it_has_and_says_so(tmp_path, ending):
    encode(path := tmp_path / f"a.{ending}", tone(10, 48000), 48000, CODECS[ending])
    whole = path.read_bytes()
    assert listen(whole)[1].warning is None
    reading = listen(whole[: len(whole) * 3 // 5])[1]
    assert 4 < reading.reached < 7
    assert "truncated" in reading.warning


@pytest.mark.parametrize("ending", [*CODECS, "m4a", "aac"])
def test_a_stretch_starts_where_it_does_in_the_whole(tmp_path, ending):
    noise = np.random.default_rng(0).normal(0, 0.1, 16000 * 12)
    encode(path := tmp_path / f"a.{ending}", noise, RATE, CODECS.get(ending, "aac"), to_rate=48000)
    part = Decoder(io.BytesIO(path.read_bytes()), 7, 9)
    found, expected = np.concatenate(list(part)), decoded(path.read_bytes())[7 * RATE : 9 * RATE]
    assert (len(found), part.more) == (2 * RATE, True)
    assert np.corrcoef(found, expected)[0, 1] > 0.9
    assert not list(Decoder(io.BytesIO(path.read_bytes()), 60))


@pytest.mark.parametrize("channels", [1, 9])
def test_ultrasound_is_reported_and_time_expansion_hears_it(channels):
    call = np.r_[np.zeros(384_000), np.sin(2 * np.pi * 45_000 * np.arange(96_000) / 384_000) / 2]
    data = encoded(np.column_stack([call] * channels), 384_000)
    assert "--time-expansion" in listen(data)[1].warning
    features, reading = listen(data, expansion=10)
    assert (reading.warning, reading.reached) == (None, 1.25)
    assert features.spans.tolist() == [[pytest.approx(1, abs=0.01), 1.25]]


def test_an_ordinary_bright_sound_is_not_taken_for_ultrasound():
    time = np.arange(44_100) / 44_100
    cymbal = np.sin(2 * np.pi * 17_000 * time) / 2 + np.sin(2 * np.pi * 5000 * time) / 20
    assert listen(encoded(cymbal, 44_100))[1].warning is None


def test_too_little_expansion_is_told_from_none():
    data = encoded(np.sin(2 * np.pi * 90_000 * np.arange(96_000) / 384_000) / 2, 384_000)
    assert listen(data, expansion=2)[1].warning.endswith("an expansion of more than 2")


def test_a_tag_that_is_not_utf8_does_no_harm():
    with io.BytesIO() as file:
        with soundfile.SoundFile(file, "w", RATE, 1, format="FLAC") as sound:
            sound.title = "caf? door"
            sound.write(np.sin(np.arange(RATE)) / 2)
        assert len(decoded(file.getvalue().replace(b"caf?", b"caf\xe9"))) == RATE


@pytest.mark.parametrize("size", [0, 3200])
def test_a_wav_whose_header_was_never_finished_is_read_whole(size):
    data = encoded(tone(3))
    assert listen(data + b"LIST\xd0\7\0\0" + bytes(2000))[1].warning is None
    reading = listen(data[:40] + size.to_bytes(4, "little") + data[44:])[1]
    assert (reading.reached, "never finished" in reading.warning) == (3, True)
