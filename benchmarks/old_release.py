"""Run release 0.1.0, from this repository's history, with the installed dependencies."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measuring import EARMARK, measure

VERSION, COMMIT = "0.1.0", "10721a0"
ROOTS = ("orchestrator", "workers", "shared")
_PRINT_ORIGINS = """
import earmark, earmark_core, earmark_workers.child
for module in (earmark, earmark_core, earmark_workers.child):
    print(module.__file__)
"""


@contextmanager
def old_earmark():
    """Yields a function that measures one of its commands: `run("search", "bell")`.

    Its first command of each kind compiles the modules and kernels that it needs.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder, tar = Path(scratch), Path(scratch, "release.tar")
        command = ["git", "archive", f"--output={tar}", COMMIT, *ROOTS]
        subprocess.run(command, cwd=Path(__file__).parent.parent, check=True)
        shutil.unpack_archive(tar, folder)
        path = os.pathsep.join(str(folder / root) for root in ROOTS)

        # Its workers start as `python -P`, and inherit the environment.
        origins = measure(sys.executable, "-P", "-c", _PRINT_ORIGINS, PYTHONPATH=path).output
        if not all(Path(origin).is_relative_to(folder) for origin in origins.splitlines()):
            sys.exit(f"The installed Earmark hides release {VERSION}:\n{origins}")
        yield partial(measure, *EARMARK, PYTHONPATH=path)
