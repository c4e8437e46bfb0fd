"""The end of the terminal's report: what differs or what bless changed, and what a pass didn't cover."""

from collections.abc import Iterator
from typing import Any

import pytest

from pytest_isplay.compare.groups import Group, grouped
from pytest_isplay.gate.outcomes import Unmatched
from pytest_isplay.model.diagnostics import and_more, counted
from pytest_isplay.plugin.messages import received
from pytest_isplay.plugin.options import any_given
from pytest_isplay.plugin.reporters.results import results_of
from pytest_isplay.report.result import CheckResult
from pytest_isplay.report.text.changes import overview
from pytest_isplay.report.text.terminal import Terminal, on_one_line

_MOST_FILES = 50
_MOST_NOTES = 20


def summarise(config: pytest.Config, terminalreporter: Any) -> None:
    results = list(results_of(config).values())
    lines = [*(_blessed if config.option.isplay_bless else _differing)(config, results)]
    lines += _notes(config, results) if any_given(config) else ()
    told = list(dict.fromkeys(note for _, message in received(config) for note in message.notes))
    told += unmatched_notes(config)
    lines += [*(f"note: {note}" for note in told[:_MOST_NOTES]), *and_more(len(told) - _MOST_NOTES, "notes")]
    if lines:
        terminalreporter.section("isplay")
        terminalreporter.line(Terminal().text("\n".join(lines)))


def _path(config: pytest.Config, result: CheckResult, file: str | None) -> str:
    terminal = Terminal(root=config.rootpath / result.project, cwd=config.invocation_params.dir)
    return on_one_line(terminal.path(file or result.file))


def _groups(config: pytest.Config, results: list[CheckResult], status: str) -> list[Group]:
    chosen = (result for result in results if result.status == status)
    return grouped(change.within(_path(config, result, ".")) for result in chosen for change in result.changes)


def _differing(config: pytest.Config, results: list[CheckResult]) -> Iterator[str]:
    if groups := _groups(config, results, "failed"):
        yield from overview(groups, "to review")
        yield "Accept or reject them one by one: isplay review"


def _blessed(config: pytest.Config, results: list[CheckResult]) -> Iterator[str]:
    written = [(result, file) for result in results for file in result.written]
    in_groups = sum(bool(result.changes) for result in results if result.status == "passed") > 1
    for result, file in written[:_MOST_FILES]:
        yield f"{'created' if file.created else 'updated'} {_path(config, result, file.file)}"
        if not (in_groups and any(change.file == file.file for change in result.changes[:1])):
            yield from (f"  {line}" for line in file.changes)
    yield from and_more(len(written) - _MOST_FILES)
    yield from overview(_groups(config, results, "passed"), "written") if in_groups else ()
    differing = [result for result in results if result.code == "mismatch"]
    yield from (f"differs {_path(config, result, result.problems[0].file)}" for result in differing[:_MOST_FILES])
    yield from and_more(len(differing) - _MOST_FILES)
    yield from _differing(config, results)
    counts = [f"{counted(len(written), 'file')} written"]
    counts += [f"{refused} refused"] if (refused := sum(result.refused for result in results)) else []
    counts += [f"{len(differing)} left as they differ: name them, or add --all"] if differing else []
    yield f"bless: {', '.join(counts)}"


def _notes(config: pytest.Config, results: list[CheckResult]) -> Iterator[str]:
    sources: dict[str, list[CheckResult]] = {}
    for result in results:
        for note in filter(None, [*result.note.split("\n"), *result.hints]) if result.status == "passed" else ():
            sources.setdefault(note, []).append(result)
    for note, (first, *others) in list(sources.items())[:_MOST_NOTES]:
        yield f"note: {note} ({_path(config, first, first.file)}{f' and {len(others):,} more' if others else ''})"
    yield from and_more(len(sources) - _MOST_NOTES, "notes")


def unmatched_notes(config: pytest.Config) -> Iterator[str]:
    by_file: dict[tuple[str, int, str, str], dict[str, Unmatched]] = {}
    for _, message in received(config):
        if result := message.result:
            for each in message.unmatched:
                by_file.setdefault((result.project, message.corpus_size, each.place, each.key), {})[result.file] = each
    first: dict[tuple[str, str], Unmatched] = {}
    for (project, size, place, _), found in sorted(by_file.items()):
        if len(found) == size:
            first.setdefault((project, place), max(found.values(), key=lambda each: (each.closeness, each.note)))
    yield from (
        each.note if project == "." else f"{project}/{each.note}" for (project, _), each in first.items() if each.note
    )
