"""Installed outside the checkout, Earmark runs its demo."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def run_demo(command, folder, **settings):
    environment = os.environ | {"EARMARK_STORE": str(folder / "store"), **settings}
    return subprocess.check_output([*command, "demo"], cwd=folder, env=environment, text=True)


def test_the_wheel_holds_all_that_the_demo_needs(wheel, tmp_path):
    """The quick form: dependencies come from the environment that runs the tests."""
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*pip, wheel], check=True)
    assert "undescribed/bell" in run_demo(
        [site / "bin" / "earmark"], tmp_path, PYTHONPATH=str(site)
    )
    assert list(site.rglob("*.nbi")), "the compiled kernel was not cached beside the installed copy"


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_fresh_environment_runs_the_demo(request, origin, tmp_path):
    wanted = request.getfixturevalue("wheel") if origin == "wheel" else f"git+{ROOT.as_uri()}"
    venv.create(tmp_path / "env", with_pip=True)
    subprocess.run([tmp_path / "env" / "bin" / "pip", "install", "--quiet", wanted], check=True)
    assert "undescribed/bell" in run_demo([tmp_path / "env" / "bin" / "earmark"], tmp_path)
