"""Run the real command, and look at what it left in the store."""

import json
import os
import runpy
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from earmark_core.index.model import current_model
from earmark_core.store import open_store


def encode(*args, **options):
    """The benchmarks' encoder."""
    runpy.run_path(str(Path(__file__).parent.parent / "benchmarks" / "encoding.py"))["encode"](
        *args, **options
    )


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line, parse_constant=_refuse) for line in self.out.splitlines()]


def _refuse(constant):
    raise AssertionError(f"{constant} in JSON")


def command(*args):
    return [sys.executable, "-m", "earmark", *map(str, args)]


def earmark(*args, **options):
    done = subprocess.run(command(*args), capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def wait_for(condition):
    deadline = time.monotonic() + 300  # only so that a hang ends
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def model_of(archive):
    return current_model(open_store(archive.store), archive.name)


def manifest(archive):
    return model_of(archive).manifest


def arrays(archive):
    """The checksums of all that the published model learnt. Two parts also say where files are."""
    published = manifest(archive)
    others = {ref for own in published.shards for ref in (own.files.catalogue, own.files.contents)}
    others |= {published.classifier.work} if published.classifier else set()
    return [ref.key for ref in published.objects() if ref not in others]


def stored(archive):
    """Each file of an embedded store, with when it was written."""
    files = (path for path in Path(archive.store).rglob("[!.]*") if path.is_file())
    return {path: path.stat().st_mtime_ns for path in files}


def work_done(job):
    """What each stage had to do afresh."""
    return {s.name: s.done - s.reused for s in job.stages if s.done > s.reused}


@contextmanager
def served(store, *args, **environment):
    """Run `earmark serve`, and yield its address."""
    with subprocess.Popen(
        command("serve", "--port", 0, "--store", store, "--json", *args),
        stdout=subprocess.PIPE,
        env=os.environ | environment,
    ) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def labelled_only(sets, examples, _unlabelled):
    """In place of `TrainingSets.whole`."""
    return sets.labelled(examples, out_of=len(examples))
