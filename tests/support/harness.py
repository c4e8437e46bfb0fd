"""Real runs in a scratch folder. One call asserts the exit code, the report, and exactly which files changed."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from pytest_isplay.cli.main import main

REPOSITORY = Path(__file__).parents[2]
_NOT_THE_PROJECTS = {"__pycache__", ".pytest_cache", ".hypothesis", "stdout", "stderr"}


def line(kind, /, **payload):
    """One observation. `rejected_by` and `source` go to the envelope."""
    envelope = {key: payload.pop(key) for key in ("rejected_by", "source") if key in payload}
    return {"kind": kind, "payload": payload, **envelope}


@dataclass
class Run:
    out: str
    """stdout, then stderr."""
    stdout: str
    outcomes: dict

    @property
    def json(self):
        return json.loads(self.stdout)


class Box:
    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path

    def copy(self, source, to="."):
        """Copy a folder, given from the repository's root."""
        ignored = shutil.ignore_patterns(*_NOT_THE_PROJECTS)
        shutil.copytree(REPOSITORY / source, self.path / to, dirs_exist_ok=True, ignore=ignored)
        return self

    def write(self, files):
        """Text is dedented, bytes are kept, a list becomes JSON Lines, a dict JSON, and None deletes."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            # Python takes bytecode for current after an edit of the same size within the same second.
            for cached in path.parent.glob(f"__pycache__/{path.stem}.*.pyc") if path.suffix == ".py" else ():
                cached.unlink()
            if content is None:
                path.unlink()
                continue
            if isinstance(content, list):
                content = "".join(json.dumps(item) + "\n" for item in content)
            elif isinstance(content, dict):
                content = json.dumps(content, indent=1)
            path.write_bytes(
                content if isinstance(content, bytes) else textwrap.dedent(content).removeprefix("\n").encode()
            )
        return self

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def json(self, name):
        return json.loads(self.read(name))

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text
        return self.write({name: text.replace(old, new).encode()})

    def files(self):
        found = (path.relative_to(self.path) for path in self.path.rglob("*") if path.is_file())
        ours = (
            path
            for path in found
            if _NOT_THE_PROJECTS.isdisjoint(path.parts) and not path.parts[0].startswith("runpytest-")
        )
        return {path.as_posix(): (self.path / path).read_bytes() for path in ours}

    def pytest(self, *args, process=False, **expected):
        """`process` starts a real process, as xdist and anything that may crash need. See `_check` for the rest."""
        before = self.files()
        with mock.patch.dict(os.environ):  # A run in this process ends by unsetting PYTEST_CURRENT_TEST.
            result = (self.pytester.runpytest_subprocess if process else self.pytester.runpytest_inprocess)(*args)
        try:
            outcomes = result.parseoutcomes()
        except ValueError:
            outcomes = {}
        stdout = result.stdout.str()
        return self._check(Run(f"{stdout}\n{result.stderr.str()}", stdout, outcomes), result.ret, before, **expected)

    def isplay(self, *args, process=False, **expected):
        before, words = self.files(), list(map(str, args))
        if process or words[0] in ("test", "verify"):
            command = [sys.executable, "-m", "pytest_isplay", *words]
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
            status, stdout, stderr = done.returncode, done.stdout, done.stderr
        else:
            result = CliRunner().invoke(main, words, prog_name="isplay", catch_exceptions=False)
            status, stdout, stderr = result.exit_code, result.stdout, result.stderr
        return self._check(Run(f"{stdout}\n{stderr}", stdout, {}), status, before, **expected)

    def _check(self, run, status, before, *, exits=0, says=(), never_says=(), changes=(), **counts):
        """`changes` lists every file that may differ afterwards, or is `...`. `counts` are `passed=2` and the like."""
        assert status == exits, run.out
        for text in [says] if isinstance(says, str) else says:
            assert text in run.out, run.out
        for text in [never_says] if isinstance(never_says, str) else never_says:
            assert text not in run.out, run.out
        assert "pytest_isplay/" not in run.out.replace("\\", "/"), f"a traceback of ours:\n{run.out}"
        if counts:
            assert {
                key: count for key, count in run.outcomes.items() if key not in ("warnings", "deselected")
            } == counts, run.out
        after = self.files()
        changed = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
        assert changes is ... or changed == sorted(changes), run.out
        return run
