"""Bless under xdist. A worker with a copy of the project would write files that nobody ever sees.

Paths can't tell a copy from the original, so the controller leaves a token in each project, once a worker's files
are in place, and that worker looks for it.
"""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.gate.mode import Case
from pytest_isplay.gate.outcomes import failed
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.plugin.corpus import corpus_files
from pytest_isplay.plugin.items import CaseItem

_KEY = "isplay_token"


class Tokens:
    """The controller's plugin, which leaves token files for each worker to find."""

    def __init__(self) -> None:
        self._left: dict[object, list[Path]] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        name = node.workerinput[_KEY] = f".isplay-{os.urandom(16).hex()}.token"
        self._left[node] = [file.with_name(name) for file in corpus_files(node.config)]
        for token in self._left[node]:
            with suppress(OSError):  # Then the worker won't find it, and says so.
                token.touch()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: object) -> None:
        for token in self._left.pop(node, ()):
            with suppress(OSError):
                token.unlink()

    def pytest_unconfigure(self) -> None:
        for node in list(self._left):
            self.pytest_xdist_node_collection_finished(node)


class TokenCheck:
    """A worker's plugin, which turns bless off in a project where it can't find the controller's token."""

    @pytest.hookimpl(tryfirst=True)  # Before xdist tells the controller, which then takes the tokens away.
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        token = session.config.workerinput[_KEY]  # type: ignore[attr-defined]
        items = [item for item in session.items if isinstance(item, CaseItem)]
        copies = {root for root in {item.file.project.root for item in items} if not (root / token).exists()}
        for item in items:
            if item.file.project.root in copies:
                item.file.mode = replace(item.file.mode, bless=False)
                item.case = item.case if item.case.blessed_by else _out_of_reach(item)


def _out_of_reach(item: CaseItem) -> Case:
    problem = Diagnostic(
        "nothing was written: this worker can't reach the controller's files",
        Location(item.file.project.name_of(item.path)),
        remedy="Bless without --tx, or with workers that share the project's folder, which must be writable.",
    )
    return Case(item.name, lambda _: failed("write_failed", problem))
