import json

import pytest

import pytest_isplay as isplay


class Recorder:
    """Records a function and replays it, in a folder that belongs to no project."""

    def __init__(self, path):
        self.path = path

    def record(self, agent):
        with isplay.record(self.path) as run:
            return agent(run)

    def replay(self, agent, branch=None):
        with isplay.replay(self.path, branch) as self.run:
            return agent(self.run)

    def both(self, agent):
        """What the agent returns in an exact replay."""
        self.record(agent)
        returned = self.replay(agent)
        assert self.run.comparability == "exact", self.run.difference
        return returned

    def branch(self, *interventions, **settings):
        branches = [{"name": "b", "interventions": interventions, **settings}]
        self.path.with_suffix(".branches.json").write_text(json.dumps({"branches": branches}), encoding="utf-8")
        return "b"

    @property
    def lines(self):
        return [json.loads(line) for line in self.path.read_text(encoding="utf-8").splitlines()]

    def payloads(self, kind="tool.call"):
        return [line["payload"] for line in self.lines if line["kind"] == kind]


@pytest.fixture
def tape(box):
    return Recorder(box.path / "run.jsonl")
