"""What a server refuses."""

import shutil
import socket

import httpx
import numpy as np
import pytest
import soundfile
from fastapi.testclient import TestClient

import earmark
from earmark import ForbiddenError, UsageError
from earmark.api.service import Service
from earmark.pipelines.ingest import pieces
from earmark.server import guard, uploads
from earmark.server.app import make_app
from earmark.server.guard import Policy
from running import encode, served

WRITE, READ = "w" * 16, "r" * 16


@pytest.fixture
def http(indexed, few, tmp_path):
    shutil.copytree(indexed.store, tmp_path / "store")
    (service := Service(tmp_path / "store")).confine([few])
    app = make_app(service, Policy())
    with TestClient(app, "http://localhost:8765") as client:
        yield client


@pytest.mark.parametrize(
    "settings", [{"host": "0.0.0.0"}, {"names": ("sounds.example",)}, {"token": "short"}]
)
def test_any_address_but_loopback_needs_a_real_token(settings):
    with pytest.raises(UsageError, match=r"TOKEN|token"):
        Policy(**settings)


def test_tokens_and_early_refusal_of_a_large_upload(indexed, sounds):
    with served(indexed.store, EARMARK_TOKEN=WRITE, EARMARK_READ_TOKEN=READ) as url:
        assert url.startswith("http://127.0.0.1:")
        for path in ("/api/tracks", "/api/jobs", "/metrics"):
            assert httpx.get(url + path, headers={"Authorization": "Bearer no"}).status_code == 401
        assert httpx.get(f"{url}/api/session").json()["counts"] is None
        with pytest.raises(ForbiddenError, match="needs a token"):
            earmark.connect(url, "x" * 16)
        reader = earmark.connect(url, READ)
        [hit] = reader.search("bell", top=1)
        for change in (
            reader.gc,
            lambda: reader.describe(hit.path, "x"),
            lambda: reader.remove(hit.path),
        ):
            with pytest.raises(ForbiddenError, match="only read"):
                change()
        with pytest.raises(ForbiddenError, match="--allow"):
            earmark.connect(url, WRITE).index(sounds.unheard)

        with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 10) as raw:
            head = f"Host: localhost\r\nAuthorization: Bearer {READ}\r\nContent-Length: {3 << 30}"
            raw.sendall(f"POST /api/tag HTTP/1.1\r\n{head}\r\n\r\n".encode())
            assert raw.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8765"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_page_on_another_site_can_neither_read_nor_start_a_job(http, few, headers):
    assert http.get("/api/tracks", headers={"Origin": "http://localhost:8765"}).status_code == 200
    assert http.get("/api/tracks", headers=headers).status_code == 403
    reply = http.post("/api/jobs/index", json={"sources": [str(few)]}, headers=headers)
    assert (reply.status_code, "access-control-allow-origin" in reply.headers) == (403, False)


def test_jobs_read_only_what_was_allowed_with_links_resolved(http, few, sounds):
    (few / "out").symlink_to(sounds.unheard)
    (few / "out.wav").symlink_to(sounds.unheard / "bell.wav")
    (few / "out.csv").symlink_to(sounds.sheet)
    for kind in ("index", "tag", "evaluate"):
        for source in (sounds.unheard, few / "..", few / "out", f"{few}-2", "s3://other/sounds"):
            assert (
                http.post(f"/api/jobs/{kind}", json={"sources": [str(source)]}).status_code == 403
            )
    body = {"sources": [str(few)], "descriptions": str(few / "out.csv")}
    assert http.post("/api/jobs/index", json=body).status_code == 403
    body = {"old": str(sounds.library), "new": str(sounds.unheard)}
    assert http.post("/api/jobs/relocate", json=body).status_code == 403
    found = http.post("/api/preview", json={"sources": [str(few)]}).json()
    assert (found["new"], "9 files are left out" in found["notes"][0]) == (4, True)
    assert (
        http.get("/api/similar", params={"tracks": str(sounds.unheard / "bell.wav")}).status_code
        == 409
    )


def test_audio_is_served_by_id_and_only_while_its_path_holds_that_file(archive, few, sounds):
    archive.index(few, descriptions=few / "sheet.csv")
    track = next(archive.tracks())
    http = TestClient(make_app(archive, Policy()), "http://localhost")
    assert http.get(f"/api/tracks/{track.track}/file").status_code == 200
    assert http.get(f"/api/tracks/{track.path.replace('/', '%2F')}/file").status_code == 404
    (few / "a.wav").unlink()
    (few / "a.wav").symlink_to(sounds.sheet)
    assert http.get(f"/api/tracks/{track.track}/file").status_code == 404


def test_uploads_have_limits_on_size_and_on_decoded_length(http, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "LONGEST_UPLOAD", 200)
    monkeypatch.setattr(pieces, "PIECE_SECONDS", 60)
    soundfile.write(tmp_path / "long.flac", np.zeros(8000 * 300), 8000)
    encode(tmp_path / "hidden.flac", np.zeros(8000 * 300), 8000, "flac")
    hidden = bytearray((tmp_path / "hidden.flac").read_bytes())
    hidden[22:26] = bytes(4)  # its count of samples
    for data in ((tmp_path / "long.flac").read_bytes(), bytes(hidden)):
        reply = http.post("/api/tag", files={"files": ("long.flac", data)})
        assert (reply.status_code, "longer than" in reply.text) == (413, True)
    monkeypatch.setattr(guard, "LARGEST_UPLOAD", 1000)
    start = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert (
        http.post("/api/tag", content=iter([start, bytes(2000)]), headers=headers).status_code
        == 413
    )
