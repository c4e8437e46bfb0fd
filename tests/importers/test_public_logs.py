"""Real logs, against counts that share no code with the importers."""

import json
import shutil
from pathlib import Path

import pytest

import pytest_isplay
from tests.support.public_data import DATA, needs_data

pytestmark = needs_data
FORMATS = {"anthropic-messages": "anthropic"}


@pytest.mark.slow
def test_the_airline_runs_give_the_audited_findings(imported):
    shutil.copy(DATA / "airline.rules", ".")
    Path("isplay.toml").touch()
    log = imported(DATA / "airline" / "runs.json", "--messages", "traj")
    assert (len(log.runs), sum(map(len, log.runs)), log.left_out, log.masked) == (100, 3007, {}, 0)
    project, found = pytest_isplay.load("."), []
    for number, path in enumerate(sorted(Path("out").iterdir()), 1):
        world = project.world()
        for line in path.read_bytes().splitlines():
            world.append(json.loads(line))
        if rows := world.facts("finding"):
            found.append({"run": number, "findings": rows})
    assert found == json.loads((DATA / "airline" / "findings.json").read_bytes())


def objects(value):
    if isinstance(value, dict):
        yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects(member)


def calls_and_results(path):
    """The tools called and the ids answered. In a trace, each tool's span is one of each."""
    found = list(objects(json.loads(path.read_bytes())))
    if path.parent.name == "otlp":
        tools = [each["value"]["stringValue"] for each in found if each.get("key") == "gen_ai.tool.name"]
        return tools, None
    kinds = ("tool_use", "server_tool_use", "function_call", "tool_call")
    tools = [each["name"] for each in found if each.get("type") in kinds]
    ids = [each[key] for each in found for key in ("tool_use_id", "tool_call_id") if key in each]
    return tools, ids + [each["call_id"] for each in found if each.get("type") == "function_call_output"]


@pytest.mark.parametrize("path", sorted(DATA.glob("logs/*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_call_and_result_is_there_once(imported, path):
    log = imported(path)
    tools, answered = calls_and_results(path)
    calls, results = ([entry[1:4] for entry in log.run if entry[0] == kind] for kind in ("call", "result"))
    assert tools
    assert sorted(tool for tool, _, _ in calls) == sorted(tools)
    if answered is None:
        assert sorted(tool for tool, _, _ in results) == sorted(tools)
    else:
        assert [call_id for _, _, call_id in results] == answered
    assert all(result in calls for result in results)
    assert log.formats == [FORMATS.get(path.parent.name, path.parent.name)]
    assert set(log.left_out) <= {"thinking", "reasoning"}
