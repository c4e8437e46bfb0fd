"""In place of the gate's fresh processes, which most tests aren't about: the same requests, answered right here."""

from functools import cache, lru_cache
from pathlib import Path

from pytest_isplay.gate.fresh import processes
from pytest_isplay.gate.fresh.answers import answer
from pytest_isplay.gate.fresh.protocol import Reply, Request
from pytest_isplay.project.project import Project
from pytest_isplay.project.stage import Stage


def stand_in(monkeypatch):
    @lru_cache(maxsize=2)  # Nothing is varied, so one answer serves for all of them.
    def answered(line):
        request = Request.of(line)
        return answer(project_at(request.project), request, lambda *_: None).line()

    @cache
    def project_at(file):
        project = Project(Path(file))
        project.stage = Stage(strict=True)
        return project

    class StandIn:
        busy = False

        def __init__(self, *_):
            pass

        def send(self, request):
            self.busy, self.line = True, request.line()

        def receive(self):
            self.busy = False
            return Reply.of(answered(self.line))

        def close(self):
            answered.cache_clear()
            project_at.cache_clear()

        dismiss = close

    monkeypatch.setattr(processes, "_Helper", StandIn)
