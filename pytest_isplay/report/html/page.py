"""The page: an index, and each fixture's details as JSON that is parsed only when it is opened."""

import base64
import hashlib
import json
import posixpath
from importlib.resources import files

import jinja2
from msgspec.structs import replace

from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.report.bundle.shape import Bundle, Check
from pytest_isplay.report.html.abridging import MOST_ITEMS, abridged
from pytest_isplay.report.html.addenda import Addenda, Addendum
from pytest_isplay.report.html.changes import changes_json
from pytest_isplay.report.saving import plain

MOST_WALKTHROUGHS = 200
_DETAIL_BYTES = 12_000_000
_STYLES = ("frame.css", "pieces.css", "overview.css", "views.css", "timeline.css", "conversation.css", "requests.css")
_SCRIPTS = (
    *("dom.js", "address.js", "checks.js", "proof.js", "step.js", "timeline.js", "effects.js"),
    *("conversation.js", "requests.js", "branches.js", "changes.js", "overview.js", "fixtures.js", "app.js"),
)


def page_text(bundle: Bundle, addenda: Addenda) -> str:
    """Render the report. When room runs short, failures get it first."""
    entries = [
        (project.path, file, checks)
        for project in bundle.projects
        for file, checks in project.checks_by_file()
        if checks
    ]
    entries.sort(key=lambda entry: ("failed", "incomplete", "passed", "skipped").index(_status(entry[2])))
    index, details, room = [], [], _DETAIL_BYTES
    for path, file, checks in entries:
        whole = [_whole(check, addenda.failures.get((path, file, check.name))) for check in checks]
        texts, left_out = {"checks": _compact(whole)}, []
        if walkthrough := addenda.walkthroughs.get((path, file)):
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
        index.append(_entry(_folder(addenda.top, path), file, checks) | {"left_out": left_out})
    projects = [
        {
            "folder": _folder(addenda.top, project.path),
            "name": project.name,
            "digest": project.package.digest,
            "coverage": plain(project.coverage),
        }
        for project in bundle.projects
    ]
    summary = {key: plain(getattr(bundle, key)) for key in ("status", "partial", "totals")}
    summary |= {"most_items": MOST_ITEMS, "other_failures": addenda.other_failures}
    summary["changes"] = changes_json(bundle, {entry[:2]: number for number, entry in enumerate(entries)})
    return _render(_inert(_compact({**summary, "projects": projects, "entries": index})), details)


def _folder(top: str, path: str) -> str:
    """What goes before the name of a project's file."""
    folder = posixpath.normpath(posixpath.join(top, path))
    return "" if folder == "." else f"{folder}/"


def _whole(check: Check, addendum: Addendum | None) -> Json:
    """Its changes are in the overview, and its problems tell them."""
    own = abridged(json.loads(json.dumps(plain(replace(check, changes=())))))
    return own | plain(addendum) if addendum and len(addendum.commands) == len(check.problems) else own


def _status(checks: list[Check]) -> str:
    statuses = {check.status for check in checks}
    if "failed" in statuses or "passed" not in statuses:
        return "failed" if "failed" in statuses else "skipped"
    return "passed" if {check.reason for check in checks} <= {None, "not_applicable", "verify_only"} else "incomplete"


def _entry(folder: str, file: str, checks: list[Check]) -> JsonObject:
    return {
        "folder": folder,
        "file": file,
        "status": _status(checks),
        "checks": [(check.name, check.status, check.code or check.reason) for check in checks],
        "failures": [_outline(check) for check in checks if check.status == "failed"],
    }


def _outline(check: Check) -> JsonObject:
    own = {key: getattr(check, key) for key in ("name", "status", "code", "reason", "line")}
    if not check.problems:
        return {**own, "note": abridged(check.note)}
    first = check.problems[0]
    return {**own, "file": first.file, "file_line": first.line, "note": abridged(first.cause)}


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
