"""Making the sheet of a failed check, while its replay is at hand."""

from collections.abc import Iterator
from contextlib import suppress

from pytest_isplay.compare.groups import MOST_APART, Change, Verb
from pytest_isplay.corpus.review.examples import examples
from pytest_isplay.corpus.review.sheets import Sheet
from pytest_isplay.gate.bless import sighting
from pytest_isplay.gate.checks.expectation import differences_of, lister
from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.table import GOLDEN
from pytest_isplay.model.alignment import lined_up
from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.model.diagnostics import InputError, and_more
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.discovery import is_sidecar
from pytest_isplay.project.expected import expected_text, read_expected
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.originals import version_of
from pytest_isplay.project.project import Project

_CONTEXT = 2
_MOST_LINES = 5000
_MOST_NEAR_MATCHES = 20


class SheetMaker:
    def __init__(self) -> None:
        self._explained: dict[tuple[str, ...], set[str]] = {}
        self._orphaned: dict[Project, dict[File, JsonObject]] = {}

    def sheet(self, scenario: Scenario, check: str, outcome: Outcome) -> Sheet | None:
        """Make the sheet for an outcome. Only a mismatch and a missing expected file have one."""
        project, actual, where = scenario.project, outcome.actual, outcome.problems[0].where
        if actual is None or where is None or scenario.fixture is None:
            return None
        file, mask = File(project.root / where.file, where.file), scenario.redactor.mask
        seen = sighting(scenario, file, actual)
        expected = read_expected(file.path, file.name, project.limits) if outcome.changes else None
        old, new = (expected_text(mask(side)).split("\n")[:-1] if side else [] for side in (expected, actual))
        wanted = [change for change in outcome.changes if check == GOLDEN and self._wants_example(project, change)]
        return Sheet(
            root=str(project.root),
            path=str(file.path),
            timeline=str(scenario.fixture.path),
            check=check,
            sighting=seen,
            changes=list(outcome.changes) or [whole_file(project, file.name, "created", "is new", hex_digest(new))],
            diff=_diff(old, new),
            examples=examples(scenario, file, expected, wanted) if expected and wanted else {},
            former=self._former(scenario, file, actual) if expected is None and check == GOLDEN else {},
        )

    def _wants_example(self, project: Project, change: Change) -> bool:
        """Whether to find an example of a change.

        An example costs a replay, unless an evaluator's change has its head. A group needs only one.
        """
        if project.config.evaluator and change.head is not None:
            return True
        known = self._explained.setdefault(change.family, set())
        if is_new := change.digest not in known and len(known) <= MOST_APART:
            known.add(change.digest)
        return is_new

    def _former(self, scenario: Scenario, file: File, actual: JsonObject) -> dict[str, list[str]]:
        if (project := scenario.project) not in self._orphaned:
            self._orphaned[project] = dict(_orphaned_outputs(project))
        outputs = self._orphaned[project]
        if equal := [orphan for orphan, output in outputs.items() if output == actual]:
            return {str(orphan.path): [] for orphan in equal}
        alike = [orphan for orphan, output in outputs.items() if output.get("observations") == actual["observations"]]
        former = {}
        for orphan in alike[:_MOST_NEAR_MATCHES]:
            found = differences_of(scenario, outputs[orphan], actual)
            changes = lister(scenario, file).changes(outputs[orphan], actual, found)
            former[str(orphan.path)] = [change.digest for change in changes]
        return former


def _orphaned_outputs(project: Project) -> Iterator[tuple[File, JsonObject]]:
    for path in project.orphans:
        with suppress(InputError):
            if path.name.lower().endswith(".expected.json"):
                yield (file := File(path, project.name_of(path))), read_expected(path, file.name, project.limits)


def orphan_sheets(project: Project, outcome: Outcome, timeline: str) -> list[Sheet]:
    """Make a sheet for each orphan. A misnamed sidecar gets none: it wants another name, not deleting."""
    sheets = []
    for problem in outcome.problems:
        if problem.where and is_sidecar(name := problem.where.file):
            seen = version_of(path := project.root / name)
            change = whole_file(project, name, "orphaned", f"is an orphan: {problem.cause}", seen)
            root = str(project.root)
            sheets.append(Sheet(root=root, path=str(path), timeline=timeline, sighting=seen, changes=[change], diff=[]))
    return sheets


def whole_file(project: Project, name: str, verb: Verb, what: str, content: str) -> Change:
    mask = project.redactor().mask_text
    return Change(mask(name), verb, "", "", mask(what), hex_digest([verb, name, content])[:16])


def _diff(old: list[str], new: list[str]) -> list[str]:
    """Diff two lists of lines. Each line starts with `-`, `+` or a space, and `...` stands for equal lines."""
    bare = ([line.removesuffix(",") for line in side] for side in (old, new))  # A comma follows from the next line.
    lines, done = list[str](), 0
    for tag, source, target in lined_up(next(bare), next(bare), _MOST_LINES):
        lines += _equal(old[done:source], follows=bool(lines), precedes=True)
        lines += [f"-{old[source]}"] if tag != "insert" else []
        lines += [f"+{new[target]}"] if tag != "delete" else []
        done = source + (tag != "insert")
    lines += _equal(old[done:], follows=bool(lines), precedes=False)
    return [*lines[:_MOST_LINES], *and_more(len(lines) - _MOST_LINES, "lines")]


def _equal(lines: list[str], *, follows: bool, precedes: bool) -> list[str]:
    start, end = _CONTEXT * follows, len(lines) - _CONTEXT * precedes
    kept = [f" {line}" for line in lines]
    return kept if end - start < 2 else [*kept[:start], "...", *kept[end:]]
