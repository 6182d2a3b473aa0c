"""Real disks that are full, or cannot be written. Making a small one takes the right to mount."""

import os
import subprocess
from contextlib import suppress

import httpx
import pytest

from earmark import Archive
from running import earmark, served


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", folder]).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, *, leaving=0):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - leaving)


def test_a_full_store_ends_the_job_by_name_and_it_resumes(disk, few):
    store = ["--store", disk / "store"]
    fill(disk, leaving=600_000)
    ran = earmark("index", few, "--descriptions", few / "sheet.csv", *store)
    assert (ran.status, f"holds {disk}/store is full" in ran.err) == (1, True)
    [job] = (archive := Archive(disk / "store")).jobs()
    assert (job.state, job.failed_count, "is full" in job.error) == ("failed", 0, True)
    (disk / "filler").unlink()
    assert archive.retry(job.id).result["tracks"] == 4

    archive.describe(few / "a.wav", "gong")
    archive.index(few)
    fill(disk)
    assert "is full" in earmark("describe", few / "b.wav", "gong", *store).err
    assert "is full" in earmark("search", "bell", "--output", disk / "a.csv", *store).err
    assert earmark("gc", "--keep", 1, *store).status == 0
    assert earmark("describe", few / "b.wav", "gong", *store).status == 0


def test_a_full_temporary_folder_stops_no_job_and_fails_only_an_upload(disk, few, tmp_path):
    environment, store = {"TMPDIR": str(disk)}, tmp_path / "store"
    fill(disk, leaving=8192)
    arguments = ["index", few, "--descriptions", few / "sheet.csv", "--store", store]
    assert earmark(*arguments, env=os.environ | environment).status == 0
    with served(store, **environment) as url:
        for content in ((few / "a.wav").read_bytes(), bytes(3 << 20)):
            reply = httpx.post(f"{url}/api/tag", files={"files": ("a.wav", content)})
            assert (reply.status_code, str(disk) in reply.text) == (507, True)
        assert httpx.get(f"{url}/api/search", params={"words": "bell"}).json()["hits"]


@pytest.mark.slow
def test_tagging_needs_no_writable_home_or_package(indexed, few):
    """Numba is left with only a cache in the home folder, which cannot be made."""
    nowhere = str(few / "a.wav" / "home")
    environment = {"HOME": nowhere, "XDG_CACHE_HOME": nowhere}
    environment["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserWideCacheLocator"
    ran = earmark("tag", few / "a.wav", "--store", indexed.store, env=os.environ | environment)
    assert (ran.status, "bell" in ran.out) == (0, True)
