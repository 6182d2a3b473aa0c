"""Every fault ends in the model of an undisturbed embedded run, on real Redis and MinIO."""

import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest

from earmark import Archive
from earmark.api.service import Service
from earmark.jobs.outages import retry_outages
from earmark_core.store.codec import to_json
from earmark_workers.cluster.sender import Sender
from earmark_workers.tasks import files
from running import arrays, manifest, wait_for

slow = pytest.mark.slow


@pytest.fixture(scope="module", params=["default", "paper"])
def recipe(request):
    return request.param


@pytest.fixture(scope="module")
def embedded(recipe, sounds, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("EARMARK_BROKER", raising=False)
        archive = Archive(tmp_path_factory.mktemp("embedded"))
    archive.index(sounds.library, descriptions=sounds.sheet, recipe=recipe)
    return archive


@pytest.fixture
def index(cluster, sounds, recipe):
    return partial(Archive().index, sounds.library, descriptions=sounds.sheet, recipe=recipe)


@pytest.fixture
def start(index):
    """Index in the background. Returns a function that waits for the job."""
    with ThreadPoolExecutor() as threads:
        yield partial(threads.submit, index)


@pytest.fixture
def undisturbed(embedded):
    def check(job):
        archive = Archive()
        assert (job.state, job.failed_count) == ("done", 0)
        assert all(stage.done == stage.total for stage in job.stages)
        assert arrays(archive) == arrays(embedded)
        assert list(archive.tracks()) == list(embedded.tracks())

    return check


@pytest.mark.parametrize("lease", [3, pytest.param("", marks=slow, id="default")])
def test_a_worker_killed_in_mid_task(cluster, start, undisturbed, monkeypatch, lease):
    monkeypatch.setenv("EARMARK_LEASE_SECONDS", str(lease))
    with cluster.holding() as held:
        job = start()
        [victim] = wait_for(held)
        cluster.signal(victim, signal.SIGKILL)
        cluster.add_worker()
        wait_for(held)
    undisturbed(job.result(300))


def test_a_worker_frozen_and_thawed_after_its_task_was_reassigned(cluster, start, undisturbed):
    with cluster.holding() as held:
        job = start()
        [frozen] = wait_for(held)
        cluster.signal(frozen, signal.SIGSTOP)
    cluster.add_worker()
    wait_for(lambda: cluster.store.keys(files.encode_files.folder))
    cluster.signal(frozen, signal.SIGCONT)
    undisturbed(job.result(300))


def test_a_message_that_a_frozen_worker_took_but_never_claimed(cluster, start, undisturbed):
    [idle] = (name for name in cluster.processes if name.startswith("worker"))
    queue, ticket = cluster.broker.prefix + cluster.broker.queue("index"), None
    with cluster.broker.redis() as client:
        # Frozen while it waits on the queue, it is handed the next message. Its wait ends after a
        # second, so a call that finds it no longer waiting is withdrawn, and tried again.
        while ticket is None:
            cluster.signal(idle, signal.SIGCONT)
            sender = Sender(cluster.broker, "index")
            wait_for(
                lambda: any(
                    own["cmd"] == "brpop" and "b" in own["flags"] for own in client.client_list()
                )
            )
            cluster.signal(idle, signal.SIGSTOP)
            call = sender.submit(files.hash_files(files={}, job=""))
            if client.llen(queue):
                client.delete(queue)
                sender.close()
            else:
                [ticket] = sender._calls
        # The message has left the queue, and only the frozen worker can have it.
        assert call.result().state == "lost"
        sender.close()
    job = start()
    cluster.add_worker()
    undisturbed(job.result(300))
    cluster.signal(idle, signal.SIGCONT)


@pytest.mark.parametrize("stages", ["some", pytest.param("all", marks=slow)])
def test_the_driver_killed_in_every_stage(cluster, index, embedded, undisturbed, stages):
    names = [stage.name for stage in embedded.jobs()[0].stages if stage.name != "scan"]
    points = [*names, "before pointer"] if stages == "all" else ["experts"]
    job = index(detach=True)
    for point in [*points, "after pointer"]:
        name = cluster.run("serve", FAULT_DRIVER=f"{point}:SIGKILL")
        assert cluster.processes.pop(name).wait(300) == -9
    assert "driver died" in wait_for(lambda: Archive().status(job.id).waiting)
    cluster.run("serve")
    undisturbed(Archive().status(job.id, wait=True))
    assert len(Archive().models()) == 1


def test_a_frozen_driver_wakes_after_another_has_published(cluster, index, undisturbed):
    """It sleeps at the worst moment: after its last check, and before it moves the pointer."""
    archive = Archive()
    job = index(detach=True)
    frozen = cluster.run("serve", FAULT_DRIVER="before pointer:SIGSTOP")
    wait_for(lambda: psutil.Process(cluster.processes[frozen].pid).status() == "stopped")
    cluster.run("serve")
    done = archive.status(job.id, wait=True)
    cluster.signal(frozen, signal.SIGCONT)
    wait_for(lambda: len(cluster.store.keys("archives/main/current")) == 2)
    cluster.stop(frozen)
    undisturbed(done)
    assert archive.status(job.id) == done
    assert [model.version for model in archive.models()] == [done.result["model"]]
    assert manifest(archive).version == done.result["model"]


def test_redis_restarted_empty(cluster, start, undisturbed):
    with cluster.holding() as held:
        job = start()
        wait_for(held)
        cluster.wipe_redis()
    undisturbed(job.result(300))


@pytest.mark.parametrize(
    ("seconds", "how"),
    [(3, "down"), pytest.param(30, "down", marks=slow), pytest.param(35, "frozen", marks=slow)],
)
def test_the_store_unreachable(cluster, start, undisturbed, seconds, how):
    reasons = set()
    with cluster.holding() as held:
        job = start(progress=lambda job: reasons.add(job.waiting))
        wait_for(held)
        cluster.signal("minio", signal.SIGKILL if how == "down" else signal.SIGSTOP)
    time.sleep(seconds)
    wait_for(lambda: how == "frozen" or any("object store" in r for r in reasons.copy() if r))
    cluster.start_store() if how == "down" else cluster.signal("minio", signal.SIGCONT)
    undisturbed(job.result(300))


def test_every_task_delivered_twice(cluster, start, undisturbed, monkeypatch):
    publish = Sender._publish
    monkeypatch.setattr(Sender, "_publish", lambda *args: [publish(*args), publish(*args)])
    submit = Sender.submit
    monkeypatch.setattr(
        Sender, "submit", lambda s, u: (s.send("again", to_json(u), 60), submit(s, u))[1]
    )
    undisturbed(start().result(300))


@pytest.mark.parametrize("fault", ["crashes", pytest.param("hangs", marks=slow)])
def test_a_file_that_stops_its_worker_is_alone_reported(cluster, few, tmp_path, monkeypatch, fault):
    with monkeypatch.context() as patch:
        patch.delenv("EARMARK_BROKER")
        embedded = Archive(tmp_path / "store")
    (few / f"{fault}.wav").write_bytes(b"RIFF" + bytes(99))
    embedded.index(few, descriptions=few / "sheet.csv")
    monkeypatch.setenv("EARMARK_LEASE_SECONDS", "20")  # so that a slow restart is no further crash
    monkeypatch.setattr(files.encode_files, "time_limit", 120 if fault == "crashes" else 4)
    job = Archive().index(few, descriptions=few / "sheet.csv")
    [failure] = job.failed
    assert (Path(failure.path).stem, job.result["tracks"]) == (fault, 4)
    assert "crashed or hung the decoder, 3 times" in failure.error
    assert (cluster.folder / fault).read_text() == "x" * 6  # among the others, then by itself
    assert arrays(Archive()) == arrays(embedded)


@slow
@pytest.mark.parametrize("seed", range(3))
def test_a_soak_of_mixed_faults(cluster, tmp_path, monkeypatch, recipe, seed):
    from earmark.demo import write_demo

    demo = write_demo(tmp_path / "sounds", described=40, undescribed=20)
    with monkeypatch.context() as patch:
        patch.delenv("EARMARK_BROKER")
        embedded = Archive(tmp_path / "store")
    embedded.index(demo.library, descriptions=demo.sheet, recipe=recipe)
    archive, chance = Archive(), random.Random(seed)
    job = archive.index(demo.library, descriptions=demo.sheet, recipe=recipe, detach=True)
    shutil.rmtree(demo.library)
    cluster.add_worker()

    def serve():
        log = cluster.folder / f"{cluster.run('serve')}.log"
        wait_for(log.read_text)  # At start-up it would not wait for a service that is away.

    serve()

    def one(kind):
        return chance.choice([name for name in cluster.processes if name.startswith(kind)])

    def freeze(name):
        cluster.signal(name, signal.SIGSTOP)
        time.sleep(chance.uniform(1, 5))
        cluster.signal(name, signal.SIGCONT)

    faults = [
        lambda: (cluster.signal(one("worker"), signal.SIGKILL), cluster.add_worker()),
        lambda: (cluster.signal(one("serve"), signal.SIGKILL), serve()),
        lambda: (serve(), freeze(one("serve"))),
        lambda: (cluster.signal("minio", signal.SIGKILL), cluster.start_store()),
        lambda: freeze(one(chance.choice(["worker", "redis", "minio"]))),
        cluster.wipe_redis,
    ]
    for fault in chance.sample(faults * 2, 12):
        time.sleep(chance.uniform(0, 1))
        fault()
        retry_outages(Service().check_services, lambda _: None)
    assert archive.status(job.id, wait=True).state == "done"
    assert arrays(archive) == arrays(embedded)
    assert list(archive.tracks()) == list(embedded.tracks())
