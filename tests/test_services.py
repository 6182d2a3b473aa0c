"""S3 as cloud services behave, and users with the least rights that the manual gives."""

import io
import json
import os
import re
import signal
from pathlib import Path

import pytest
from minio import MinioAdmin
from minio.credentials import StaticProvider

from earmark import Archive, DiskFullError
from earmark_core.store import open_store, s3
from earmark_workers.cluster.broker import ACL_RULES
from proxies import StrictS3, instance_role, listening
from running import earmark, wait_for, work_done
from test_damage import in_threads

MANUAL = (Path(__file__).parent.parent / "docs" / "cluster.md").read_text()


@pytest.fixture
def embedded(cluster, monkeypatch, tmp_path):
    """No broker, and AWS files of the test's own."""
    monkeypatch.delenv("EARMARK_BROKER")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setattr(s3, "_connections", {})
    return cluster.settings


@pytest.fixture
def add_user(services, tmp_path):
    """With the manual's policy."""
    settings = services.settings
    root = StaticProvider(settings["AWS_ACCESS_KEY_ID"], settings["AWS_SECRET_ACCESS_KEY"])
    admin = MinioAdmin(endpoint=settings["AWS_ENDPOINT_URL"][7:], credentials=root, secure=False)
    admin.policy_add("least", policy=json.loads(re.search("```json(.*?)```", MANUAL, re.S)[1]))

    def add(name, secret):
        admin.user_add(name, secret)
        admin.policy_set("least", user=name)
        return f"aws_access_key_id={name}\naws_secret_access_key={secret}\n"

    return add


def without_keys(monkeypatch, *others):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", *others):
        monkeypatch.delenv(name)


def test_the_limits_of_r2_and_gcs_and_a_full_bucket(embedded, few, monkeypatch):
    with listening(strict := StrictS3(embedded["AWS_ENDPOINT_URL"])) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        archive = in_threads(None)
        job = archive.index(few, descriptions=few / "sheet.csv", detach=True)
        in_threads(None).cancel(job.id)
        assert in_threads(None).retry(job.id).result["tracks"] == 4
        # One write that is slow to arrive may come too close to the next.
        assert sum("/jobs/" in path for path in strict.throttled) <= 3

        for data in (b"one", b"two"):  # by two processes, as it were
            open_store(archive.store).write("inputs/same", data)
        assert open_store(archive.store).read("inputs/same") == b"two"
        archive.describe(few / "a.wav", "gong")
        archive.index(few)
        strict.is_full = True
        with pytest.raises(DiskFullError, match="no room left for s3://earmark"):
            archive.describe(few / "b.wav", "gong")
        assert archive.gc(keep=1).keys > 0


@pytest.mark.slow
def test_a_large_file_goes_in_parts(cluster):
    data = os.urandom(1 << 20) * 70
    cluster.store.write_from("uploads/large", io.BytesIO(data), len(data))
    assert cluster.store.read("uploads/large") == data


def test_a_profile_gives_the_endpoint_and_rotated_keys_are_read_again(
    embedded, add_user, tmp_path, monkeypatch
):
    (tmp_path / "config").write_text(f"[profile work]\nendpoint_url={embedded['AWS_ENDPOINT_URL']}")
    (tmp_path / "credentials").write_text("[work]\n" + add_user("rotating", "first-secret"))
    without_keys(monkeypatch, "AWS_ENDPOINT_URL")
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert s3.Bucket("earmark").endpoint == embedded["AWS_ENDPOINT_URL"]  # before any request
    (store := open_store("s3://earmark")).write("inputs/a", b"a")
    (tmp_path / "credentials").write_text("[work]\n" + add_user("rotating", "second-secret"))
    assert store.exists("inputs/a")
    with pytest.raises(PermissionError, match=r"PutObject in s3://other.*policy"):
        s3.Bucket("other").put("a", io.BytesIO(), 0)


def test_the_services_own_variables_and_an_instance_role(embedded, monkeypatch):
    without_keys(monkeypatch, "AWS_ENDPOINT_URL")
    role = instance_role(embedded["AWS_ACCESS_KEY_ID"], embedded["AWS_SECRET_ACCESS_KEY"])
    with listening(role) as url:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", embedded["AWS_ENDPOINT_URL"])
        monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-2")
        bucket = s3.Bucket("earmark")
        assert bucket.endpoint == embedded["AWS_ENDPOINT_URL"]
        bucket.put("inputs/a", io.BytesIO(b"a"), 1)
        assert bucket.get("inputs/a") == b"a"
        assert bucket._connection().client.meta.region_name == "eu-west-2"


def test_sources_in_another_service(embedded, add_user, few, tmp_path, monkeypatch):
    (bucket := s3.Bucket("sounds")).create()
    bucket.put("a.wav", io.BytesIO(data := (few / "a.wav").read_bytes()), len(data))
    seen, strict = [], StrictS3(embedded["AWS_ENDPOINT_URL"])

    def other(request, body):
        seen.append((request.path[:7], "=reader/" in request.headers["Authorization"]))
        return strict(request, body)

    with listening(other) as url:
        profile = f"[profile far]\nendpoint_url={url}\n{add_user('reader', 'reader-secret')}"
        (tmp_path / "config").write_text(profile)
        monkeypatch.setenv("EARMARK_SOURCES_PROFILE", "far")
        assert in_threads(None).index("s3://sounds").result["tracks"] == 1
    assert set(seen) == {("/sounds", True)}


def test_a_whole_cluster_with_the_least_rights_in_another_database(
    cluster, add_user, few, monkeypatch
):
    assert ACL_RULES in MANUAL
    add_user("modest", "modest-secret")
    address = cluster.settings["EARMARK_BROKER"].partition("@")[2]
    with cluster.broker.redis() as client:
        client.execute_command("ACL", "SETUSER", "modest", "on", ">word", *ACL_RULES.split())
        client.execute_command("ACL", "SETUSER", "mute", "on", ">word", "~earmark:*", "+@all")
        monkeypatch.setenv("EARMARK_BROKER", f"redis://mute:word@{address}")
        assert ACL_RULES in earmark("worker").err

        monkeypatch.setenv("EARMARK_BROKER", f"redis://modest:word@{address}?db=3")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "modest")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "modest-secret")
        name, archive = cluster.run("worker", "--concurrency", 1), Archive()
        wait_for(lambda: len(archive.workers()) == 2)
        assert work_done(archive.index(few, descriptions=few / "sheet.csv"))["features"] == 4
        assert archive.search("bell")[0].description == "bell"
        assert (archive.duplicates(), archive.check(), archive.gc().notes) == ([], [], [])
        assert "permission" not in (cluster.folder / f"{name}.log").read_text().lower()
        cluster.signal(name, signal.SIGKILL)
