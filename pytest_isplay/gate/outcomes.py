"""What a check can come to. Every kind of failure is data here; `report/` renders it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, TypeAlias

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.writer import SecretError, WriteError

if TYPE_CHECKING:
    from pytest_isplay.compare.groups import Change

Status: TypeAlias = Literal["passed", "failed", "skipped"]
Code: TypeAlias = Literal[
    # The gate's refusals.
    "load_failed",
    "replay_failed",
    "rejection_mismatch",
    "engines_disagree",
    "nondeterministic",
    "secret_found",
    "stale_query_result",
    "query_check_failed",
    "check_failed",
    "branch_incomplete",
    # Other ways to fail.
    "expected_missing",
    "expected_unreadable",
    "mismatch",
    "orphan",
    "no_fixtures",
    "write_failed",
    "counterexample",
    "composition_failed",
    "agent_diverged",
]


class OwnWords(str):
    """A note that quotes nothing of the user's, so no redactor has to learn a timeline's secrets for it."""

    __slots__ = ()


def joined(notes: Iterable[str]) -> str:
    lines = list(filter(None, notes))
    return (OwnWords if all(isinstance(line, OwnWords) for line in lines) else str)("\n".join(lines))


@dataclass(frozen=True)
class Written:
    """A file that bless wrote."""

    file: str
    created: bool
    changes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unmatched:
    """Something in the project that this timeline has no use for. It is noted if none has."""

    place: str
    key: str
    note: str
    """Empty if there is nothing to say. Of those at one place, only the first by `key` is noted."""
    closeness: float = 0
    """Of the neighbour that the note suggests. Each timeline has its own, and the closest is shown."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    code: Code | None = None
    problems: tuple[Diagnostic, ...] = ()
    note: str = ""
    """Why it was skipped, or what a pass does and doesn't cover."""
    hints: tuple[str, ...] = ()
    unmatched: tuple[Unmatched, ...] = ()
    refused: bool = False
    """Whether this failure stopped a bless."""
    actual: JsonObject | None = None
    """After a mismatch, what the expected file would hold."""
    changes: "tuple[Change, ...]" = ()
    """How the output differs from its expected file, or did until bless wrote it."""
    written: tuple[Written, ...] = ()
    shared_cause: str = ""
    """Failures for which it is equal are explained only once."""
    evidence: Json = None
    """For the bundle: plain, and the same on every machine. It is masked on its way out."""

    @property
    def failed(self) -> bool:
        return self.status == "failed"

    def line_in(self, file: str) -> int | None:
        """A problem's own line in that file, or else one that it blames."""
        places = [*(problem.where for problem in self.problems), *(problem.blames for problem in self.problems)]
        return next((place.line for place in places if place and place.file == file and place.line), None)


_SIMPLY_PASSED = Outcome("passed")


def passed(note: str = "", evidence: Json = None) -> Outcome:
    return Outcome("passed", note=note, evidence=evidence) if note or evidence is not None else _SIMPLY_PASSED


def skipped(reason: str) -> Outcome:
    return Outcome("skipped", note=reason)


def failed(code: Code, *problems: Diagnostic, evidence: Json = None) -> Outcome:
    return Outcome("failed", code, problems, evidence=evidence)


def verdict(code: Code, problems: Iterable[Diagnostic], note: str = "", evidence: Json = None) -> Outcome:
    found = tuple(problems)
    return failed(code, *found, evidence=evidence) if found else passed(note, evidence)


def as_refusal(outcome: Outcome) -> Outcome:
    """Mark a failure under bless as the gate's refusal, unless it comes after the gate."""
    after_the_gate = outcome.code in ("mismatch", "expected_unreadable", "write_failed")
    return replace(outcome, refused=outcome.failed and not after_the_gate)


def attempt(check: Callable[[], Outcome]) -> Outcome:
    """Run a check. What it needed and couldn't get is its failure."""
    try:
        return check()
    except LoadError as error:
        return failed("load_failed", *error.diagnostics)
    except SecretError as error:
        return failed("secret_found", *error.diagnostics)
    except WriteError as error:
        return failed("write_failed", *error.diagnostics)
    except IsplayError as error:
        return failed("replay_failed", *error.diagnostics)
