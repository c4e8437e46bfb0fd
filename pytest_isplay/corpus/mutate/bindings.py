"""The values for which an edited comparison comes out otherwise, found by asking the rule's body as a query."""

from contextlib import suppress

from pytest_isplay.corpus.mutate.edits import Edit
from pytest_isplay.corpus.mutate.versions import Versions
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.rules.scope import variable_name
from pytest_isplay.runner.asking import Question, replay_output

_PROBE = "_edited_comparison"


def deciding_values(versions: Versions, edit: Edit, timeline: Timeline) -> str:
    """Such as `n is 18001 and cost is 18000`. Empty unless the edit is of one of a body's own comparisons."""
    declaration = edit.declaration
    body = declaration.node.children[-1]
    if edit.part.data != "comparison" or not any(condition is edit.part for condition in body.children):
        return ""
    names = sorted(edit.part.find_data("name"), key=lambda node: node.meta.start_pos)
    variables = list(dict.fromkeys(filter(None, map(variable_name, names))))
    trigger = declaration.node.children[2:3] if declaration.node.data == "change" else []
    others = [declaration.written(node) for node in (*trigger, *body.children) if node is not edit.part]
    columns = ", ".join(f"{variable}: json" for variable in variables)
    old, new = edit.old, edit.new or "0 == 0"
    for holds, fails in ((new, old), (old, new)):
        probe = f"query {_PROBE}() -> ({columns}) :- {', '.join([*others, holds, f'not {fails}'])}."
        # Where one version rejects the line that matters, only the other one's world still shows it.
        for text in (declaration.text, edit.text):
            with suppress(IsplayError):
                heads = range(len(timeline.observations), 0, -1)
                questions = [Question.of(_PROBE, {}, None, head) for head in heads]
                answers = replay_output(versions.rewriting(declaration, f"{text}\n{probe}"), timeline, questions)
                for rows in answers["queries"]:
                    if type(rows) is list and rows:
                        return " and ".join(f"{variable} is {show(rows[0][variable])}" for variable in variables)
    return ""
