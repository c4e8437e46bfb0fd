"""What a run was asked to do, and the unit in which it does it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from pytest_isplay.gate.determinism.processes import FreshProcesses
from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.project.fixtures import File
from pytest_isplay.runner.asking import Question

Check: TypeAlias = Callable[[Scenario, "Mode"], Outcome]


@dataclass(frozen=True)
class Mode:
    processes: FreshProcesses
    verify: bool = False
    cross_engines: bool = False
    bless: bool = False
    rewrite: bool = False
    """Whether bless may replace this fixture's expected files: it was named, or `--all` was given."""
    refresh: bool = False
    is_doomed: bool = False
    """Whether a cause for refusal is known already, so that no fresh process is worth its time."""
    added_checks: Mapping[str, Check] = field(default_factory=dict)
    shown: Mapping[Path, str] | None = None
    """In a review: the only files that may be written, each with the `sighting` of what was accepted."""
    is_abandoned: Callable[[], bool] = field(default=lambda: False)
    """Whether the review that started this run is gone, so that nothing more may be written."""
    upcoming: Scenario | None = None
    """What is to be blessed right after this one."""

    @property
    def gates(self) -> bool:
        return self.verify or self.bless

    def gates_for(self, expected: File) -> bool:
        """Bless spares itself the gate for a file that it may not write, whatever the replay gives."""
        return self.verify or (self.bless and (self.rewrite or self.refresh or not expected.path.exists()))


@dataclass(frozen=True)
class Case:
    """One test item."""

    name: str
    run: Callable[[Mode], Outcome]
    """Gets the mode again, since an item that is expected to fail is never blessed."""
    blessed_by: str = ""
    """The sibling that does this one's writing, if it doesn't do its own."""
    asks: Callable[[], list[Question]] | None = None
    """The queries that it checks, if rule coverage is incomplete without this item."""
    idle: str = ""
    """Why it can never apply to this project. It is then an item only if it is asked for by name."""
