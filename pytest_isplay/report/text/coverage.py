"""Merged coverage as text, and its verdict under a threshold."""

from collections.abc import Callable, Iterator, Sequence

from pytest_isplay.model.diagnostics import counted
from pytest_isplay.model.values import JsonObject

_MISSED = {"rule": "never fired", "guard": "never tripped", "query": "never checked"}
_PLURALS = {"rule": "rules", "guard": "guards", "query": "queries"}


def coverage_lines(coverage: JsonObject, path: Callable[[str], str]) -> Iterator[str]:
    """Yield the report of rule coverage. For one project. `path` turns a name within it into one to print."""
    heading = "" if (folder := path(".")) == "." else f"{folder}: "
    if coverage["unavailable"]:
        yield f"{heading}no rule coverage: {coverage['unavailable']}"
        return
    shares = [
        f"{sum(flags)} of {len(flags)} {plural}"
        for kind, plural in _PLURALS.items()
        if (flags := [item["covered"] for item in coverage["items"] if item["kind"] == kind])
    ]
    yield f"{heading}{coverage['percent']:g}% covered: {', '.join(shares)}"
    for item in coverage["items"]:
        if not item["covered"]:
            yield f"  {path(item['file'])}:{item['line']}: {_MISSED[item['kind']]}: {item['text']}"
    if not coverage["complete"]:
        whole = sum(not not_run for not_run in coverage["fixtures"].values())
        yield f"  only part of the corpus ran: {whole:,} of {counted(coverage['corpus'], 'fixture')} in full"


def shortfalls(projects: Sequence[JsonObject], least: float, path: Callable[[JsonObject], str]) -> list[str]:
    """Why the threshold isn't met. It holds for each project that has rules, and there must be one."""
    measured = [coverage for coverage in projects if not coverage["unavailable"]]
    if not measured:
        return [f"{least:g}% is required, but no rule coverage was measured"]
    return [
        f"coverage{'' if path(each) == '.' else f' of {path(each)}'} is {each['percent']:g}%, below {least:g}%"
        for each in measured
        if 100 * each["covered"] < least * each["total"]
    ]
