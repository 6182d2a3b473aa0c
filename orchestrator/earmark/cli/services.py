"""Commands that stay running, and the one that lists them: serve, worker, up and workers."""

import logging
import os
import shlex
import signal
import socket
import sys
import threading
from pathlib import Path

import click
from platformdirs import user_data_path

from earmark import EarmarkError, Worker, __version__
from earmark.api.service import Service
from earmark.cli import options
from earmark.cli.tables import print_json, print_records, say
from earmark.jobs.outages import retry_outages
from earmark_core.store.sources import absolute

PORT = 8765
_port = click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, help="Of the page. 0 takes a free one."
)
_allow = click.option(
    "--allow",
    "allowed",
    metavar="FOLDER|s3://...",
    multiple=True,
    help="Let jobs that come over HTTP read under this. May be repeated.",
)


def _stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


@click.command()
@click.option("--host", default="127.0.0.1", help="Any but loopback needs $EARMARK_TOKEN.")
@_port
@_allow
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    help="Answer to this host name, as behind a proxy, and to no others but loopback's.",
)
@options.with_archive
def serve(
    archive: Service,
    host: str,
    port: int,
    allowed: tuple[str, ...],
    names: tuple[str, ...],
    as_json: bool,
) -> None:
    """Serve the web page and the HTTP API, and drive detached and abandoned jobs."""
    from earmark.server import app  # slow to import
    from earmark.server.guard import Policy

    def ready(url: str) -> None:
        if as_json:
            print_json({"url": url})
        say(f"Archive {archive.name!r} is at {url}  Ctrl-C stops.", err=True)

    tokens = (os.environ.get(name, "") for name in ("EARMARK_TOKEN", "EARMARK_READ_TOKEN"))
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("earmark").setLevel(logging.INFO)
    archive.confine(allowed)
    app.serve(archive, Policy(host, names, *tokens), port, ready)


@click.command()
@click.option(
    "--role",
    type=click.Choice(["index", "query", "all"]),
    default="all",
    help="index: runs jobs' tasks. query: answers searches and small tag requests. all: both.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes. [default: all cores for index, 2 for query]",
)
@options.with_archive
def worker(archive: Service, role: str, concurrency: int | None, as_json: bool) -> None:
    """Work for a cluster, until stopped."""
    archive.work(role, concurrency, lambda: say(f"Working for {archive.store} ({role}).", err=True))


@click.command()
@click.option("--here", is_flag=True, help="Only this machine's, and fail if it has none.")
@options.with_archive
def workers(archive: Service, here: bool, as_json: bool) -> None:
    """List the cluster's live workers."""
    found = [w for w in archive.workers() if w.host == socket.gethostname() or not here]

    def row(worker: Worker) -> list[str]:
        refuses = "" if worker.version == __version__ else f" (refuses work from {__version__})"
        counts = str(worker.busy), str(worker.concurrency)
        return [worker.name, worker.role, *counts, worker.version + refuses]

    headings = ["Worker", "Role", ">Busy", ">Processes", "Version"]
    empty = f"No worker is running for {archive.store}. Without --broker, jobs need none."
    print_records(found, as_json, headings, map(row, found), if_none=empty)
    if here and not found:
        sys.exit(1)


@click.command()
@click.option(
    "--store",
    metavar="FOLDER",
    help="Where the servers keep their data. [default: `cluster` in your data folder]",
)
@click.option(
    "--workers",
    "--concurrency",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes for index work. [default: all cores]",
)
@_port
@_allow
@click.option("--json", "as_json", is_flag=True, help="Print the settings as one JSON object.")
def up(
    store: str | None, workers: int | None, port: int, allowed: tuple[str, ...], as_json: bool
) -> None:
    """Run Redis, MinIO, workers and the server on this machine, until stopped."""
    from filelock import FileLock

    from earmark.stack.servers import Servers, free_port

    given = store or os.environ.get("EARMARK_STORE", "")
    if store and "://" in store:
        raise click.UsageError("`up` makes its own object store. Give a folder for its data.")
    base = (
        Path(os.path.expanduser(given))
        if given and "://" not in given
        else user_data_path("earmark", False)
    )
    folder = base.absolute() / "cluster"
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except TimeoutError:
        raise EarmarkError(f"It is already up. Its settings: {folder / 'settings.sh'}") from None

    servers, stop = Servers(folder, lambda text: say(text, err=True)), _stop_signal()
    settings = servers.environment
    os.environ.update(settings)
    os.environ.pop("AWS_SESSION_TOKEN", None)
    earmark = [sys.executable, "-P", "-m", "earmark"]
    try:
        servers.start_redis()
        servers.start_store()
        archive = Service()
        retry_outages(archive.check_services, lambda _: servers.check())
        size = ["--concurrency", str(workers)] if workers else []
        servers.start("index-worker", [*earmark, "worker", "--role", "index", *size], {})
        servers.start("query-worker", [*earmark, "worker", "--role", "query"], {})
        port, places = free_port(port), (f"--allow={absolute(place)}" for place in allowed)
        servers.start("serve", [*earmark, "serve", f"--port={port}", *places], {}, port)
        while len(archive.workers()) < 2 and not stop.wait(0.2):
            servers.check()
        exports = "".join(f"export {name}={value}\n" for name, value in settings.items())
        saved = servers.write_private("settings.sh", exports)
        if as_json:
            print_json(settings)
        else:
            click.echo(exports, nl=False)
        say(f"Earmark is up at http://127.0.0.1:{port}", err=True)
        say(f"In another terminal: . {shlex.quote(str(saved))}", err=True)
        while not stop.wait(0.5):
            servers.check()
    finally:
        servers.stop()
