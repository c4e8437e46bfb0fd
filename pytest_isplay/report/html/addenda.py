"""What the page shows of a run beyond its bundle."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.project.expected import expected_text
from pytest_isplay.report.html.abridging import abridged, abridged_text
from pytest_isplay.report.text.terminal import Terminal

_LONGEST_OUTPUT = 50_000


class Addendum(msgspec.Struct, frozen=True, omit_defaults=True):
    """To a failed check. It is masked."""

    commands: list[str]
    """One for each problem, spelt for the folder at which the page's paths start."""
    excerpts: list[str]
    """One for each problem: the text of the line that it is about, if any."""
    output: str | None = None
    """What a missing expected file would hold."""


@dataclass(frozen=True)
class Addenda:
    top: str
    """The way from the folder at which the page's paths start to that at which the bundle's do."""
    walkthroughs: Mapping[tuple[str, str], str]
    """As JSON, by project and file."""
    failures: Mapping[tuple[str, str, str], Addendum]
    """By project, file and check."""
    other_failures: int
    """How many of the run's ordinary tests failed."""


def addendum_to(outcome: Outcome, terminal: Terminal) -> Addendum:
    commands, redactor = [terminal.command(problem.command) for problem in outcome.problems], terminal.redactor
    excerpts = [abridged(redactor.mask_text(problem.excerpt).strip()) for problem in outcome.problems]
    if outcome.code != "expected_missing" or outcome.actual is None:
        return Addendum(commands, excerpts)
    output = redactor.mask_text(expected_text(redactor.mask(outcome.actual)))
    return Addendum(commands, excerpts, abridged_text(output.rstrip(), _LONGEST_OUTPUT))
