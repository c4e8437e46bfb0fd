"""Writing what has passed the gate. A refusal leaves every file of the fixture as it was."""

import re
from collections.abc import Mapping
from dataclasses import replace

from pytest_isplay.compare.snapshots import tolerated
from pytest_isplay.gate.checks.expectation import AS_FAILURE, AS_UPDATE, bless_command, differences_of, lister, told
from pytest_isplay.gate.checks.precedent import renew_precedent
from pytest_isplay.gate.checks.queries import filled_sidecar
from pytest_isplay.gate.determinism.fresh_replays import check_survives, start_upcoming
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, OwnWords, Written, as_refusal, attempt, failed, joined, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.table import GOLDEN, examine, first_failure, table
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.expected import NewerFormatError, expected_text, read_expected
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.precedents import constants_in
from pytest_isplay.project.text import decode, encoded_like, read_bytes, tidy
from pytest_isplay.project.writer import write_files
from pytest_isplay.runner.recorded import refreshed_lines

Edit = tuple[bytes | str, str]
"""A file's new content, and what changed in it."""
UNGATED = OwnWords("skipped: the gate, where there was nothing to write")


def note_originals(scenario: Scenario, mode: Mode) -> None:
    """Note the files that a bless may replace. Call it before any of them is read."""
    fixture = scenario.fixture
    assert fixture is not None
    expected = map(fixture.expected, ["", *fixture.folder.branch_files.get(fixture.stem, ())])
    files = [fixture if mode.refresh else None, fixture.queries, *expected]
    scenario.originals.note(file.path for file in files if file)


def bless(scenario: Scenario, mode: Mode) -> Outcome:
    return as_refusal(attempt(lambda: _bless(scenario, mode)))


def _bless(scenario: Scenario, mode: Mode) -> Outcome:
    fixture = scenario.fixture
    assert fixture is not None
    if not (mode.gates_for(fixture.expected()) or scenario.has_checks_to_fill):
        return _compare_only(scenario, mode, fixture.expected())
    edits: dict[File, Edit] = {}
    originals = scenario.originals
    if mode.refresh:
        if (survived := check_survives(scenario, mode)).failed:
            return survived
        renew_precedent(scenario, mode)
        answers, project = scenario.run.answers, scenario.project
        try:
            lines = refreshed_lines(scenario.timeline, scenario.recorded, answers, project)
        except InputError as error:
            return failed("stale_query_result", *error.diagnostics)
        if lines:
            content, text = _with_lines(fixture, lines)
            edits[fixture] = content, f"refreshed the digests on line {', '.join(map(str, lines))}"
            timeline = replace(project.parse_timeline(text, fixture.name), precedent=scenario.timeline.precedent)
            scenario = scenario.with_timeline(timeline, project)
            scenario.originals = originals
    if (examined := examine(scenario, mode)).failed:
        return examined
    start_upcoming(mode)
    if fixture.queries and mode.shown is None and (filled := filled_sidecar(scenario)):
        edits[fixture.queries] = filled, "filled in what the checks left open"
    return replace(freeze(scenario, mode, fixture.expected(), scenario.content, edits), note=examined.note)


def _compare_only(scenario: Scenario, mode: Mode, file: File) -> Outcome:
    """Check what a plain run checks. The checks of the sidecar have their own items."""
    checks = (entry.check for entry in table(scenario.project, mode) if entry.plain and entry.item == GOLDEN)
    if (checked := first_failure(scenario, mode, checks)).failed:
        return checked
    compared = _against_file(scenario, mode, file, scenario.content)
    return compared if compared.failed else passed(joined([checked.note, UNGATED]))


def _with_lines(file: File, lines: Mapping[int, str]) -> tuple[bytes, str]:
    """The file with some lines replaced, in its own encoding and line endings, and as the reader sees it."""
    original = read_bytes(file.path, file.name)
    text = decode(original, file.name)
    parts = re.split(r"(\r?\n)" if "\n" in text else r"(\r)", text)
    for number, line in lines.items():
        parts[2 * number - 2] = line
    return encoded_like(original, "".join(parts)), tidy("".join(parts), file.name)


def freeze(
    scenario: Scenario, mode: Mode, file: File, actual: JsonObject, edits: Mapping[File, Edit] | None = None
) -> Outcome:
    """Write an expected file whose content has passed the gate, with any other edits, if the mode allows."""
    if (compared := _against_file(scenario, mode, file, actual)).failed:
        return compared
    contents = {edited.path: content for edited, (content, _) in (edits or {}).items()}
    written = [Written(edited.name, False, (change,)) for edited, (_, change) in (edits or {}).items()]
    if compared.written:
        if mode.shown is not None and mode.shown.get(file.path) != sighting(scenario, file, actual):
            cause = "the output, or this file, has changed since it was shown"
            remedy, command = "Nothing was written. Look at it again:", ("isplay", "review", Location(file.name))
            return failed("mismatch", Diagnostic(cause, Location(file.name), remedy=remedy, command=command))
        contents[file.path] = expected_text(actual)
    if contents:
        if mode.is_abandoned():
            return failed("write_failed", Diagnostic("wasn't written, since the review has ended", Location(file.name)))
        write_files(contents, scenario.project.root, scenario.project.redactor(), originals=scenario.originals)
    if scenario.fixture:
        scenario.fixture.folder.sweep()
    return replace(compared, written=(*written, *compared.written))


def _against_file(scenario: Scenario, mode: Mode, file: File, actual: JsonObject) -> Outcome:
    """A failure if the file differs and may not be replaced. Otherwise, `written` says what is yet to be done."""
    if not file.path.exists():
        return replace(passed(), written=(Written(file.name, True),))
    try:
        expected = read_expected(file.path, file.name, scenario.project.limits)
        found = differences_of(scenario, expected, actual)
    except IsplayError as error:
        if isinstance(error, NewerFormatError) or not mode.rewrite:
            return failed("expected_unreadable", *error.diagnostics)
        return replace(passed(), written=(Written(file.name, False, ("replaced a file that couldn't be read",)),))
    if not found:
        if "ids" in expected and constants_in(expected, file) != constants_in(actual, file):
            return replace(passed(), written=(Written(file.name, False, ("noted the constants in queries' answers",)),))
        return passed()
    lines = tuple(told(scenario, found, expected, wording=AS_UPDATE if mode.rewrite else AS_FAILURE))
    outcome = replace(passed(), written=(Written(file.name, False, lines),))
    if not mode.rewrite:
        remedy = "Bless replaces only what you name, unless you add --all. To replace this one:"
        cause = "the replay differs from this expected file"
        outcome = failed("mismatch", Diagnostic(cause, Location(file.name), "", lines, remedy, bless_command(scenario)))
    return replace(outcome, changes=lister(scenario, file).changes(expected, actual, found))


def sighting(scenario: Scenario, file: File, actual: JsonObject) -> str:
    """Return a digest of the expected file and the output.

    It stays equal for as long as neither changes, beyond the project's tolerance.
    """
    expected = read_expected(file.path, file.name, scenario.project.limits) if file.path.exists() else None
    return digest([expected, tolerated(expected, actual, scenario.project.config.tolerance)])
