"""The fresh processes: what differs in each, and what passes between it and the gate.

That is one line of JSON each way, with a tab before a reply's output.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import orjson

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError, Location
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.sandbox.guard import StoppedError


@dataclass(frozen=True)
class Perturbation:
    hash_seed: int
    utc_offset: str
    days_ahead: float
    forgets: bool = False
    """Whether it undoes what each replay leaves in users' modules."""
    elsewhere: tuple[str, ...] = ()
    """The aspects of the machine that differ too."""

    ci: bool = False
    imports_ahead: bool = True
    """Whether the clock is shifted for imports too."""

    def __str__(self) -> str:
        clock = f", the clock {self.days_ahead:.0f} days ahead" if self.days_ahead else ""
        return (
            f"a fresh process with hash seed {self.hash_seed}, time zone UTC{self.utc_offset}{clock}"
            f"{', CI=true' if self.ci else ''}, and another process id and random state"
        )

    @property
    def changes_the_machine(self) -> bool:
        return self.ci or bool(self.elsewhere)

    def environment(self, usual: dict[str, str]) -> dict[str, str]:
        zone = "ISP" + self.utc_offset.translate(str.maketrans("+-", "-+"))  # POSIX counts westwards.
        return usual | {"PYTHONHASHSEED": str(self.hash_seed), "TZ": zone} | ({"CI": "true"} if self.ci else {})

    def undoing(self, reply: "Reply") -> "tuple[Perturbation, str] | None":
        """Undo the change that may be why a replay didn't finish. Gives what then goes unchecked, too."""
        if reply.stopped == "import" and self.imports_ahead:
            return replace(self, imports_ahead=False), "shifting the clock for imports, as one reaches the world"
        if self.ci and reply.output is None:
            return replace(self, ci=False), "setting CI=true, as the replay can't run here with it"
        if reply.stopped == "replay" and self.days_ahead and not self.elsewhere:
            return replace(
                self, days_ahead=0
            ), "shifting the clock, as the replay is then stopped from reaching the world"
        return None


# The shifts fall on different months, weekdays and hours.
PERTURBATIONS = (
    Perturbation(101, "+14", 400.3),
    Perturbation(2002, "-11", 866.55, forgets=True),
    Perturbation(30003, "+5:45", 1308.8),
    Perturbation(400004, "-3:30", 1711.1),
    Perturbation(5000005, "+9", 2127.42, ci=True),
)
FORGETFUL, PRIMED, ELSEWHERE = PERTURBATIONS[1:4]
"""One replays each timeline as if it were the first, one has replayed others before, and one may be another machine."""


@dataclass(frozen=True)
class Request:
    project: str
    name: str
    text: str
    rules: list[str] = field(default_factory=list)
    """A branch may swap them."""
    questions: list[tuple[str, JsonObject, str | None, int]] = field(default_factory=list)
    branch: str | None = None
    """To rerun the agent on this branch, in place of replaying the timeline."""
    starts: bool = False
    """Whether to look at a new evaluator too."""
    shadowed: list[int] = field(default_factory=list)
    """The heads at which to compare the engine with its shadow, if any."""
    proved: bool = False
    """Whether to prove the rows instead."""
    precedent: JsonObject = field(default_factory=dict)
    """That of the timeline."""
    ids: bool = False
    """Whether to give the real ids in place of the output."""
    host: JsonObject = field(default_factory=dict)
    """For whoever launched the process: which test it is for."""
    usual: list[str] = field(default_factory=list)
    """For a process on a changed machine: what imports and fixtures have reached on the unchanged one."""

    def line(self) -> bytes:
        return json.dumps(vars(self)).encode() + b"\n"

    @classmethod
    def of(cls, line: bytes) -> Self:
        return cls(**json.loads(line))


@dataclass(frozen=True)
class Reply:
    """What became of one replay: its output, the problems that stopped it, or how it ended the process."""

    output: JsonObject | None = None
    starts: tuple[Json, Json] = (None, None)
    """A new evaluator's state before any replay in that process, and after this one."""
    problems: tuple[Diagnostic, ...] = ()
    began: bool = True
    """False if the problems came before the replay: in starting, importing, or setting up a fixture."""
    ending: Diagnostic | None = None
    touched: dict[str, bool] = field(default_factory=dict)
    """The aspects of the machine that users' code has asked about in that process, and whether it did so itself."""
    leftovers: list[str] = field(default_factory=list)
    """What replays have changed in users' modules, if that process undoes it."""
    faults: tuple[Diagnostic, ...] = ()
    """What an audit found."""
    proofs: int = 0
    stopped: str = ""
    """Where it was kept from reaching the world, if it was: in the `replay`, an `import` or other `setup`."""
    reached: list[str] = field(default_factory=list)
    """What imports and fixtures have reached in that process."""
    unchecked: list[str] = field(default_factory=list)
    """The changes that had to be undone for this reply."""
    is_apart: bool = False
    """Whether that process has a database of its own and shares nothing else, so that others can work beside it."""

    @classmethod
    def failure(cls, error: IsplayError) -> Self:
        problems = tuple(replace(problem, raised=None, command=(), blames=None) for problem in error.diagnostics)
        stopped = "replay" if isinstance(error, StoppedError) else ""
        return cls(problems=problems, began=not isinstance(error, LoadError), stopped=stopped)

    def line(self) -> bytes:
        rest = json.dumps(vars(self) | {"output": None}, default=asdict).encode()
        return b"%s\t%s\n" % (rest, _spelling(self.output))

    @classmethod
    def of(cls, line: bytes, likely: JsonObject | None = None) -> Self:
        """Parse a reply.

        An output that is spelt just as `likely` is, is that very object, since a copy may be large.
        """
        rest, _, spelling = line[:-1].partition(b"\t")
        fields, output = json.loads(rest), likely if spelling == _spelling(likely) else json.loads(spelling)
        diagnostics = {name: tuple(map(_diagnostic, fields[name])) for name in ("problems", "faults")}
        return cls(**fields | diagnostics | {"output": output})


def packed(output: JsonObject) -> Any:
    """Pack an output into a fraction of its memory, for a reply that is yet to be sent."""
    return orjson.Fragment(_spelling(output))


def _spelling(output: JsonObject | None) -> bytes:
    try:
        return orjson.dumps(output)
    except TypeError:  # A long integer, half a surrogate pair, or great depth.
        return json.dumps(output).encode()


def _diagnostic(fields: JsonObject) -> Diagnostic:
    where = fields["where"] and Location(**fields["where"])
    return Diagnostic(fields["cause"], where, fields["excerpt"], tuple(fields["details"]), fields["remedy"])
