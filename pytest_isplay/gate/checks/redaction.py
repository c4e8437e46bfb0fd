"""No secret may be frozen: not in the output, the timeline, a sidecar or a tool fixture."""

from collections.abc import Iterator

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import hand_written
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.project.text import read_text
from pytest_isplay.project.timeline import is_comment
from pytest_isplay.project.writer import secret_problem, secrets_in
from pytest_isplay.redact.redactor import Finding

Sighting = tuple[Location, str, Finding]
_USE_A_FAKE = (
    'For a test\'s own password write {{fake.ada}}, which a pytest fixture gets from `pytest_isplay.fake("ada")`. '
    "Mask a real secret:"
)


def check_secrets(scenario: Scenario, _: Mode) -> Outcome:
    return _judge(scenario, with_output=True)


def check_written_secrets(scenario: Scenario, _: Mode) -> Outcome:
    """Look in the fixture's own files only, which takes no replay."""
    return _judge(scenario, with_output=False)


@collector_paused()
def _judge(scenario: Scenario, *, with_output: bool) -> Outcome:
    found = list(_findings(scenario, with_output))
    problems = [secret_problem(finding, where, within) for where, within, finding in found]
    if scenario.fixture and any(where.file in scenario.timeline.files and where.line for where, _, _ in found):
        cause, command = (
            "the timeline can't be committed as it is",
            ("isplay", "redact", Location(scenario.fixture.name)),
        )
        remedy = _USE_A_FAKE if scenario.project.config.evaluator else "Mask its secrets:"
        problems.insert(0, Diagnostic(cause, Location(scenario.fixture.name), remedy=remedy, command=command))
    findings = [
        {"file": where.file, "line": where.line or None, "path": one.path, "rule": one.rule, "digest": one.digest}
        for where, _, one in found
    ]
    return verdict("secret_found", problems, evidence={"findings": findings})


def _findings(scenario: Scenario, with_output: bool) -> Iterator[Sighting]:
    redactor, timeline = scenario.project.redactor(), scenario.timeline
    for head, observation in redactor.suspects(timeline.observations):
        for finding in redactor.findings(observation):
            yield timeline.where(head), "", finding
    for name, lines in timeline.files.items():
        for number, line in enumerate(lines, 1):
            if not line.startswith("{") and is_comment(line):
                for _, finding in redactor.text_findings(line):
                    yield Location(name, number), " in a comment", finding
    for file in hand_written(scenario.project, scenario.fixture) if scenario.fixture else ():
        for number, finding in secrets_in(read_text(file.path, file.name), file.name, redactor):
            yield Location(file.name, number), "", finding
    for finding in redactor.findings(scenario.snapshot) if with_output else ():
        yield Location(timeline.name), " in the output", finding
