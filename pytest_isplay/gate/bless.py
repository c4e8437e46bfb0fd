"""Writing what has passed the gate. A refusal leaves every file of the fixture as it was."""

import re
from collections.abc import Mapping
from dataclasses import replace

from pytest_isplay.gate.checks.determinism import check_survives
from pytest_isplay.gate.checks.expectation import AS_FAILURE, AS_UPDATE, bless_command, changes
from pytest_isplay.gate.checks.queries import filled_sidecar
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, Written, as_refusal, attempt, failed, passed
from pytest_isplay.gate.subject import Subject
from pytest_isplay.gate.table import examine
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.expected import NewerFormatError, expected_text, read_expected
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.text import decode, encoded_like, read_bytes, tidy
from pytest_isplay.project.writer import write_files
from pytest_isplay.runner.recorded import refreshed_lines

Edit = tuple[bytes | str, str]
"""A file's new content, and what changed in it."""


def bless(subject: Subject, mode: Mode) -> Outcome:
    return as_refusal(attempt(lambda: _bless(subject, mode)))


def _bless(subject: Subject, mode: Mode) -> Outcome:
    fixture = subject.fixture
    assert fixture is not None
    edits: dict[File, Edit] = {}
    if mode.refresh:
        if (survived := check_survives(subject, mode)).failed:
            return survived
        answers, project = subject.run.answers, subject.project
        try:
            lines = refreshed_lines(subject.timeline, subject.recorded, answers, project)
        except InputError as error:
            return failed("stale_query_result", *error.diagnostics)
        if lines:
            content, text = _with_lines(fixture, lines)
            edits[fixture] = content, f"refreshed the digests on line {', '.join(map(str, lines))}"
            subject = subject.with_timeline(project.parse_timeline(text, fixture.name), project)
    if (examined := examine(subject, mode)).failed:
        return examined
    if fixture.queries and (filled := filled_sidecar(subject)):
        edits[fixture.queries] = filled, "filled in what the checks left open"
    return replace(freeze(subject, mode, fixture.expected(), subject.snapshot, edits), note=examined.note)


def _with_lines(file: File, lines: Mapping[int, str]) -> tuple[bytes, str]:
    """The file with some lines replaced, in its own encoding and line endings, and as the reader sees it."""
    original = read_bytes(file.path, file.name)
    text = decode(original, file.name)
    parts = re.split(r"(\r?\n)" if "\n" in text else r"(\r)", text)
    for number, line in lines.items():
        parts[2 * number - 2] = line
    return encoded_like(original, "".join(parts)), tidy("".join(parts), file.name)


def freeze(
    subject: Subject, mode: Mode, file: File, actual: JsonObject, edits: Mapping[File, Edit] | None = None
) -> Outcome:
    """Write an expected file whose content has passed the gate, with any other edits, if the mode allows."""
    exists, changed = file.path.exists(), list[str]()
    try:
        if exists:
            expected = read_expected(file.path, file.name, subject.project.limits)
            changed = changes(subject, expected, actual, wording=AS_UPDATE if mode.rewrite else AS_FAILURE)
    except IsplayError as error:
        if isinstance(error, NewerFormatError) or not mode.rewrite:
            return failed("expected_unreadable", *error.diagnostics)
        changed = ["replaced a file that couldn't be read"]
    if changed and not mode.rewrite:
        remedy = "Bless replaces only what you name, unless you add --all. To replace this one:"
        cause = "the replay differs from this expected file"
        return failed(
            "mismatch", Diagnostic(cause, Location(file.name), "", tuple(changed), remedy, bless_command(subject))
        )
    contents = {edited.path: content for edited, (content, _) in (edits or {}).items()}
    written = [Written(edited.name, False, (change,)) for edited, (_, change) in (edits or {}).items()]
    if changed or not exists:
        contents[file.path] = expected_text(actual)
        written.append(Written(file.name, not exists, tuple(changed)))
    write_files(contents, subject.project.root, subject.project.redactor())
    if subject.fixture:
        subject.fixture.folder.sweep()
    return replace(passed(), written=tuple(written))
