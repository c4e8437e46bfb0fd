"""Installed as users install it, away from the checkout. These need the package index, so they run only under tox."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.support.harness import REPOSITORY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.environ.get("TOX_ENV_NAME") != "slow", reason="run `tox -e slow`"),
]


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_project(source, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, REPOSITORY, cwd=tmp_path)
    requirement = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{REPOSITORY.as_uri()}"
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        scripts / "python",
        "install",
        "--no-compile",
        requirement,
        cwd=tmp_path,
    )
    project = shutil.copytree(REPOSITORY / "tests/refunds", tmp_path / "refunds")
    assert "5 passed" in run(scripts / "pytest", cwd=project)
    run(scripts / "isplay", "verify", "--report", "report.html", "--bundle", "bundle.json", cwd=project)
    run(scripts / "isplay", "init", "--python", "new", cwd=tmp_path)
    assert "1 passed" in run(scripts / "isplay", "test", "--bless", "--all", "new", cwd=tmp_path)
    listing = "import importlib.metadata as m; print(*m.files('pytest-isplay'))"
    installed = run(scripts / "python", "-c", listing, cwd=tmp_path)
    assert [name for name in ("py.typed", "LICENSE", "schemas/") if name not in installed] == []
