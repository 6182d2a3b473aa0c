"""The cluster at work, on real Redis and MinIO."""

import io
import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

from earmark import Archive, ServiceError, UnknownWordsError
from earmark.api.service import Service
from earmark.jobs import batches
from earmark.stack.servers import free_port
from earmark_core.store import s3
from earmark_core.store.sources import list_source
from running import arrays, earmark, wait_for, work_done


@pytest.fixture
def bucket(cluster, request):
    name = f"sounds-{abs(hash(request.node.name))}"
    s3.Bucket(name).create()
    return name, lambda key, data: s3.Bucket(name).put(key, io.BytesIO(data), len(data))


def test_workers_need_not_see_the_submitters_folder(cluster, sounds, indexed, tmp_path):
    folder = shutil.copytree(sounds.library, tmp_path / "library")
    args = ["index", folder, "--descriptions", sounds.sheet, "--detach", "--json"]
    [job] = earmark(*args).lines
    assert "earmark serve" in Archive().status(job["id"]).waiting
    folder.rename(tmp_path / "away")
    cluster.run("serve")
    assert earmark("status", job["id"], "--wait").status == 0
    assert arrays(Archive()) == arrays(indexed)

    uploads = cluster.store.sizes("uploads")
    assert sum(uploads.values()) == sum(f.stat().st_size for f in sounds.library.rglob("*.wav"))
    again = Archive(name="copy").index(tmp_path / "away", descriptions=sounds.sheet)
    assert "upload" not in work_done(again)
    assert cluster.store.sizes("uploads") == uploads


def test_shared_paths_are_not_uploaded(cluster, few):
    assert Archive(shared_paths=True).index(few, descriptions=few / "sheet.csv").failed_count == 0
    assert not cluster.store.sizes("uploads")


def test_sources_and_sheets_in_s3_are_read_in_place(cluster, bucket, few):
    name, put = bucket
    for path in few.glob("*.wav"):
        put(f"take 1/é+ &/{path.name}", path.read_bytes())
    put("take 1/sheet.csv", (few / "sheet.csv").read_bytes())
    with io.BytesIO() as large:  # read in ranges
        soundfile.write(large, np.sin(np.arange(44100 * 60) / 9) / 2, 44100, format="WAV")
        put("take 1/deep/large.wav", large.getvalue())
    put("take 10/other.wav", b"not under the prefix")
    archive = Archive()
    archive.index(f"s3://{name}/take 1/", descriptions=f"s3://{name}/take 1/sheet.csv")
    tracks = list(archive.tracks())
    assert (tracks[0].path, tracks[0].seconds) == (f"s3://{name}/take 1/deep/large.wav", 60)
    assert [track.description for track in tracks[1:]] == ["bell", "bell", "siren", "siren"]
    assert not cluster.store.sizes("uploads")


@pytest.mark.slow
def test_a_listing_goes_past_the_first_page(bucket):
    name, put = bucket
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: put(f"{n:04}.wav", b"x"), range(2100)))
    assert len(list_source(f"s3://{name}")) == 2100


def test_query_workers_answer_and_change_models_without_a_failed_query(cluster, few):
    archive = Archive()
    archive.index(few, descriptions=few / "sheet.csv")
    with pytest.raises(ServiceError, match="No query worker is running"):
        archive.search("bell")
    worker = cluster.add_worker("query")
    assert [t.tags[0].word for t in archive.tag([few / "a.wav", few / "c.wav"])] == [
        "bell",
        "siren",
    ]
    assert not cluster.store.sizes("scratch")
    with pytest.raises(UnknownWordsError) as caught:
        archive.search("sirren")
    assert caught.value.suggestions == ["siren"]

    seen, stop = set(), threading.Event()

    def keep_asking():
        while not stop.is_set():
            seen.add(archive.search("bell", top=1)[0].description)

    (few / "sheet.csv").write_text("path,description\na.wav,new bell\nc.wav,siren\n")
    with ThreadPoolExecutor() as threads:
        asking = threads.submit(keep_asking)
        try:
            Archive().index(few)
            assert archive.search("bell", top=1)[0].description == "new bell"
            wait_for(lambda: len(seen) == 2 or asking.done())
        finally:
            stop.set()
    asking.result()
    cluster.stop(worker)
    with pytest.raises(ServiceError, match="No query worker is running"):
        archive.search("bell")


def test_a_small_job_is_not_starved_by_a_large_one(cluster, few, sounds, monkeypatch):
    archive = Archive()
    archive.index(few, descriptions=few / "sheet.csv")
    monkeypatch.setattr(batches, "TASK_FILES", 1)
    large, small = archive.submit_tagging(sounds.library), archive.submit_tagging(few / "a.wav")
    stop = threading.Event()
    try:
        with cluster.holding():  # until both have handed tasks to the worker
            threading.Thread(target=Service().drive_jobs, args=(stop,)).start()
            wait_for(lambda: all(archive.status(job.id).stages for job in (small, large)))
        for job in (small, large):
            archive.status(job.id, wait=True)
    finally:
        stop.set()
    listed = s3.Bucket("earmark").call("list_objects_v2", Prefix="results/")["Contents"]
    in_order = [own["Key"] for own in sorted(listed, key=lambda own: own["LastModified"])]
    assert in_order.index(f"results/{small.id}/00000000") < 32
    assert len({result.path for result in archive.results(large.id)}) == 64


def test_a_worker_of_another_version_refuses_work(cluster, few):
    archive = Archive()
    cluster.add_worker("query", FAULT_VERSION="0.0.1")
    assert "0.0.1 (refuses work from" in earmark("workers").out
    with pytest.raises(ServiceError, match=r"run Earmark 0\.0\.1, and refuse"):
        archive.search("bell")


@pytest.mark.parametrize("command", ["worker", pytest.param("serve", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "fault",
    [
        *("redis password", "redis closed", "store password", "store closed"),
        *(pytest.param(f"{name} silent", marks=pytest.mark.slow) for name in ("redis", "store")),
    ],
)
def test_a_wrong_service_is_named_at_start_up_and_no_secret_is(cluster, fault, command):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if "silent" in fault else free_port()
        address = cluster.settings["EARMARK_BROKER"].partition("@")[2]
        wrong = {
            "redis password": {"EARMARK_BROKER": f"redis://:hunter2@{address}"},
            "redis": {"EARMARK_BROKER": f"redis://:hunter2@127.0.0.1:{port}"},
            "store password": {"AWS_SECRET_ACCESS_KEY": "hunter2"},
            "store": {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"},
        }
        ran = earmark(command, env=os.environ | (wrong.get(fault) or wrong[fault[:5]]))
    assert ran.status == 1
    assert ("Redis at" if "redis" in fault else "object store at") in ran.err
    assert ("refused" if "password" in fault else "cannot be reached") in ran.err
    assert "hunter2" not in ran.err


def test_no_secret_reached_a_log_or_a_record_and_all_keys_have_the_prefix(cluster, few):
    Archive().index(few, descriptions=few / "sheet.csv")
    written = [cluster.store.read(key) for f in ("jobs", "plans") for key in cluster.store.keys(f)]
    written += map(Path.read_bytes, cluster.folder.glob("*.log"))
    password = cluster.settings["EARMARK_BROKER"].removeprefix("redis://:").partition("@")[0]
    for secret in (password, cluster.settings["AWS_SECRET_ACCESS_KEY"]):
        assert not any(secret.encode() in text for text in written)
    with cluster.broker.redis() as client:
        assert {key[:8] for key in client.scan_iter()} == {"earmark:"}


def test_a_retry_sends_again_what_gc_removed(cluster, few):
    archive = Archive()
    job = archive.cancel(archive.index(few, descriptions=few / "sheet.csv", detach=True).id)
    assert archive.gc().keys > 0
    assert archive.retry(job.id).result["tracks"] == 4
