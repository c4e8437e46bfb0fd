"""In place of the gate's fresh processes, which most tests aren't about: the same requests, answered right here."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from pytest_isplay.gate.determinism import processes
from pytest_isplay.gate.determinism.answers import answer
from pytest_isplay.gate.determinism.protocol import Reply, Request
from pytest_isplay.harness.conditions import running
from pytest_isplay.plugin.host.launcher import PytestLauncher
from pytest_isplay.plugin.state import RunState
from pytest_isplay.project.project import Project


def stand_in(monkeypatch):
    @lru_cache(maxsize=2)  # Nothing is varied, so one answer serves for all of them.
    def answered(line, launcher):
        request = Request.of(line)
        if not isinstance(launcher, PytestLauncher):
            return answer(rules_alone(Path(request.project), launcher), request, lambda *_: None).line()
        project = RunState.of(launcher._config).project(Path(request.project))
        request = replace(request, starts=request.starts and "replay" not in request.host)
        return running().fixtures.anew(partial(answer, project, request, lambda *_: None), None).line()

    rules_alone = lru_cache(lambda file, _: Project(file))

    class StandIn:
        busy = False

        def __init__(self, varied, launcher, number, usual):
            self.launcher = launcher

        def send(self, request):
            self.busy, self.line = True, request.line()

        def receive(self, likely=None):
            self.busy = False
            return Reply.of(answered(self.line, self.launcher), likely)

        def close(self):
            answered.cache_clear()

        dismiss = close

    monkeypatch.setattr(processes, "_Process", StandIn)
