"""What every timeline of a project has found no use for. A run of only some of them can't tell."""

from collections.abc import Iterator

import pytest

from pytest_isplay.gate.outcomes import Unmatched
from pytest_isplay.plugin.messages import received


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
