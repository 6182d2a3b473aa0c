"""The ways to start a cluster: `earmark up`, the compose file's own commands, and with TLS."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import trustme
import yaml

from earmark import Archive
from earmark.stack.servers import Servers, free_port, programs
from running import command, earmark, wait_for

ROOT = Path(__file__).parent.parent
COMPOSE = (ROOT / "docker-compose.yml").read_text()


def index_and_search(few, environment):
    def run(*args):
        ran = earmark(*args, "--json", env=os.environ | environment)
        assert ran.status == 0, ran.err
        return ran.lines

    [job] = run("index", few, "--descriptions", few / "sheet.csv", "--detach")
    run("status", job["id"], "--wait")
    assert run("search", "siren")[0]["description"] == "siren"


@pytest.mark.slow
def test_up_starts_a_whole_cluster_and_stops_cleanly(few, tmp_path):
    with subprocess.Popen(
        command("up", "--store", tmp_path, "--json"), stdout=subprocess.PIPE
    ) as up:
        try:
            index_and_search(few, json.loads(up.stdout.readline()))
            assert "already up" in earmark("up", "--store", tmp_path).err
            children = psutil.Process(up.pid).children(recursive=True)
            listening = [c for child in children for c in child.net_connections() if not c.raddr]
            assert {connection.laddr.ip for connection in listening} <= {"127.0.0.1", "::1"}
            assert listening
        finally:
            up.send_signal(signal.SIGINT)
    assert up.returncode == 0
    assert not psutil.wait_procs(children, 60)[1]
    assert (tmp_path / "cluster" / "settings.sh").stat().st_mode & 0o077 == 0


def test_the_compose_file_has_no_default_secret_and_listens_on_loopback():
    assert not re.search(r"\$\{\w*(PASSWORD|USER|TOKEN)(?!:\?)", COMPOSE)
    for service in yaml.safe_load(COMPOSE)["services"].values():
        assert service["healthcheck"]
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    assert "\nUSER earmark" in (ROOT / "Dockerfile").read_text()


def test_the_compose_files_commands_make_a_cluster(few, tmp_path):
    """As processes, with only the host names, the ports and the data folder changed."""
    text = re.sub(r"(?<!\$)\$\{(\w+)[^}]*\}", r"secret-\1", COMPOSE).replace("$$", "$")
    text = re.sub(r"(@|//)(redis|store):", r"\g<1>127.0.0.1:", text).replace("0.0.0.0", "127.0.0.1")
    text = text.replace("--port 6379", "--bind 127.0.0.1 --port 6379").replace(
        ", /data]", ", data]"
    )
    for port in ("6379", "9000", "8765"):
        text = text.replace(port, str(free_port()))
    services = yaml.safe_load(text)["services"]
    services["store"]["command"].insert(0, "minio")  # the image's entry point
    folders = [str(programs(print)), os.path.dirname(sys.executable), os.environ["PATH"]]
    own = {"PATH": os.pathsep.join(folders), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def is_healthy(service):
        kind, *test = service["healthcheck"]["test"]
        environment = os.environ | own | service["environment"]
        return not subprocess.call(test, shell=kind == "CMD-SHELL", env=environment)

    servers = Servers(tmp_path / "host")
    try:
        for names in (["redis", "store"], ["orchestrator", "index-worker", "query-worker"]):
            for name in names:
                servers.start(name, services[name]["command"], own | services[name]["environment"])
            for name in names:
                wait_for(lambda name=name: servers.check() or is_healthy(services[name]))
        wait_for(
            lambda: (
                len(
                    earmark(
                        "workers", "--json", env=os.environ | services[name]["environment"]
                    ).lines
                )
                == 2
            )
        )
        index_and_search(few, own | services["orchestrator"]["environment"])
    finally:
        servers.stop()


@pytest.mark.slow
def test_tls_to_both_services_is_verified(few, tmp_path, monkeypatch):
    servers, authority = Servers(tmp_path / "host"), trustme.CA()
    certificate, certs = authority.issue_cert("127.0.0.1"), servers.folder / "certs"
    certs.mkdir()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(certs / "public.crt")
    certificate.private_key_pem.write_to_path(certs / "private.key")
    port = free_port()
    tls = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    files = "--tls-cert-file certs/public.crt --tls-key-file certs/private.key"
    settings = servers.environment | {
        "EARMARK_BROKER": f"rediss://127.0.0.1:{port}?ssl_ca_certs={ca}",
        "AWS_ENDPOINT_URL": servers.environment["AWS_ENDPOINT_URL"].replace("http", "https"),
        "AWS_CA_BUNDLE": str(ca),
    }
    try:
        servers.start(
            "redis", [programs(print) / "redis-server", *f"{tls} {files}".split()], {}, port
        )
        servers.start_store()
        for name, value in (settings | {"XDG_CACHE_HOME": str(tmp_path / "cache")}).items():
            monkeypatch.setenv(name, value)
        wait_for(lambda: earmark("jobs").status == 0)
        trustme.CA().cert_pem.write_to_path(other := str(tmp_path / "other.pem"))
        for doubt in ({"AWS_CA_BUNDLE": other}, {"EARMARK_BROKER": f"rediss://127.0.0.1:{port}"}):
            assert "not trusted" in earmark("jobs", env=os.environ | doubt).err
        servers.start("worker", command("worker", "--concurrency", 1), {})
        servers.start("serve", command("serve", "--port", 0), {})
        wait_for(lambda: len(Archive().workers()) == 2)
        index_and_search(few, {})
    finally:
        servers.stop()
