import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from earmark import EarmarkError, export
from earmark.demo.sounds import RATE
from earmark.pipelines import tag as tagging
from earmark.pipelines.ingest import pieces
from running import earmark, encode, model_of, work_done


@pytest.fixture(scope="module")
def long(sounds, tmp_path_factory):
    """Two minutes of quiet wind, with a loud drum at 21 s and a faint siren from 107 to 112 s."""

    def sound(kind, seconds):
        samples = np.resize(soundfile.read(sounds.unheard / f"{kind}.wav")[0], seconds * RATE)
        return samples / np.abs(samples).max()

    mix = sound("wind", 120) * 0.003
    mix[21 * RATE : 23 * RATE] += sound("drum", 2) * 0.9
    mix[107 * RATE : 112 * RATE] += sound("siren", 5) * 0.05
    path = tmp_path_factory.mktemp("long") / "marsh.flac"
    encode(path, mix, RATE, "flac", to_rate=44100)
    return path


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_SECONDS", 20)
    monkeypatch.setattr(tagging, "FEW_BYTES", 0)


def test_search_and_similar_say_where_in_a_split_file_a_sound_is(
    archive, sounds, long, short_pieces
):
    archive.index(sounds.library, descriptions=sounds.sheet)
    job = archive.index(long, describe_from="none")
    assert work_done(job)["long files"] == 5
    assert [track.seconds for track in archive.tracks(folders=long.parent)] == [pytest.approx(120)]
    for [hit] in (
        archive.search("siren", folders=long.parent),
        archive.similar(sounds.unheard / "siren.wav", folders=long.parent),
    ):
        assert 105 <= hit.start < 109.5 < hit.end <= 115
    places = archive.search("wind", all_hits=True, min_score=0.5, folders=long.parent)
    assert sorted((hit.start, hit.end) for hit in places) == [(0, 20), (25, 105), (115, 120)]


def test_tags_keep_short_and_quiet_events_whether_or_not_the_file_is_split(indexed, long, request):
    [whole] = indexed.tag(long, top=10, min_score=0)
    assert {"siren", "drum", "wind"} <= {tag.word for tag in whole.tags if tag.score >= 0.5}
    request.getfixturevalue("short_pieces")
    [split] = indexed.tag(long, top=10, min_score=0)
    assert indexed.jobs()[-1].stage("long files").total == 5
    ours, theirs = ({t.word: t.score for t in own.tags if t.score > 0.7} for own in (split, whole))
    assert ours == pytest.approx(theirs, abs=0.05)


def test_segments_export_as_labels_that_teach_just_their_stretch(indexed, archive, long, tmp_path):
    segments = list(indexed.tag(long, segments=True, top=1))
    assert [s.tags[0].word for s in segments if s.start <= 109.5 < s.end] == ["siren"]
    assert [s.start for s in segments[1:]] == [s.end for s in segments[:-1]]
    assert len(segments) < 12
    for name in ("marsh.txt", "marsh.selections.txt"):
        export(segments, tmp_path / name)
        archive.index(long, descriptions=tmp_path / name)
        [hit] = archive.search("siren", by="words")
        assert 100 <= hit.start < 109.5 < hit.end <= 115
        assert not any(shard.described_tracks.any() for shard in model_of(archive).shards)
    with pytest.raises(EarmarkError, match="exists"):
        export(segments, tmp_path / "marsh.txt")


def test_stretches_of_one_file_teach_different_words(archive, sounds, long, tmp_path):
    rows = "marsh,107,112,siren\nmarsh,21,23,drum\nmarsh,40,80,wind\nmarsh,500,501,ghost\n"
    (tmp_path / "s.csv").write_text("file,start,end,label\n" + rows)
    job = archive.index(long, descriptions=tmp_path / "s.csv")
    assert "teaches nothing" in job.notes[-1]
    found = archive.tag([sounds.unheard / f"{kind}.wav" for kind in ("drum", "siren", "wind")])
    assert [result.tags[0].word for result in found] == ["drum", "siren", "wind"]
    (tmp_path / "s.csv").write_text("file,start,end,label\n" + rows.replace("siren", "alarm"))
    assert "features" not in work_done(archive.index(long))


def test_a_long_described_track_does_not_outweigh_short_ones(archive, sounds, few):
    bell = soundfile.read(few / "b.wav")[0]
    soundfile.write(few / "long.wav", np.tile(np.resize(bell, 5 * RATE), 40), RATE)
    with (few / "sheet.csv").open("a") as sheet:
        sheet.write("long.wav,gong\n")
    archive.index(few, descriptions=few / "sheet.csv")
    assert next(archive.tag(sounds.unheard / "bell.wav")).tags[0].word == "bell"


def test_users_text_stays_text_in_a_spreadsheet_and_labels_go_one_file_each(archive, few, tmp_path):
    (few / "sheet.csv").write_text(
        'path,description\nb,"=HYPERLINK(""x"") bell"\na,bell\nc,siren\n'
    )
    archive.index(few, descriptions=few / "sheet.csv")
    earmark("search", "bell", "--output", tmp_path / "hits.csv", "--store", archive.store)
    with (tmp_path / "hits.csv").open(encoding="utf-8-sig") as file:
        said = [row["description"] for row in csv.DictReader(file)]
    assert said[:2] == ["bell", '\'=HYPERLINK("x") bell']
    shutil.copy(few / "a.wav", few / "a.aiff")
    export(archive.tag(few, segments=True), tmp_path / "labels", format="audacity")
    names = sorted(path.name for path in (tmp_path / "labels").iterdir())
    assert names == ["a.aiff.txt", "a.wav.txt", "b.txt", "c.txt", "d.txt"]


@pytest.mark.slow
def test_five_seconds_are_found_in_an_hour_of_real_ambience(pooled, data, tmp_path):
    with (data / "esc10" / "descriptions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    ambience, rate = soundfile.read(data / "long" / "dawn_chorus.mp3", always_2d=True)
    mix = np.resize(soxr.resample(ambience.mean(axis=1), rate, 44100), 3600 * 44100)
    mix *= 10 ** (-48 / 20) / mix.std()
    events = {"rooster": 613.3, "chainsaw": 1197.5, "baby": 2402.2, "dog": 3571.4}
    for word, start in events.items():
        row = next(r for r in rows if r["fold"] == "5" and word in r["description"])
        event, rate = soundfile.read(data / "esc10" / row["path"], always_2d=True)
        event = soxr.resample(event.mean(axis=1), rate, 44100)
        mix[int(start * 44100) :][: len(event)] += event / 2
    (tmp_path / "hour").mkdir()
    encode(tmp_path / "hour" / "hour.mp3", iter(np.array_split(mix, 360)), 44100, "libmp3lame")
    taught = "".join(f"{r['path']},{r['description']}\n" for r in rows if r["fold"] != "5")
    (tmp_path / "four.csv").write_text("path,description\n" + taught)
    pooled.index([data / "esc10", tmp_path / "hour"], descriptions=tmp_path / "four.csv")
    [tagged] = pooled.tag(tmp_path / "hour", top=10, min_score=0)
    for word, start in events.items():
        [hit] = (h for h in pooled.search(word, by="sound", top=50) if Path(h.path).stem == "hour")
        assert start - 5 < hit.start < start + 5
        assert start < hit.end < start + 10
        assert word in [tag.word for tag in tagged.tags]
