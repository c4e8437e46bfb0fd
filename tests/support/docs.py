"""Running a manual page from top to bottom, in a scratch folder. docs/architecture.md says how pages are marked."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.harness import REPOSITORY

_PIECE = re.compile(r"^<!-- (?P<note>[^\n]*) -->$|^```(?P<language>\w*)\n(?P<body>.*?)^```$", re.MULTILINE | re.DOTALL)
_PROGRAMS = {"pytest": ["-m", "pytest"], "isplay": ["-m", "pytest_isplay"], "python": []}


def run_page(page, box):
    """Returns how many examples ran."""
    note, ran = "", 0
    for piece in _PIECE.finditer(page.read_text(encoding="utf-8")):
        verb, _, argument = (piece["note"] or note).partition(": ")
        note = piece["note"] or ""
        if verb == "copy":
            _copy(box, argument)
            note = ""
        elif verb == "new folder":
            box.path = Path(tempfile.mkdtemp(dir=box.pytester.path.parent))
            note = ""
        elif piece["note"] or verb == "not run":
            continue
        elif verb in ("file", "append"):
            box.write({argument: ((box.read(argument) if verb == "append" else "") + piece["body"]).encode()})
        elif verb == "edit":
            _edit(box, argument, piece["body"])
        elif verb == "shows":
            _expect(piece["body"], box.read(argument))
            ran += 1
        elif piece["language"] == "python":
            _run(box, ["python", "-c", piece["body"]], 0)
            ran += 1
        elif piece["language"] == "console":
            for session in piece["body"].removeprefix("$ ").split("\n$ "):
                command, _, output = session.partition("\n")
                status = re.search(r"# exits (\d)", command)
                _expect(output, _run(box, shlex.split(command, comments=True), int(status[1]) if status else 0))
                ran += 1
    return ran


def _copy(box, name):
    if (source := REPOSITORY / name).is_dir():
        box.copy(name)
    else:
        box.write({source.name: source.read_bytes()})


def _edit(box, name, diff):
    old, new = ("\n".join(line[1:] for line in diff.splitlines() if line[:1] != other) for other in "+-")
    box.edit(name, old, new)


def _run(box, words, status):
    if words[0] == "cd":
        box.path = (box.path / words[1]).resolve()
        return ""
    if words[0] == "cat":
        return box.read(words[1])
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8", "COLUMNS": "80"}
    for name in ("PYTEST_CURRENT_TEST", "PYTEST_VERSION"):  # As from a shell.
        environment.pop(name, None)
    command = [sys.executable, *_PROGRAMS[words[0]], *words[1:]]
    done = subprocess.run(
        command,
        cwd=box.path,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == status, f"{shlex.join(words)}\n{done.stdout}"
    return done.stdout


def _expect(shown, actual):
    """Each line shown must be there, in order. `...` stands for anything within a line."""
    remaining = iter(actual.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        if line.strip() != "...":
            pattern = re.compile(".*".join(map(re.escape, line.strip().split("..."))))
            assert any(pattern.fullmatch(candidate.strip()) for candidate in remaining), f"not found: {line}\n{actual}"
