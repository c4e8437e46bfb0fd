"""What came of one replay of a branch, whether a world or an agent drove it."""

from dataclasses import dataclass, field
from functools import cached_property

from pytest_isplay.calls.events import Trace
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.metrics import Metrics, comparability_of, metrics_of
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.branch_sidecar import Branch, Comparability
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile


@dataclass
class Replay:
    id: ReplayId
    branch: Branch
    base: Trace
    trace: Trace
    requirements: list[Requirement] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    out_of_steps: bool = False
    recomputed: bool = False
    """Whether an agent made the calls and messages afresh."""
    confounded: bool = False
    """Whether that agent leaves the base even with no intervention."""
    snapshot: JsonObject = field(default_factory=dict)
    """Of the world at the end. Empty if no world got there."""
    edited_heads: frozenset[int] = frozenset()
    """The base's heads that an intervention patches, drops or substitutes."""

    @property
    def status(self) -> str:
        if self.errors or any(requirement.status != "open" for requirement in self.requirements):
            return "error"
        return "paused" if self.requirements else "ok"

    @cached_property
    def metrics(self) -> Metrics:
        """The replay's metrics, which are of the events so far if it didn't finish."""
        return metrics_of(self.base, self.trace, self.branch.checkpoint)

    @cached_property
    def comparability(self) -> Comparability | None:
        """How far the replay can be compared with its base. None while it is paused, and if it failed."""
        if self.status != "ok":
            return None
        return "non_comparable" if self.out_of_steps else comparability_of(self.base, self.trace, self.branch)

    @cached_property
    def fixtures(self) -> list[ToolFixtureFile]:
        """The tool fixtures that it used, in order of first use."""
        return list(dict.fromkeys(line.fixture for line in self.trace.lines if line.fixture))


def step_limit(branch: Branch, base: Trace) -> int:
    """How many events a replay may have after its checkpoint."""
    return branch.max_steps or 10 * len(base.events) + 100
