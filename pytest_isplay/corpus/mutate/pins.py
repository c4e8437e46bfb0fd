"""Witnesses as fixtures, named and introduced by what they pin."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from pytest_isplay.corpus.mutate.edits import RuleEdit
from pytest_isplay.corpus.mutate.search import Witness
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.project.query_sidecar import sidecar_text
from pytest_isplay.project.timeline import timeline_text
from pytest_isplay.project.writer import write_files
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.runner.asking import Question, replay_output

_FOLDER = "pinned"
_LONGEST_NAME = 70
_OPERATORS = {"<=": "at most", ">=": "at least", "==": "is", "!=": "is not", "<": "below", ">": "above"}


def pinned_folder(project: Project) -> Path:
    return project.fixture_roots[0] / _FOLDER


def write_pins(
    project: Project, witnesses: Sequence[Witness], sentences: Mapping[RuleEdit, str], redactor: Redactor
) -> dict[Witness, list[str]]:
    """The files of each, its timeline first. They are all written, or none is, and none is overwritten."""
    folder, contents, names = pinned_folder(project), dict[Path, str](), dict[Witness, list[str]]()
    taken = {re.split("[.@]", path.name)[0].lower() for path in folder.glob("*")}
    for witness in witnesses:
        wanted = _stem(next(iter(witness.shows)), redactor)
        stem = next(stem for n in count(1) if (stem := f"{wanted}_{n}" if n > 1 else wanted) not in taken)
        taken.add(stem)
        files = {folder / (stem + suffix): text for suffix, text in _files(project, witness, sentences, redactor)}
        contents |= files
        names[witness] = list(map(project.name_of, files))
    write_files(contents, project.root, redactor, overwrite=False)
    return names


def _stem(edit: RuleEdit, redactor: Redactor) -> str:
    """Such as `proposal_sound_n_at_most_cost`."""
    scenario = edit.declaration.title.removeprefix("rule ").removeprefix("guard ")
    # Of a call or a pattern, its name is enough.
    detail = "" if edit.kind == "rule" else re.split("[({]", redactor.mask_text(edit.old))[0]
    text = re.sub("[<>=!]=|[<>]", lambda match: f" {_OPERATORS[match[0]]} ", f"{scenario} {detail}")
    return "_".join(re.findall(r"[^\W_]+", text.lower()))[:_LONGEST_NAME].rstrip("_")


def _files(
    project: Project, witness: Witness, sentences: Mapping[RuleEdit, str], redactor: Redactor
) -> Iterator[tuple[str, str]]:
    questions = list(dict.fromkeys(shown.question for shown in witness.shows.values() if shown.question))
    output = replay_output(project, witness.timeline, questions)
    first = next(iter(witness.shows))
    comments = [f"Pins `{first.declaration.title}` in {first.where.file}. Written by `isplay mutate`."]
    comments += (f"{edit}: {sentences[edit]}" for edit in witness.shows)
    lines = [_declaring(line, head, output) for head, line in enumerate(witness.timeline.observations, 1)]
    opening = "".join(f"# {' '.join(redactor.mask_text(comment).splitlines())}\n" for comment in comments)
    yield ".jsonl", opening + timeline_text(lines)
    if questions:
        checks = [_check(question, answer) for question, answer in zip(questions, output["queries"], strict=True)]
        yield ".queries.json", sidecar_text({"checks": checks})


def _declaring(observation: JsonObject, head: int, snapshot: JsonObject) -> JsonObject:
    names = sorted({violation["name"] for violation in snapshot["violations"] if violation["head"] == head})
    return {**observation, "rejected_by": names if names[1:] else names[0]} if names else observation


def _check(question: Question, answer: JsonObject | list[JsonObject]) -> JsonObject:
    name = " ".join([question.query, *map(str, question.params.values())])
    check: JsonObject = {"name": f"{name} for {question.caller}" if question.caller else name, "query": question.query}
    check |= {key: value for key, value in (("params", question.params), ("caller", question.caller)) if value}
    return check | (answer if isinstance(answer, dict) else {"rows": answer})
