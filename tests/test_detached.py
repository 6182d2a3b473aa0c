"""Detached jobs, their results, and housekeeping. Embedded: the cluster runs the same code."""

import csv
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from earmark import Archive, EarmarkError
from earmark.jobs import batches, driver
from earmark_workers.local.pool import ThreadPool
from running import arrays, earmark, wait_for, work_done


@contextmanager
def serving(archive):
    stop = threading.Event()
    thread = threading.Thread(target=archive.drive_jobs, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def taught(archive, few):
    archive.index(few, descriptions=few / "sheet.csv")
    return archive


def describe_again(archive, few, first):
    (few / "sheet.csv").write_text(f"path,description\na.wav,{first}\nc.wav,siren\n")
    return archive.index(few)


def test_a_tagging_job_keeps_its_model_and_retries_only_its_failures(taught, few, tmp_path):
    def run(*args):
        return earmark(*args, "--store", taught.store)

    (few / "=broken.wav").write_text("not yet a sound")
    job = run("tag", few, "--detach").out.strip()
    describe_again(taught, few, "chime")
    assert taught.gc(keep=1).notes
    with serving(taught):
        assert run("status", job, "--wait").status == 3
    assert [bool(result.error) for result in taught.results(job)] == [True] + [False] * 4

    shutil.copy(few / "a.wav", few / "=broken.wav")
    again = taught.retry(job)
    assert (again.id, again.failed_count, work_done(again)) == (job, 0, {"tag": 1})
    assert run("results", job, "--output", tmp_path / "tags.csv").status == 0
    with (tmp_path / "tags.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["word"] == "bell"
    assert "exists" in run("results", job, "--output", tmp_path / "tags.csv").err
    with pytest.raises(EarmarkError, match="nothing to retry"):
        taught.retry(job)


def test_results_can_be_read_while_a_job_runs_and_a_cancel_keeps_them(taught, sounds, monkeypatch):
    monkeypatch.setattr(batches, "TASK_FILES", 4)
    monkeypatch.setattr(driver, "_REPORT_EVERY", 0.001)
    monkeypatch.setattr(ThreadPool, "capacity", 1)  # so that tasks end in order
    results = taught.tag(sounds.library)
    first = next(results)
    job = taught.jobs()[-1]
    assert job.state == "running"
    assert next(taught.results(job.id)) == first
    cancelling = threading.Thread(target=taught.cancel, args=(job.id,))
    cancelling.start()
    wait_for(Path(taught.store, "cancel", job.id).exists)
    with pytest.raises(EarmarkError, match="cancelled"):
        list(results)
    cancelling.join()
    kept = len(list(taught.results(job.id)))
    assert 0 < kept < 64
    again = taught.retry(job.id)
    assert (work_done(again), again.stages[0].rate > 0) == ({"tag": 64 - kept}, True)
    assert [r.path for r in taught.results(job.id)] == sorted(
        map(str, sounds.library.rglob("*.wav"))
    )


def test_a_queued_job_can_be_cancelled_and_an_old_one_cannot_undo_a_newer(taught, few):
    (few / "sheet.csv").write_text("path,description\na.wav,stale\nc.wav,siren\n")
    job = taught.index(few, detach=True)
    assert taught.cancel(job.id).state == "cancelled"
    newer = describe_again(taught, few, "fresh")
    assert taught.retry(job.id).result["model"] == newer.result["model"]


def test_retrying_an_index_job_reads_only_the_failed_files(archive, few, sounds):
    (few / "e.wav").touch()
    job = archive.index(few, descriptions=few / "sheet.csv")
    shutil.copy(sounds.unheard / "bell.wav", few / "e.wav")
    again = archive.retry(job.id)
    assert (again.failed_count, again.result["tracks"], work_done(again)["features"]) == (0, 5, 1)


def test_rolling_back_and_forward(taught, few):
    describe_again(taught, few, "chime")
    old, new = taught.models()
    listed = earmark("models", "--roll-back", "--json", "--store", taught.store).lines
    assert [model["current"] for model in listed] == [True, False]
    taught.gc(keep=1)
    assert taught.search("bell")[0].description == "bell"
    taught.roll_back(new.version)
    taught.gc(keep=1)
    with pytest.raises(EarmarkError, match="keeps no version"):
        taught.roll_back(old.version)


def test_models_prints_a_table_also_after_a_roll_back(taught, few):
    describe_again(taught, few, "chime")
    old, new = (model.version for model in taught.models())
    for options, current in (([], new), (["--roll-back"], old)):
        ran = earmark("models", *options, "--store", taught.store)
        rows = ran.out.splitlines()[1:]
        assert (ran.status, [row.split()[0] for row in rows]) == (0, [old, new])
        assert [row.split()[0] for row in rows if "current" in row] == [current]


def test_gc_removes_only_what_nothing_needs(taught, few, sounds):
    root = Path(taught.store)
    (root / "packs" / "my own sound pack.wav").touch()
    taught.evaluate(sounds.library / "described", descriptions=sounds.sheet)
    describe_again(taught, few, "chime")
    before = {path for path in root.rglob("*") if path.is_file()}
    foreseen = taught.gc(keep=1, dry_run=True)
    assert taught.gc(keep=1) == foreseen
    assert len([path for path in before if not path.exists()]) == foreseen.keys > 0
    assert len(list((root / "packs").iterdir())) == 2
    assert (len(taught.models()), len(taught.jobs()), taught.gc(keep=1).keys) == (1, 3, 0)
    assert work_done(taught.index(few)) == {}
    taught.gc(job_days=0)
    assert taught.jobs() == []


def test_gc_at_every_step_of_a_running_job_harms_nothing(pooled, sounds, indexed):
    archive, other = pooled, Archive(pooled.store)
    archive.index(sounds.library, descriptions=sounds.sheet, progress=lambda _: other.gc(keep=1))
    assert arrays(archive) == arrays(indexed)
    assert work_done(archive.index(sounds.library)) == {}
