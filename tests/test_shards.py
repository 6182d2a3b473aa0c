"""Publishing costs what changed, and how an archive is cut into shards does not show."""

import shutil
from functools import partial
from pathlib import Path

import pytest

from earmark.jobs.lifecycle import Claim, job_lease, run_to_end
from earmark.pipelines import shards
from earmark.pipelines.submit import run_pipeline
from running import manifest, stored


def answers(archive, sounds, score=float):
    def ranked(hits):
        return {(hit.path, hit.description): score(hit.score) for hit in hits}

    everything = {"top": 99}
    return [
        list(archive.tracks(where=["category~i"])),
        ranked(archive.search("ringing bell", **everything)),
        ranked(archive.search("wind -cold", by="sound", max_seconds=3, **everything)),
        ranked(archive.similar(sounds.unheard / "drum.wav", words="deep", **everything)),
        sorted(archive.words("b")),
        [(cluster.number, cluster.tracks) for cluster in archive.clusters()],
    ]


def test_many_shards_answer_as_one_does(archive, indexed, sounds, monkeypatch):
    monkeypatch.setattr(shards, "MAX_ROWS", 9)
    archive.index(sounds.library, descriptions=sounds.sheet)
    assert len(manifest(archive).shards) == 8
    ours, theirs = (
        answers(archive, sounds),
        answers(indexed, sounds, partial(pytest.approx, abs=2e-3)),
    )
    for one, other in zip(ours, theirs, strict=True):
        assert one == other
    assert [hit.path for hit in archive.search("rain", by="sound", top=3)] == [
        hit.path for hit in indexed.search("rain", by="sound", top=3)
    ]


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_new_files_are_a_new_shard_and_nothing_old_is_written(archive, sounds, tmp_path, recipe):
    library = shutil.copytree(sounds.library, tmp_path / "library")
    archive.index(library, descriptions=sounds.sheet, recipe=recipe)
    first, before = manifest(archive), stored(archive)
    shutil.copy(sounds.unheard / "siren.wav", library)
    (library / "undescribed" / "rain_01.wav").unlink()
    job = archive.index(library)

    old, new = manifest(archive).shards
    assert (old.files, old.score_cache) == (first.shards[0].files, first.shards[0].score_cache)
    assert (len(old.tombstones), new.n_windows) == (1, 1)
    assert manifest(archive).classifier == first.classifier
    after = stored(archive)
    assert [p.name for p in before if after[p] != before[p] and p.parent.name != "leases"] == []
    assert Path(archive.store, "plans", job.id).stat().st_size < 2000
    found = [Path(hit.path).name for hit in archive.search("siren rain", by="sound", top=99)]
    assert (len(found), "siren.wav" in found, found.count("rain_01.wav")) == (64, True, 1)


def test_small_shards_are_merged(archive, few, sounds, monkeypatch):
    monkeypatch.setattr(shards, "MAX_SMALL_SHARDS", 2)
    archive.index(few, descriptions=few / "sheet.csv")
    counts = []
    for kind in ("rain", "wind", "drum"):
        shutil.copy(sounds.unheard / f"{kind}.wav", few)
        archive.index(few)
        counts.append(len(manifest(archive).shards))
    assert (counts, len(list(archive.tracks()))) == ([2, 3, 1], 7)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_shard_whose_sounds_have_all_left_does_no_harm(archive, few, sounds, recipe):
    archive.index(few, descriptions=few / "sheet.csv", recipe=recipe)
    (few / "broken.wav").touch()
    shutil.copy(sounds.unheard / "rain.wav", few)
    archive.index(few)
    (few / "rain.wav").unlink()
    archive.describe(few / "a.wav", "gong")
    archive.index(few)
    assert (
        len(archive.search("gong", by="sound"))
        == len(archive.similar(sounds.unheard / "rain.wav"))
        == 4
    )
    assert (archive.duplicates(), sum(cluster.tracks for cluster in archive.clusters())) == ([], 4)


def test_a_queued_job_applies_its_whole_listing_after_another_has_published(archive, few):
    archive.index(few, descriptions=few / "sheet.csv")
    as_it_was = (few / "sheet.csv").read_text()
    (few / "sheet.csv").write_text(as_it_was.replace("bell", "gong"))
    jobs = [archive.index(few, detach=True)]
    (few / "sheet.csv").write_text(as_it_was)
    jobs.append(archive.index(few, detach=True))
    for job, words in zip(jobs, ("gong", "bell"), strict=True):
        claim = Claim(job_lease(archive._backend, job.id))
        list(run_to_end(archive._backend, job, claim, run_pipeline, None))
        assert next(archive.tracks()).description == words
