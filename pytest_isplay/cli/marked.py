"""`isplay whatif` on marked tests, which only pytest can run."""

from collections.abc import Iterator
from pathlib import Path

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.live.attempts import Attempt
from pytest_isplay.live.whatif import WhatIf
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.discovery import module_of
from pytest_isplay.project.project import Project
from pytest_isplay.report.result import problem_json
from pytest_isplay.report.text.attempts import attempt_json


def recordings_at(project: Project, place: Path) -> list[Path]:
    """List the marked tests' recordings that a path stands for: itself, a module's, or those in a folder."""
    return [path for path in project.recordings() if path.is_relative_to(place) or module_of(path) == place]


def try_out_tests(scenarios: list[Scenario], change: WhatIf) -> Iterator[JsonObject]:
    """Replay each recording's test and, if it passes, run it with the change. Yields the summary of each."""
    from pytest_isplay.plugin.host.trial import trial
    from pytest_isplay.plugin.marked.orders import Orders

    by_path = {str(scenario.fixture.path): scenario for scenario in scenarios if scenario.fixture}
    modules = list(dict.fromkeys(str(module_of(Path(path))) for path in by_path))
    replayed = trial(modules, Path.cwd(), Orders(), by_path)
    passing = [path for path, verdict in replayed.items() if not verdict.failure]
    tried = trial(modules, Path.cwd(), Orders(whatif=vars(change)), passing) if passing else {}
    for path, scenario in by_path.items():
        name, redactor, verdict = scenario.timeline.name, scenario.redactor, tried.get(path) or replayed.get(path)
        if verdict is None:
            cause = "the test of this recording didn't run"
        elif verdict.attempt:
            cause = "with this change, its test fails"
        else:
            cause = "its test fails as it is, so a difference could come from its code"
        problem = Diagnostic(cause, details=(verdict.failure,) if verdict else ())
        if not (verdict and verdict.attempt):
            yield attempt_json(Attempt(name, "failed", [problem]), redactor)
        elif verdict.failure:
            status = "failed" if verdict.attempt["status"] == "ok" else verdict.attempt["status"]
            yield verdict.attempt | {"timeline": name, "status": status, "problems": [problem_json(problem, redactor)]}
        else:
            yield verdict.attempt | {"timeline": name}
