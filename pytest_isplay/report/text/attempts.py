"""What came of the live runs of `isplay record` and `isplay whatif`. Changed mutating calls come first."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from pytest_isplay.calls.made import CallChanges, MadeCall
from pytest_isplay.live.attempts import Attempt
from pytest_isplay.model.canonical import show
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.result import problem_json


def attempt_json(attempt: Attempt, redactor: Redactor) -> JsonObject:
    """Masked."""

    def calls(side: list[MadeCall]) -> list[JsonObject]:
        return [redactor.mask({"payload": {"tool": call.tool, "args": call.args}})["payload"] for call in side]

    def changes(found: CallChanges) -> JsonObject:
        return {"removed": calls(found.removed), "added": calls(found.added)}

    return {
        "timeline": attempt.timeline,
        "status": attempt.status,
        "new": attempt.is_new,
        "changed_calls": changes(attempt.changes),
        "changed_mutating_calls": changes(attempt.mutating),
        "stubbed": calls(attempt.stubbed),
        "changed_answers": {
            side: [redactor.mask({"payload": payload})["payload"] for payload in payloads]
            for side, payloads in zip(("removed", "added"), attempt.answers, strict=True)
        },
        "usage": {"before": asdict(attempt.usage[0]), "after": asdict(attempt.usage[1])},
        "labels": attempt.labels,
        "written": attempt.written,
        "problems": [problem_json(problem, redactor) for problem in attempt.problems],
    }


def summary_lines(runs: list[JsonObject], paths: dict[str, str], *, renews: bool) -> Iterator[str]:
    """Yield the summary of live runs. `paths` gives each timeline's as the user would type it."""
    mutating = [run for run in runs if any(run["changed_mutating_calls"].values())]
    others = [run for run in runs if any(run["changed_calls"].values()) and run not in mutating]
    sections = (
        ("Calls that changed, and may be mutating", "changed_mutating_calls", mutating),
        ("Other calls that changed", "changed_calls", others),
    )
    for title, key, listed in sections:
        yield from [title] if listed else []
        for run in listed:
            marks = ["new"] if run["new"] else []
            if run["status"] != "ok":
                marks.append(run["status"])
            marks += run["labels"]
            path = paths[run["timeline"]]
            yield f"  {path} ({', '.join(marks)})" if marks else f"  {path}"
            for side, sign in (("removed", "-"), ("added", "+")):
                for call in run[key][side]:
                    yield f"    {sign} {call['tool']}{' [stub]' * (call in run['stubbed'])} {show(call['args'])}"
    if answered := [run for run in runs if any(run["changed_answers"].values()) and not run["new"]]:
        yield "Answers that changed"
    for run in answered:
        yield f"  {paths[run['timeline']]}"
        for side, sign in (("removed", "-"), ("added", "+")):
            yield from (f"    {sign} {show(_gist(payload))}" for payload in run["changed_answers"][side])
    yield from [] if mutating else ["No mutating call changed."]
    yield _counts(runs, renews)


def _gist(payload: Json) -> Json:
    return payload["text"] if type(payload) is dict and payload.keys() == {"text"} else payload


def _counts(runs: list[JsonObject], renews: bool) -> str:
    done = [run for run in runs if run["status"] == "ok" or run["labels"]]
    old = [run for run in done if not run["new"]]
    changed = sum(any(run["changed_calls"].values()) for run in old)
    parts = [f"{len(old) - changed:,} with the same calls", f"{changed:,} changed"]
    if len(done) > len(old):
        parts.append(f"{len(done) - len(old):,} new")
    before, after = (sum(sum(run["usage"][side].values()) for run in old) for side in ("before", "after"))
    parts += [f"tokens {(after - before) / before:+.0%}"] if before else []
    refused = Counter(run["status"] for run in runs if run["status"] != "ok")
    listing = ", ".join(f"{count:,} {status}" for status, count in refused.items())
    return ", ".join(parts) + (f"; {'not written: ' * renews}{listing}" if refused else "")
