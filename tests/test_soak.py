"""A server outlives a decoder's crash, and holds no more after many requests than after few."""

import os
import random
import shutil
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from earmark import Archive
from earmark.api.service import Service
from running import encode, served, wait_for


def test_an_upload_that_crashes_the_decoder_costs_only_itself(indexed, few, tmp_path):
    store = shutil.copytree(indexed.store, tmp_path / "store")
    paths = [str(Path(__file__).with_name("faults")), *filter(None, [os.getenv("PYTHONPATH")])]
    with served(store, PYTHONPATH=os.pathsep.join(paths), FAULT_DECODER="1") as url:
        bad, good = (
            ("files", ("bad.wav", b"crash" * 99)),
            ("files", ("a.wav", (few / "a.wav").read_bytes())),
        )
        assert httpx.post(f"{url}/api/similar", files=[bad], timeout=None).status_code == 422
        first, second = httpx.post(f"{url}/api/tag", files=[bad, good], timeout=None).json()
        assert "crashed" in first["error"]
        assert "bell" in [tag["word"] for tag in second["tags"]]


def soak(url, family, archive, few, n_requests, n_publishes):
    """`family` gives the processes to watch. Returns their bytes and open files, now and then."""
    rng, usage = random.Random(0), []
    [long] = (track.track for track in archive.tracks() if track.path.endswith(".mp3"))
    upload = {"files": ("a.wav", (few / "a.wav").read_bytes())}

    def abandon():
        first = {"Range": f"bytes={rng.randrange(9_000_000)}-"}
        with http.stream("GET", f"/tracks/{long}/audio", headers=first) as reply:
            next(reply.iter_bytes(65_536))
        return reply

    with httpx.Client(base_url=f"{url}/api", timeout=None) as http:
        requests = [
            abandon,
            lambda: http.get(
                "/search", params={"words": rng.choice(["bell", "siren -bell", "belll"])}
            ),
            lambda: http.get("/similar", params={"tracks": long}),
            lambda: http.get(rng.choice(["/tracks", "/clusters", "/jobs?last=5", "/duplicates"])),
            lambda: http.get(f"/tracks/{long}/spectrogram", params={"start": 9, "end": 11}),
            lambda: http.post(rng.choice(["/tag", "/similar"]), files=upload),
            lambda: http.post("/tag", files={"files": ("bad.wav", b"not audio")}),
        ]
        for n in range(n_publishes):
            shutil.copy(few / "a.wav", few / "copy.wav")
            with (few / "copy.wav").open("ab") as file:
                file.write(bytes(2 * n + 2))
            archive.index(few)
            for _ in range(n_requests // n_publishes):
                assert rng.choice(requests)().status_code < 500
            processes = family()
            usage.append([(own.memory_info().rss, own.num_fds()) for own in processes])
    return np.array([np.sum(own, axis=0) for own in usage])


def assert_flat(usage):
    early, late = np.array_split(usage, 4)[1], np.array_split(usage, 4)[3]
    print(
        "MB and files, early and late:",
        *(np.median(own, axis=0) / [1e6, 1] for own in (early, late)),
    )
    assert np.median(late[:, 0]) < np.median(early[:, 0]) + 40e6
    assert np.median(late[:, 1]) < np.median(early[:, 1]) + 8


@pytest.fixture
def with_mp3(few):
    encode(
        few / "long.mp3", np.random.default_rng(0).normal(0, 0.1, 60 * 16_000), 16_000, "libmp3lame"
    )
    return few


def family_of(process):
    return lambda: [process, *process.children(recursive=True)]


@pytest.mark.parametrize("size", [(240, 8), pytest.param((10_000, 200), marks=pytest.mark.slow)])
def test_an_embedded_server_stays_flat(archive, with_mp3, size):
    archive.index(with_mp3, descriptions=with_mp3 / "sheet.csv")
    with served(archive.store) as url:
        [server] = (own for own in psutil.Process().children() if archive.store in own.cmdline())
        assert_flat(soak(url, family_of(server), archive, with_mp3, *size))


@pytest.mark.slow
def test_a_clusters_server_and_workers_stay_flat(cluster, with_mp3):
    (archive := Service()).index(with_mp3, descriptions=with_mp3 / "sheet.csv")
    cluster.add_worker("query")
    with served(archive.store) as url:
        wait_for(lambda: len(Archive().workers()) == 2)
        ours = (own for own in psutil.Process().children() if "python" in own.name())
        families = list(map(family_of, ours))
        usage = soak(
            url, lambda: [p for own in families for p in own()], archive, with_mp3, 2000, 80
        )
        assert_flat(usage)
