"""In place of the gate's fresh processes, which most tests aren't about: the same requests, answered right here."""

import json
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

from pytest_isplay.gate.fresh import processes
from pytest_isplay.gate.fresh.answers import answer
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.project.project import Project


def stand_in(monkeypatch):
    @lru_cache(maxsize=1)  # Nothing is varied, so one answer serves for all of them.
    def answered(line):
        request = json.loads(line)
        try:
            return json.dumps(answer(loaded(*request["project"]), request, lambda _: None))
        except IsplayError as error:
            return json.dumps({"problems": [asdict(replace(problem, raised=None)) for problem in error.diagnostics]})

    @lru_cache
    def loaded(file, *rule_files):
        return Project(Path(file)).with_rules(map(Path, rule_files)) if rule_files else Project(Path(file))

    class StandIn:
        busy = False

        def __init__(self, varied, *_):
            self.varied = varied

        def send(self, request):
            self.busy, self.request = True, request

        def receive(self):
            self.busy = False
            return processes.Reply.of(self.varied, answered(self.request))

        def close(self):
            answered.cache_clear()
            loaded.cache_clear()

    monkeypatch.setattr(processes, "_Helper", StandIn)
