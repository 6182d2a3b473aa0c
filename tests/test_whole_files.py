"""A file is read whole, with its times and its text, or else the user is told."""

import io
import struct

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from earmark_core.audio import RATE
from earmark_core.audio.decode import Decoder
from earmark_core.errors import AudioError
from running import encode
from test_audio import decoded, encoded, listen, tone

CODECS = {
    "wav": "pcm_s16le",
    "aiff": "pcm_s16be",
    "w64": "pcm_s16le",
    "caf": "pcm_s16le",
    "flac": "flac",
    "mp3": "libmp3lame",
    "opus": "libopus",
    "oga": "flac",
    "webm": "libopus",
    "m4a": "aac",
}


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(seconds * RATE))


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def with_chunk(wav, name, body):
    whole = wav + chunk(name, body)
    return whole[:4] + struct.pack("<I", len(whole) - 8) + whole[8:]


def stretch(data, start, end):
    return np.concatenate(list(Decoder(io.BytesIO(data), start, end)))


@pytest.mark.parametrize("ending", CODECS)
def test_joined_files_are_read_whole_and_seeked_rightly(tmp_path, ending):
    parts = []
    for seed, seconds in enumerate((4, 9, 6)):
        encode(path := tmp_path / f"a.{ending}", noise(seconds, seed), RATE, CODECS[ending])
        parts.append(path.read_bytes())
    data = b"".join(parts)
    info = listen(data)[1]
    assert (info.reached, info.warning) == (pytest.approx(19, abs=0.35), None)
    whole = decoded(data)
    for start in (2, 10, 15):
        expected = whole[start * RATE : (start + 3) * RATE]
        found = stretch(data, start, start + 3)
        overlaps = np.correlate(found[1600:4800], expected[:6400])
        assert len(found) == pytest.approx(len(expected), abs=2)
        assert overlaps.max() > 0.8 * found[1600:4800] @ found[1600:4800]
        assert abs(overlaps.argmax() - 1600) < 0.09 * RATE  # Codecs pad their files.


def test_many_joined_mp3s_get_no_warning(tmp_path):
    encode(path := tmp_path / "a.mp3", noise(2), RATE, "libmp3lame")
    assert listen(path.read_bytes() * 12)[1].warning is None


def test_a_long_chain_is_indexed_whole(archive, tmp_path, monkeypatch):
    monkeypatch.setattr("earmark.pipelines.ingest.pieces.PIECE_SECONDS", 10)
    (path := tmp_path / "chain.ogg").write_bytes(encoded(noise(12), kind="OGG") * 3)
    job = archive.index(path)
    assert ([track.seconds for track in archive.tracks()], job.warnings) == ([36], [])


@pytest.mark.parametrize("stated", [0, 1])
@pytest.mark.parametrize("kind", ["WAV", "RF64", "AIFF", "W64", "CAF"])
def test_an_unfinished_header_in_any_container(kind, stated):
    samples = noise(5)
    early, whole = (
        encoded(own, RATE, kind, "PCM_16") for own in (samples[: stated * RATE], samples)
    )
    data = early + whole[len(early) :]
    info = listen(data)[1]
    assert (info.reached, "never finished" in info.warning) == (5, True)
    np.testing.assert_allclose(
        stretch(data, 3, 4)[99:-99], decoded(whole)[3 * RATE :][99 : RATE - 99]
    )


@pytest.mark.parametrize("magic", [b"RF64", b"BW64"])
def test_text_after_the_audio_of_a_64_bit_file(magic):
    note = chunk(b"iXML", b"<BWFXML><NOTE>Cockerel in a yard</NOTE></BWFXML>")
    info = listen(magic + encoded(tone(1), kind="RF64")[4:] + note)[1]
    assert (info.reached, info.embedded_text, info.warning) == (1, "Cockerel in a yard", None)


def test_an_id3_comment_with_a_descriptor():
    bodies = b"\0engField note\0Cockerel in a yard", b"\0engiTunPGAP\0zero"
    frames = b"".join(b"COMM" + struct.pack(">IH", len(body), 0) + body for body in bodies)
    data = b"ID3\3\0\0" + struct.pack(">I", len(frames)) + frames + encoded(tone(1), kind="MP3")
    assert listen(data)[1].embedded_text == "Cockerel in a yard"


@pytest.mark.parametrize(
    "comment", [b'meta{"samplerate": 44100}', b'{\n "tool": "x",\n "mode": "fast"\n}', b"<?xml a>"]
)
def test_a_programs_settings_do_not_describe(comment):
    items = b"INFO" + chunk(b"ICMT", comment) + chunk(b"INAM", b"Rain {heavy}")
    assert listen(with_chunk(encoded(tone(1)), b"LIST", items))[1].embedded_text == "Rain {heavy}"


@pytest.mark.parametrize("zone", ["+01:00", "-03:30", "Z", ""])
def test_guano_gives_fields_and_a_description(archive, tmp_path, zone):
    guano = (
        f"GUANO|Version: 1.0\nTimestamp: 2024-05-01T04:00:00{zone}\nLoc Position: 52.2 -0.1\nodd\n"
        "Species Auto ID: PIPPIP\nSpecies Manual ID: Gallus gallus\nNote: by the gate\nTE: x\n"
    )
    path = tmp_path / "OAK_20240501_040000.WAV"
    path.write_bytes(with_chunk(encoded(tone(1)), b"guan", guano.encode()))
    archive.index(path)
    [track] = archive.tracks(where=["latitude>52", "site=oak"])
    assert track.description == "Gallus gallus; by the gate"
    assert (track.fields["time"], track.fields["longitude"]) == (
        f"2024-05-01T04:00:00{zone}",
        "-0.1",
    )


def test_an_audiomoths_comment_gives_its_time():
    comment = b"Recorded at 04:00:00 01/05/2024 (UTC+1) by AudioMoth 24E14405 at medium gain"
    info = listen(with_chunk(encoded(tone(1)), b"LIST", b"INFO" + chunk(b"ICMT", comment)))[1]
    assert (info.embedded_fields, info.embedded_text) == ({"time": "2024-05-01T04:00:00+01:00"}, "")


def test_a_triggered_recording_says_that_its_times_are_not_the_clocks():
    sound, count = (noise(1) * 2**15).astype("i2"), 3750
    skipped = np.r_[[1 if count >> bit & 1 else -1 for bit in range(32)], np.zeros(224)]
    assert "triggered" in listen(encoded(np.r_[sound, skipped, sound].astype("i2")))[1].warning
    faded = np.r_[sound, np.full(99, -1), np.zeros(999)].astype("i2")
    assert listen(encoded(faded))[1].warning is None


def test_a_silent_first_stream_is_passed_over(tmp_path):
    with av.open(str(path := tmp_path / "camera.mov"), "w") as container:
        streams = [container.add_stream("pcm_s16le", rate=RATE, layout="mono") for _ in range(2)]
        for stream, samples in zip(streams, (noise(3) / 500, tone(3)), strict=True):
            frame = av.AudioFrame.from_ndarray(samples.astype("f")[None], "flt", "mono")
            frame.sample_rate = RATE
            container.mux([*stream.encode(frame), *stream.encode(None)])
    np.testing.assert_allclose(decoded(path.read_bytes()), tone(3), atol=1e-3)


def test_opposite_phase_with_an_offset_is_heard():
    data = encoded(np.column_stack([0.3 + tone(1) / 5, 0.3 - tone(1) / 5]), subtype="FLOAT")
    assert decoded(data).std() == pytest.approx(tone(1).std() / 5, rel=0.01)


@pytest.mark.parametrize("ending", ["flac", "opus", "mp3"])
def test_a_hole_in_the_middle_is_reported(tmp_path, ending):
    encode(path := tmp_path / f"a.{ending}", noise(40), RATE, CODECS[ending])
    data = bytearray(path.read_bytes())
    middle, length = len(data) // 2, len(data) // 25
    data[middle : middle + length] = bytes(length)
    info = listen(bytes(data))[1]
    assert "cannot be decoded" in info.warning or "damaged" in info.warning
    assert ending == "mp3" or info.reached == pytest.approx(40, abs=0.2)


def test_a_video_with_no_index_is_seeked(data):
    video = (data / "formats" / "video_with_sound.webm").read_bytes()
    found, nearby = stretch(video, 4, 6), decoded(video)[4 * RATE - 40 : 6 * RATE + 40]
    assert np.correlate(nearby, found).max() > 0.8 * found @ found > 0  # Its times are rounded.


@given(kind=st.sampled_from(["WAV", "RF64", "AIFF", "W64", "CAF"]), data=st.data())
def test_no_damage_to_a_header_raises_anything_but_an_audio_error(kind, data):
    file = bytearray(encoded(noise(0.2), RATE, kind, "PCM_16"))
    for place, byte in data.draw(st.dictionaries(st.integers(4, 110), st.integers(0, 255))).items():
        file[place] = byte
    try:
        found = sum(block.shape[1] for _, block in Decoder(io.BytesIO(bytes(file))).stretch())
    except (AudioError, soundfile.LibsndfileError):
        return
    assert found <= 8 * len(file)
