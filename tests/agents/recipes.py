"""What the tests of each framework share: a wrapped model, and a run recorded in a process of its own."""

import subprocess
import sys

from tests.support.harness import REPOSITORY

RECORD = """
import asyncio, inspect, pytest_isplay as isplay, app
with isplay.record("fixtures/run.jsonl") as run:
    run.observe("user.message", {"text": "Weather in Oslo and Atlantis?"})
    if inspect.isawaitable(pending := app.handle(run)):
        asyncio.run(pending)
"""
PATCHED = {
    "kind": "tool.result",
    "where": {"tool": "weather", "args": {"city": "Oslo"}},
    "patch": [{"op": "replace", "path": "/output/degrees", "value": -7}],
}
_recordings = {}


def recorded(box, recipe, app):
    """Every body appends to bodies.log, so a replay that changes no file ran none. Each app is recorded once."""
    if app in _recordings:
        return box.write(_recordings[app])
    code = (REPOSITORY / "tests/frameworks/recipes" / recipe).read_text(encoding="utf-8")
    box.write({recipe: code, "app.py": app, "isplay.toml": 'agent = "app:handle"'})
    done = subprocess.run([sys.executable, "-c", RECORD], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(box.read("bodies.log").split()) == ["Atlantis", "Oslo", "model", "model"]
    _recordings[app] = box.files()
    return box
