"""Small uses of pytest's private parts, each with the reason why no public one serves."""

import pytest
from _pytest._code.code import ReprExceptionInfo, ReprFileLocation, ReprTraceback
from _pytest.skipping import evaluate_xfail_marks, xfailed_key


def spare_rewriting(pluginmanager: pytest.PytestPluginManager) -> None:
    """Leave our modules alone. We have no asserts, and without a cache pytest would compile us in every run."""
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("pytest_isplay")


def is_expected_to_fail(item: pytest.Item) -> bool:
    """Evaluate its xfail marks, whose conditions only pytest can read."""
    return evaluate_xfail_marks(item) is not None


def forget_xfail(item: pytest.Item) -> None:
    """Undo the xfail that pytest has evaluated in the item's setup."""
    item.stash[xfailed_key] = None


def outcomes_of_unittest(item: pytest.Item) -> list[object]:
    """Give the list in which a `TestCase`'s failures wait for its report. They are never raised."""
    return getattr(item, "_excinfo", None) or []


def skip_item(reason: str) -> BaseException:
    """Make a skip that is reported at the item's own file, and not at our line."""
    return pytest.skip.Exception(reason, _use_item_location=True)


def one_line_failure(file: str, line: int, message: str) -> object:
    """Make a report for `--tb=line`, which reads only pytest's own classes."""
    place = ReprFileLocation(file, line, message)
    return ReprExceptionInfo(reprtraceback=ReprTraceback([], None, "line"), reprcrash=place)
