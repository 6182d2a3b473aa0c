"""Jobs under real faults: signals to real processes."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark import Archive, JobFailedError
from earmark.demo import write_demo
from earmark.jobs import batches
from earmark.jobs.driver import Driver
from earmark.jobs.leases import FileLease
from earmark.jobs.record import Job
from earmark_core.store import FolderStore
from earmark_core.store.sources import BUNDLE, SourceFile, list_source
from earmark_workers.local.pool import LocalPool
from earmark_workers.tasks import files
from running import arrays, command, earmark, manifest, wait_for, work_done


@pytest.fixture
def archive(pooled):
    return pooled


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Enough sounds for several tasks a stage, and the model of an undisturbed run."""
    folder = tmp_path_factory.mktemp("large")
    demo = write_demo(folder, described=17, undescribed=7)
    undisturbed = Archive(folder / "store")
    undisturbed.index(demo.library, descriptions=demo.sheet)
    return demo, arrays(undisturbed)


def outputs(archive):
    found = Path(archive.store).glob("tasks/*/[!.]*")
    return {path: path.stat().st_mtime_ns for path in found}


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("stop", "after"),
    [
        (signal.SIGKILL, "encode_files"),
        (signal.SIGINT, "encode_files"),
        *(
            pytest.param(stop, after, marks=pytest.mark.slow)
            for stop in (signal.SIGINT, signal.SIGKILL)
            for after in (
                "hash_files",
                "sample_features",
                "fit_space",
                "build_shard",
                "fit_expert",
            )
        ),
    ],
)
def test_an_interrupted_index_resumes_without_redoing_finished_tasks(archive, large, stop, after):
    demo, expected = large
    args = ["index", demo.library, "--descriptions", demo.sheet, "--store", archive.store]
    running = subprocess.Popen(command(*args), stderr=subprocess.PIPE, text=True)
    wait_for(lambda: any(path.parent.name.startswith(after) for path in outputs(archive)))
    workers = psutil.Process(running.pid).children()
    running.send_signal(stop)
    assert "Traceback" not in running.communicate(timeout=60)[1]
    assert running.returncode == (130 if stop == signal.SIGINT else -9)
    assert workers
    wait_for(lambda: not any(map(alive, workers)))
    assert archive.jobs()[0].state == ("cancelled" if stop == signal.SIGINT else "queued")
    assert earmark("search", "bell", "--store", archive.store).status == 1

    finished = outputs(archive)
    assert earmark(*args).status == 0
    assert finished.items() <= outputs(archive).items()
    assert len(list(Path(archive.store).glob("tasks/encode_files-*/[!.]*"))) == 192 / 64
    assert [job.state for job in archive.jobs()] == ["cancelled", "done"]
    assert arrays(archive) == expected


def test_a_killed_worker_costs_nothing(archive, large):
    demo, expected = large
    hit = set()

    def kill_a_worker_once_a_stage(job):
        name = job.stages[-1].name if job.stages else None
        if name in {"features", "experts"} - hit:
            hit.add(name)
            for child in psutil.Process().children():
                with suppress(psutil.Error):  # The last one killed may not be buried yet.
                    if "earmark_workers.local.child" in child.cmdline():
                        return child.kill()
            hit.remove(name)
        return None

    job = archive.index(demo.library, descriptions=demo.sheet, progress=kill_a_worker_once_a_stage)
    assert len(hit) == 2
    assert job.failed_count == 0
    assert arrays(archive) == expected


def test_a_file_that_hangs_its_worker_is_the_only_one_reported(few, tmp_path):
    class Impatient(LocalPool):
        def submit(self, task):
            hangs = str(few / "hangs") in task.args["files"]
            return super().submit(replace(task, time_limit=0.5) if hangs else task)

    os.mkfifo(few / "hangs")  # opening it blocks for ever
    listed = {file.path: file for file in [*list_source(str(few)), SourceFile(str(few / "hangs"))]}
    lease = FileLease(tmp_path / "lease")
    lease.acquire(wait=0)
    store, pool = FolderStore(tmp_path / "store"), Impatient(str(tmp_path / "store"), 2)
    driver = Driver(Job("0", "index", "main", []), store, lease, None)
    driver.runner = pool
    found = list(
        driver.run_on_files("scan", [listed], lambda b: files.hash_files(files=b, job="0"))
    )
    pool.close()
    assert sorted(outcome.name for outcome in found) == sorted(listed)
    assert [outcome.name for outcome in found if outcome.error] == [str(few / "hangs")]


def test_a_file_that_changes_while_being_read_is_tried_again_next_time(archive, few):
    def edit(job):
        if job.stages and job.stages[-1].name == "features" and not job.stages[-1].done:
            os.utime(few / "a.wav", (1, 1))

    [failure] = archive.index(few, descriptions=few / "sheet.csv", progress=edit).failed
    assert "changed while" in failure.error
    again = archive.index(few)
    assert (again.failed_count, work_done(again)["features"]) == (0, 1)


def test_queries_keep_the_old_model_until_the_new_one_is_whole(archive, few, monkeypatch):
    archive.index(few, descriptions=few / "sheet.csv")
    (few / "sheet.csv").write_text("path,description\na.wav,chime\nc.wav,alarm\n")
    write, seen = FolderStore.write, []

    def fill_the_disk_at_the_manifest(store, key, data):
        seen.append(Archive(archive.store).search("bell", top=1)[0].description)
        if key.endswith("manifest.json"):
            raise OSError(28, "No space left on device")
        write(store, key, data)

    monkeypatch.setattr(FolderStore, "write", fill_the_disk_at_the_manifest)
    with pytest.raises(JobFailedError, match="No space left"):
        archive.index(few)
    assert archive.search("bell", top=1)[0].description == "bell"
    monkeypatch.undo()
    assert work_done(archive.index(few)) == {"publish": 1}
    assert set(seen) == {"bell"}
    assert archive.search("chime", top=1)[0].description == "chime"


def test_two_index_jobs_take_turns_and_neither_loses_the_others_tracks(archive, few, sounds):
    waiting = threading.Event()
    second = threading.Thread(
        target=lambda: archive.index(sounds.unheard, progress=lambda j: j.waiting and waiting.set())
    )

    def start_the_second(job):
        if job.stages and not waiting.is_set():
            second.start()
            assert waiting.wait(20)

    first = archive.index(few, descriptions=few / "sheet.csv", progress=start_the_second)
    second.join()
    assert len(list(archive.tracks())) == 12
    assert manifest(archive).parent == first.result["model"]


@given(
    count=st.sampled_from([1, 70, 40_000]),
    size=st.sampled_from([0, 40_000, 9 << 20, 1 << 31]),
    cut=st.sampled_from(
        [batches.to_hash, batches.to_upload, partial(batches.to_decode, piece=600)]
    ),
)
@settings(max_examples=15)
def test_units_hold_every_file_once_and_grow_only_in_a_large_job(count, size, cut):
    files = {f"{n}": SourceFile(f"{n}.wav", size) for n in range(count)}
    tasks = list(cut(files))
    assert [name for task in tasks for name in task] == list(files)
    largest = max(map(len, tasks))
    if cut is batches.to_upload:
        assert largest == 1 or largest * size <= BUNDLE
    elif count == 40_000:
        assert len(tasks) >= batches.MANY_TASKS
        assert size > 40_000 or largest == 4 * batches.TASK_FILES
    else:
        assert largest <= batches.TASK_FILES
