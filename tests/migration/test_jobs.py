"""The old release's jobs can be finished and retried."""

import pytest

from migration.inspecting import descriptions, drive, opened
from migration.old_store import NAMES, WORDS
from migration.scenarios import view
from running import work_done


def test_queued_jobs_are_driven_to_their_end(old, migrated, audio_back, same_encoder):
    main, jobs = opened(migrated), old.shown["jobs"]
    before = descriptions(main)
    indexing, tagging = drive(main, jobs["queued index"], jobs["queued tag"])
    assert (indexing.state, tagging.state) == ("done", "done")
    assert work_done(indexing)["features"] == 1
    del before["rain_2.wav"]
    assert descriptions(main) == before | {"newcomer.wav": None}
    for kind, line in zip(NAMES, main.results(tagging.id), strict=True):
        assert [tag.word in WORDS[kind] for tag in line.tags] == [True]
    assert tagging.result["model"] == old.shown["main"]["models"][-1][0]


def test_an_idempotency_key_still_finds_its_job(old, migrated):
    job = opened(migrated).once("key", b"hashed another way", lambda: pytest.fail("submitted"))
    assert job.id == old.shown["jobs"]["queued tag"]


def test_ended_jobs_can_be_retried(old, migrated, audio_back, same_encoder):
    main, jobs = opened(migrated), old.shown["jobs"]
    before = descriptions(main)
    for name in ("index", "tag"):
        job = main.retry(jobs[name])
        assert (job.state, [f.path for f in job.failed]) == ("done", [old.path("broken.wav")])
    assert descriptions(main) == before
    for job_id, lines in view(main)["results"].items():  # Those made again have more fields.
        pairs = zip(lines, old.shown["main"]["results"][job_id], strict=True)
        assert all(line.items() >= was.items() for line, was in pairs)
    assert main.retry(jobs["cancelled"]).state == "done"
    assert descriptions(main).keys() == before.keys() | {"bell.wav"}
