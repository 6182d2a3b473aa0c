"""Run Earmark from this checkout, setting it up in .venv first if need be.

python3 run.py demo      or any other earmark command
python3 run.py test      the tests; further arguments go to pytest
"""

import hashlib
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def install(extras: str) -> None:
    """Install once, and again whenever the dependencies, the folder or Python change."""
    state = (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT) + sys.version.encode()
    stamp = ENVIRONMENT / ("installed-" + hashlib.sha256(state).hexdigest()[:16])
    if stamp.exists() and extras in stamp.read_text():
        return
    print("Installing Earmark into .venv. This happens once.", file=sys.stderr)
    if not stamp.exists():
        venv.create(ENVIRONMENT, with_pip=True, clear=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--editable", "." + extras], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip says why above.")
    stamp.write_text(extras)


def main(args: list[str]) -> int:
    testing = args[:1] == ["test"]
    install("[dev]" if testing else "")
    command = [PYTHON, "-m", "pytest", *args[1:]] if testing else [PYTHON, "-Pm", "earmark", *args]
    if testing:
        os.chdir(ROOT)
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # The command gets Ctrl-C too, and handles it.
    return subprocess.call(command)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Earmark needs Python 3.11 or later. This is " + sys.version.split()[0] + ".")
    sys.exit(main(sys.argv[1:]))
