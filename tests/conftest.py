import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from xdist.scheduler import LoadFileScheduling

from earmark import Archive
from earmark.api.service import Service
from earmark.demo import write_demo
from earmark.pipelines.training_sets import TrainingSets
from earmark_workers.local.pool import ThreadPool
from running import labelled_only, served

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


class _FolderOrFileScheduling(LoadFileScheduling):
    """A subfolder's files share costly fixtures, so they go to one worker, as a file's tests do."""

    def _split_scope(self, nodeid):
        return "/".join(super()._split_scope(nodeid).split("/")[:2])


def pytest_xdist_make_scheduler(config, log):
    return _FolderOrFileScheduling(config, log) if config.getvalue("dist") == "loadfile" else None


@pytest.fixture(scope="session", autouse=True)
def _no_user_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("EARMARK_")]:
            if name != "EARMARK_TEST_DATA":
                patch.delenv(name)
        patch.setenv("EARMARK_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("EARMARK_WORD_MODEL", "none")
        patch.setenv(
            "AWS_EC2_METADATA_DISABLED", "true"
        )  # No test may ask a real metadata service.
        yield


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("EARMARK_TEST_DATA"):
        pytest.skip("needs real recordings: set EARMARK_TEST_DATA (see docs/development.md)")
    return Path(os.environ["EARMARK_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def sounds(tmp_path_factory):
    """48 described and 16 undescribed sounds. Tests must not change them."""
    return write_demo(tmp_path_factory.mktemp("sounds"), described=6, undescribed=2)


@pytest.fixture(scope="session")
def indexed(sounds, tmp_path_factory):
    """An archive of `sounds`. Tests must not change it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("EARMARK_BROKER", raising=False)
        archive = Archive(tmp_path_factory.mktemp("store"))
    archive.index(sounds.library, descriptions=sounds.sheet)
    return archive


@pytest.fixture
def archive(tmp_path):
    """Its tasks run in this process, which saves seconds. `pooled` has real worker processes."""
    archive = Service(tmp_path / "store")
    archive._backend._open_runner = lambda: ThreadPool(archive._backend.store)
    return archive


@pytest.fixture
def only_labelled_rows(monkeypatch):
    """For tests that count the rows or the experts of the default recipe."""
    monkeypatch.setattr(TrainingSets, "whole", labelled_only)


@pytest.fixture
def pooled(tmp_path):
    return Archive(tmp_path / "store")


@pytest.fixture
def few(sounds, tmp_path):
    """A folder of the test's own with two bells and two sirens, described in `sheet.csv`."""
    folder = tmp_path / "few"
    folder.mkdir()
    names = {"a.wav": "bell_01", "b.wav": "bell_02", "c.wav": "siren_01", "d.wav": "siren_02"}
    for name, take in names.items():
        shutil.copy(sounds.library / "described" / f"{take}.wav", folder / name)
    rows = "".join(f"{name},{take[:-3]}\n" for name, take in names.items())
    (folder / "sheet.csv").write_text("path,description\n" + rows)
    return folder


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """A cluster with one index worker, named by the environment for a whole module."""
    from clustering import Cluster

    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.settings.items():
            patch.setenv(name, value)
        try:
            cluster.begin()
            cluster.add_worker()
            yield cluster
        finally:
            cluster.end()


@pytest.fixture
def cluster(services, indexed):
    """The same with an empty store. Whatever else a test starts is killed after it."""
    services.empty()
    yield services
    workers = [name for name in services.processes if name.startswith("worker")]
    for name in set(services.processes) - {"redis", "minio", *workers[:1]}:
        with suppress(ProcessLookupError):
            services.signal(name, signal.SIGKILL)
    if not workers:
        services.add_worker()


@pytest.fixture(scope="module")
def served_store(indexed, tmp_path_factory):
    return shutil.copytree(indexed.store, tmp_path_factory.mktemp("served") / "store")


@pytest.fixture(scope="module")
def server(served_store, tmp_path_factory):
    """A served copy of `indexed`, whose jobs may read all that tests make."""
    with served(served_store, "--allow", tmp_path_factory.getbasetemp()) as url:
        yield url
