import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from pytest_isplay.cli.main import main
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.timeline import read_timeline


@pytest.fixture
def isplay(tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def imported(isplay):
    """Imports a file, bytes or a value, and reads back what was written."""

    def run(log, *options):
        if not isinstance(log, Path):
            Path("log.json").write_bytes(log if isinstance(log, bytes) else json.dumps(log).encode())
            log = "log.json"
        result = isplay("import", log, "-o", "out", "--json", "--force", *options)
        assert result.exit_code == 0, result.output
        (summary,) = json.loads(result.stdout)["logs"]
        timelines = [read_timeline(Path(name), name, "kind", DEFAULT_LIMITS) for name in summary["timelines"]]
        observed = [timeline.observations for timeline in timelines]
        runs = [] if "--events" in options else [list(map(brief, each)) for each in observed]
        counts = {key: {each["what"]: each["count"] for each in summary[key]} for key in ("left_out", "notes")}
        return SimpleNamespace(**summary | counts, observed=observed, runs=runs, run=runs and runs[0])

    return run


def brief(observation):
    """`("user", text)`, `("call", tool, args, id)` or `("result", tool, args, id, status, output)`.

    A call of the model is `("asks",)` and then `("model", name, input tokens, output tokens)`.
    """
    kind, payload = observation["kind"], observation["payload"]
    call = ["tool", "args", "call_id"]
    if payload.get("tool") == "model":
        said = payload.get("output", {})
        return ("model", said["model"], *said["usage"].values()) if said else ("asks",)
    keys = [key for key in payload if key not in ("namespace", "server")]
    assert keys == {"tool.call": call, "tool.result": [*call, "status", "output"]}.get(kind, ["text"])
    return (kind.removesuffix(".message").removeprefix("tool."), *payload.values())
