"""Running an item for the sake of its hooks, marks and fixtures, with other work in place of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from pytest_isplay.model.diagnostics import Diagnostic, LoadError


@dataclass
class Errand:
    work: Callable[[], Any]
    replay: int = 0
    """In an ordinary test: which call of `isplay_replay` it takes the place of."""
    done: bool = False
    result: Any = None
    error: BaseException | None = None

    def run(self) -> None:
        try:
            self.result = self.work()
        except pytest.skip.Exception:
            raise
        except BaseException as error:
            self.error = error
        self.done = True


ERRAND = pytest.StashKey[Errand | None]()


def run_unreported(item: pytest.Item, errand: Errand | None, keep: object) -> list[pytest.TestReport]:
    """The fixtures of the node `keep`, and of those above it, stay set up."""
    item.stash[ERRAND], sections = errand, len(item._report_sections)
    try:
        return runtestprotocol(item, log=False, nextitem=keep)  # type: ignore[arg-type]
    finally:
        del item.stash[ERRAND], item._report_sections[sections:]


def result_of(errand: Errand, reports: list[pytest.TestReport]) -> Any:
    """Raises what the work raised, or a LoadError if pytest didn't get that far."""
    if errand.error:
        raise errand.error
    if errand.done:
        return errand.result
    reasons = [report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext for report in reports]
    raise LoadError(Diagnostic("pytest didn't get as far as the replay", details=tuple(filter(None, reasons))))
