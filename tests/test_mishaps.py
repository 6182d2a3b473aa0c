"""Mistakes that people make with their files, and what must come of them."""

import os
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from fastapi.testclient import TestClient

from earmark import EarmarkError, JobFailedError, UnknownWordsError
from earmark.jobs import serving
from earmark.jobs.record import Job, open_job
from earmark.server.app import make_app
from earmark.server.guard import Policy
from earmark_core.store.ids import new_id
from running import earmark, encode, work_done

RATE = 16_000


def hum(path, hz, seconds=2):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.sin(2 * np.pi * hz * np.arange(seconds * RATE) / RATE) / 2, RATE)


def described(archive, folder, texts, **columns):
    for n in range(len(texts)):
        hum(folder / f"{n}.wav", 200 + 150 * n)
    rows = zip(range(len(texts)), texts, *columns.values(), strict=True)
    lines = [["path", "description", *columns], *([f"{n}.wav", *rest] for n, *rest in rows)]
    (folder / "s.tsv").write_text("\n".join(map("\t".join, lines)), "utf-8")
    archive.index(folder, descriptions=folder / "s.tsv")


def names(results):
    return sorted(os.path.basename(result.path)[0] for result in results)


@pytest.mark.parametrize("mishap", ["lost their descriptions", "no longer be read"])
def test_a_blanked_column_or_emptied_files_must_be_confirmed(archive, few, mishap):
    archive.index(few, descriptions=few / "sheet.csv")
    if "lost" in mishap:
        (few / "sheet.csv").write_text("path,description\na.wav,\nb.wav,\nc.wav,\nd.wav,\n")
    for name in "abc" * ("read" in mishap):
        (few / f"{name}.wav").write_bytes(b"")
    with pytest.raises(JobFailedError, match=f"{mishap}.*--allow-removal"):
        archive.index(few)
    assert names(archive.search("bell", by="words")) == ["a", "b"]
    assert archive.index(few, allow_removal=True).result["described"] <= 1


def test_relocating_to_other_sounds_of_the_same_sizes(archive, tmp_path):
    for n in range(3):
        hum(tmp_path / "card1" / f"{n}.wav", 200 + 100 * n)
        hum(tmp_path / "card2" / f"{n}.wav", 900 + 100 * n)
    archive.index(tmp_path / "card1")
    with pytest.raises(EarmarkError, match="other content"):
        archive.relocate(tmp_path / "card1", tmp_path / "card2")
    for n in range(2):
        shutil.copy(tmp_path / "card1" / f"{n}.wav", tmp_path / "card2")
    assert work_done(archive.relocate(tmp_path / "card1", tmp_path / "card2"))["features"] == 1


@pytest.mark.parametrize("rehash", [False, True])
def test_new_content_with_the_old_size_and_time(archive, tmp_path, monkeypatch, rehash):
    if rehash:  # as on a file system that keeps no time of change
        monkeypatch.setattr(
            "earmark_core.store.sources.SourceFile.revision", property(lambda f: f.identity)
        )
    hum(path := tmp_path / "s" / "a.wav", 300)
    archive.index(path.parent)
    [before], status = archive.tracks(), path.stat()
    hum(path, 700)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    archive.index(path.parent, rehash=rehash)
    assert next(archive.tracks()).track != before.track


@pytest.mark.parametrize(("seconds", "at"), [(7, 6), (60, 41)])
def test_a_duplicate_is_alike_all_along(archive, tmp_path, seconds, at):
    rng = np.random.default_rng(0)
    swell = np.repeat(rng.uniform(0.2, 1, seconds * 10), RATE // 10)
    bed = rng.normal(0, 0.03, seconds * RATE) * swell
    with_call = bed.copy()
    with_call[at * RATE :][: RATE // 2] += 0.1 * np.sin(np.arange(RATE // 2) / 2)
    (folder := tmp_path / "s").mkdir()
    soundfile.write(folder / "a.flac", bed, RATE)
    soundfile.write(folder / "b.flac", with_call, RATE)
    encode(folder / "c.mp3", bed / 3, RATE, "libmp3lame", to_rate=44_100)
    archive.index(folder)
    assert [group.paths for group in archive.duplicates()] == [
        [f"{folder}/a.flac", f"{folder}/c.mp3"]
    ]


def test_a_retry_looks_again_and_keeps_its_warnings(archive, few):
    (few / "cut.wav").write_bytes((few / "a.wav").read_bytes()[:30_000])
    job = archive.cancel(archive.index(few, descriptions=few / "sheet.csv", detach=True).id)
    (few / "sheet.csv").write_text("path,description\na.wav,gong\nc.wav,siren\n")
    hum(few / "b.wav", 500)
    (few / "e.wav").touch()
    job = archive.retry(job.id)
    assert (names(job.failed), names(archive.search("gong", by="words"))) == (["e"], ["a"])
    hum(few / "e.wav", 800)
    job = archive.retry(job.id)
    assert (job.failed_count, names(job.warnings)) == (0, ["c"])

    job = archive.cancel(archive.submit_tagging(few).id)
    hum(few / "b.wav", 600)
    hum(few / "f.wav", 900)
    assert archive.retry(job.id).failed_count == 0
    assert names(archive.results(job.id)) == [*"abccdef"]


def test_a_tagging_job_that_reads_nothing_has_failed(archive, few, tmp_path):
    archive.index(few, descriptions=few / "sheet.csv")
    (folder := tmp_path / "bad").mkdir()
    for n in range(20):
        (folder / f"{n}.wav").touch()
    assert [bool(line.error) for line in archive.tag(folder)] == [True] * 20
    assert archive.jobs()[-1].state == "failed"


def test_a_download_says_what_it_lacks_and_an_odd_source_is_the_callers_fault(archive, few):
    archive.index(few, descriptions=few / "sheet.csv")
    job = archive.cancel(archive.submit_tagging(few, segments=True).id)
    http = TestClient(make_app(archive, Policy()), "http://localhost")
    reply = http.get(f"/api/jobs/{job.id}/download")
    assert reply.text.count("not tagged, since the job is cancelled") == 4
    assert ".partial.csv" in reply.headers["Content-Disposition"]
    assert "lacks 4 files" in http.get(f"/api/jobs/{job.id}/download?format=raven").text
    assert http.post("/api/jobs/tag", json={"sources": ["~nobody0/x"]}).status_code == 409


def test_jobs_of_another_mode_starve_none(archive, few):
    archive.index(few, descriptions=few / "sheet.csv")
    for _ in range(2 * serving.MOST_AT_ONCE):
        open_job(archive._backend.store, replace(Job(new_id(), "tag", "main", []), mode="cluster"))
    job, stop = archive.submit_tagging(few), threading.Event()
    threading.Thread(target=archive.drive_jobs, args=(stop,)).start()
    try:
        assert archive.status(job.id, wait=True).state == "done"
    finally:
        stop.set()


def test_words_are_found_as_they_are_spelt(archive, tmp_path):
    texts = ["Scream1", "LoudScream", "el año", "ano", "दिल", "दाल", "door slam", "sea waves"]
    described(archive, tmp_path / "s", texts)
    for words, expected in {"scream": "01", "scream1": "0", "año": "2", "दिल": "4"}.items():
        assert names(archive.search(words, by="words")) == [*expected]
    assert archive.search("door slamm").did_you_mean == "door slam"
    found = archive.search('"sea wavs"')
    assert (found.unknown, found.did_you_mean) == (["wavs"], '"sea waves"')
    with pytest.raises(UnknownWordsError, match=r"Did you mean door slam\?"):
        archive.search("doorr slamm")
    assert (
        "Did you mean door slam?" in earmark("search", "door slamm", "--store", archive.store).err
    )
    hum(tmp_path / "t" / "ABC_UpDown1.wav", 99)
    archive.index(tmp_path / "t", describe_from="none")
    assert names(archive.search('"ABC_UpDown1"')) == ["A"]


def test_numbers_in_filters(archive, tmp_path):
    numbers, people = ["500", "1,200", "2,5", "n/a", "1.200,5"], ["Nan", "Inf", "Jo", "Al", "1_0"]
    described(archive, tmp_path / "s", ["hum"] * 5, n=numbers, who=people)
    cases = {"n>1,000": "14", "n<1 000": "02", "n=2.5": "2", "who=Nan": "0", "who=10": ""}
    for condition, expected in cases.items():
        assert names(archive.tracks(where=[condition])) == [*expected], condition


def test_a_library_that_its_names_describe_can_be_evaluated(archive, sounds):
    assert archive.evaluate(sounds.library / "described").top_tag_accuracy > 0.7
