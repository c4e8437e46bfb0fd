"""The page: an index, and each fixture's details as JSON that is parsed only when it is opened."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files

import jinja2

from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.report.bundle.shape import Bundle, Check
from pytest_isplay.report.html.abridging import MOST_ITEMS, abridged
from pytest_isplay.report.saving import plain

MOST_WALKTHROUGHS = 200
_DETAIL_BYTES = 12_000_000
_STYLES = ("frame.css", "views.css")
_SCRIPTS = ("dom.js", "checks.js", "proof.js", "timeline.js", "branches.js", "overview.js", "app.js")


def page_text(bundle: Bundle, walkthroughs: Mapping[tuple[str, str], str]) -> str:
    """`walkthroughs` holds JSON, by project and file. When room runs short, failures get it first."""
    entries = [
        (project.path, file, checks)
        for project in bundle.projects
        for file, checks in [("", project.checks), *((fixture.file, fixture.checks) for fixture in project.fixtures)]
        if checks
    ]
    entries.sort(key=lambda entry: ("failed", "incomplete", "passed", "skipped").index(_status(entry[2])))
    index, details, room = [], [], _DETAIL_BYTES
    for path, file, checks in entries:
        texts, left_out = {"checks": _compact(_abridged_checks(checks))}, []
        if walkthrough := walkthroughs.get((path, file)):
            texts["walkthrough"] = walkthrough
        if len(texts["checks"]) > room:
            texts["checks"] = _compact([_outline(check) for check in checks])
            left_out.append("evidence")
        room -= len(texts["checks"])
        if len(texts.get("walkthrough", "")) > room:
            del texts["walkthrough"]
        room -= len(texts.get("walkthrough", ""))
        if "walkthrough" not in texts and file and _status(checks) != "skipped":
            left_out.append("timeline")
        room = max(room, 0)
        details.append(_inert("{" + ",".join(f'"{key}":{text}' for key, text in texts.items()) + "}"))
        index.append(_entry(path, file, checks) | {"left_out": left_out})
    projects = [
        {
            "path": project.path,
            "name": project.name,
            "digest": project.package.digest,
            "coverage": plain(project.coverage),
        }
        for project in bundle.projects
    ]
    summary = {key: plain(getattr(bundle, key)) for key in ("status", "partial", "totals", "skipped")}
    summary["most_items"] = MOST_ITEMS
    return _render(_inert(_compact({**summary, "projects": projects, "entries": index})), details)


def _abridged_checks(checks: list[Check]) -> list[Json]:
    return [abridged(json.loads(json.dumps(plain(check)))) for check in checks]


def _status(checks: list[Check]) -> str:
    statuses = {check.status for check in checks}
    if "failed" in statuses or "passed" not in statuses:
        return "failed" if "failed" in statuses else "skipped"
    return "passed" if {check.reason for check in checks} <= {None, "not_applicable", "verify_only"} else "incomplete"


def _entry(path: str, file: str, checks: list[Check]) -> JsonObject:
    failures = [_outline(check) for check in checks if check.status == "failed"]
    return {
        "project": path,
        "file": file,
        "status": _status(checks),
        "passed": sum(check.status == "passed" for check in checks),
        "checks": len(checks),
        "failures": failures,
    }


def _outline(check: Check) -> JsonObject:
    causes = (": ".join(filter(None, (problem.file, problem.cause))) for problem in check.problems)
    own = {key: getattr(check, key) for key in ("name", "status", "code", "reason", "line")}
    return {**own, "note": abridged(next(causes, check.note))}


def _compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"))


def _inert(text: str) -> str:
    """JSON that can't end its element, or start a comment in it."""
    return text.replace("<", "\\u003c")


def _render(index: str, details: list[str]) -> str:
    def asset(name: str) -> str:
        return (files(__package__) / name).read_text(encoding="utf-8")

    style = "\n".join(map(asset, _STYLES))
    script = '"use strict";\n' + "\n".join(map(asset, _SCRIPTS))
    template: jinja2.Template = jinja2.Template(
        asset("page.html"), undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    hashes = {"style_hash": _hash(style), "script_hash": _hash(script)}
    return template.render(style=style, script=script, index=index, details=details, **hashes)


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
