"""What an edit changes on one timeline: the most telling difference that a fixture's files would hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_isplay.compare.snapshots import row_differences
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import Json, JsonObject, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.asking import Question, replay_output

_VERBS = {
    "violations": ("reject a line by {}", "no longer reject a line by {}"),
    "effects": ("ask for {}", "no longer ask for {}"),
    "facts": ("conclude {}", "no longer conclude {}"),
    "retracted": ("take back {}", "no longer take back {}"),
    "contradictions": ("find {} contradictory", "no longer find {} contradictory"),
}


@dataclass(frozen=True)
class Contrast:
    about: tuple[str, str]
    """A section and a name in it. Shrinking holds on to this, so that a wrong payment stays one."""
    words: str
    """They follow "the edited rules"."""
    question: Question | None = None


def outcome(project: Project, timeline: Timeline, questions: Sequence[Question]) -> JsonObject:
    """The snapshot and the answers, or else the `error`."""
    try:
        return replay_output(project, timeline, questions)
    except IsplayError as error:
        return {"error": error.diagnostics[0].cause}


def contrasts(before: JsonObject, after: JsonObject, questions: Sequence[Question]) -> Iterator[Contrast]:
    """Yield the contrasts between two outcomes, the most telling first.

    There are none if the first is an error, since no fixture could hold it.
    """
    if "error" in before or same(before, after):
        return
    if "error" in after:
        yield Contrast(("error", ""), f"fail: {after['error']}")
        return
    for section in _VERBS:
        old, new = _entries(section, before[section]), _entries(section, after[section])
        for name in sorted(old.keys() | new.keys(), key=lambda name: (not name.startswith("decision."), name)):
            for found in row_differences(section, name, old.get(name, []), new.get(name, []), ()):
                missing, added = [*found.missing], [*found.unexpected]
                for one, other in found.changed:
                    missing, added = [one], [other]
                yield Contrast((section, name), _words(section, name, missing, added))
    for question, old_answer, new_answer in zip(questions, before["queries"], after["queries"], strict=True):
        if not same(old_answer, new_answer) and old_answer != {"failed": True}:
            asked = _call(question.query, question.params)
            if question.caller:
                asked += f" for {show(question.caller)}"
            words = f"answer {asked} with {show(new_answer)}, not {show(old_answer)}"
            yield Contrast(("queries", question.query), words, question)


def _entries(section: str, content: Json) -> dict[str, list[JsonObject]]:
    """Group a section's entries by name, each as a `row` and whatever else the section says of it."""
    if section == "facts":
        return {name: [{"row": row} for row in rows] for name, rows in content.items()}
    named: dict[str, list[JsonObject]] = {}
    for entry in content:
        name = entry.get("tool") or entry.get("name") or entry["relation"]
        named.setdefault(name, []).append({**entry, "row": entry.get("row", entry.get("args"))})
    return named


def _words(section: str, name: str, missing: list[JsonObject], added: list[JsonObject]) -> str:
    gained, lost = _VERBS[section]
    if not added:
        return lost.format(_call(name, missing[0]["row"]))
    said = gained.format(_call(name, added[0]["row"]))
    if not missing:
        return said
    old, new = missing[0], added[0]
    if not same(old["row"], new["row"]):
        return f"{said}, not {_call(name, old['row'])}"
    if old["head"] != new["head"]:
        return f"{said} at head {new['head']}, not {old['head']}"
    return f"{said} and leave it {new['status']}, not {old['status']}"


def _call(name: str, row: JsonObject) -> str:
    return f"{name}({', '.join(f'{column}: {show(value)}' for column, value in row.items())})"
