"""Faults for the processes that tests start. Python imports this from PYTHONPATH at start-up.

A file named *crashes* or *hangs* does that to the worker that decodes it. While FAULTS/hold exists,
a worker that is about to decode notes its process group in FAULTS/held, and waits.
"""

import os
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def plant_in_worker(folder):
    from earmark_workers.tasks import files

    real = files.open_source

    @contextmanager
    def open_source(file, store):
        name = Path(file.path).stem
        if name in ("crashes", "hangs"):
            with (folder / name).open("a") as tries:
                tries.write("x")
            os.kill(os.getpid(), signal.SIGKILL) if name == "crashes" else time.sleep(999)
        if (folder / "hold").exists():
            (folder / "held" / str(os.getpgid(0))).touch()
        while (folder / "hold").exists():
            time.sleep(0.02)
        with real(file, store) as opened:
            yield opened

    files.open_source = open_source


def plant_in_driver(point, name):
    """Send this process a signal in a stage, or just before or after it moves the pointer."""
    from earmark.jobs.driver import Driver
    from earmark.pipelines import index

    points, report, make_current = {point}, Driver.report, index.make_current

    def reach(here):
        if here in points:
            points.clear()
            # Sent to the process, it would reach the main thread, and this one would run on.
            signal.raise_signal(signal.Signals[name])

    def reporting(driver, **options):
        report(driver, **options)
        for stage in driver.job.stages:
            reach(stage.name)

    def pointing(*args, **options):
        reach("before pointer")
        make_current(*args, **options)
        reach("after pointer")

    Driver.report, index.make_current = reporting, pointing


def plant_in_decoder():
    """A file that begins with the word kills whichever process decodes it."""
    from earmark_core.audio import decode

    find_joins = decode.find_joins

    def crashing(file):
        file.seek(0)
        if file.read(5) == b"crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return find_joins(file)

    decode.find_joins = crashing


if "FAULT_DECODER" in os.environ:
    plant_in_decoder()
elif "celery" in sys.orig_argv:
    import earmark_core

    earmark_core.__version__ = os.environ.get("FAULT_VERSION", earmark_core.__version__)
    plant_in_worker(Path(os.environ["FAULTS"]))
elif "FAULT_VERSION" in os.environ:
    import earmark_core

    earmark_core.__version__ = os.environ["FAULT_VERSION"]
elif "FAULT_DRIVER" in os.environ:
    plant_in_driver(*os.environ["FAULT_DRIVER"].split(":"))
