"""Proofs and explanations as terminal lines and as flat JSON. Values are whole: mask these before printing them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_isplay.model.diagnostics import Location, and_more, counted
from pytest_isplay.model.values import JsonObject, thaw
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs.explain.conditions import premise_text, tests_text
from pytest_isplay.proofs.explain.explanations import Explanation
from pytest_isplay.proofs.explain.reasons import Reason, nested, reason_lines
from pytest_isplay.proofs.explain.wording import line_of, lines_text
from pytest_isplay.proofs.proof import Proof, heads_of, walk
from pytest_isplay.rules.tree import Var

_MOST_LINES = 100
_DEEPEST = 16
_MOST_MATCHES = 10


def explanation_lines(explanation: Explanation, timeline: Timeline) -> list[str]:
    lines = [explanation.heading]
    for proof in explanation.proofs:
        lines += ["", *proof_lines(proof, timeline, max(_MOST_LINES // len(explanation.proofs), 20))]
    if explanation.proofs and explanation.reasons:
        lines += ["", "nothing has retracted it"]
    lines += [f"  {line}" for line in reason_lines(explanation.reasons, _MOST_LINES)]
    for more in and_more(explanation.rows - len(explanation.proofs), "rows"):
        lines += ["", f"{more}. Put a value in place of a `_` to see one of them."]
    if not explanation.complete:
        lines.append("  ... not every cause was followed. Ask about a fact named above to go on from there.")
    return lines


def proof_lines(proof: Proof, timeline: Timeline, most: int = _MOST_LINES) -> list[str]:
    """A tree of about `most` lines at most, and then the timeline lines that the whole proof rests on."""
    tree = _Tree(timeline, most)
    tree.add(proof, 0)
    if left_out := sum(step.kind != "observation" and id(step) not in tree.shown for step in walk(proof)):
        tree.lines.append(f"... {counted(left_out, 'step')} left out. `isplay explain --json` gives all of them.")
    return [*tree.lines, f"rests on {lines_text(timeline, heads_of(proof)) or 'no observation'}"]


@dataclass
class _Tree:
    timeline: Timeline
    most: int
    lines: list[str] = field(default_factory=list)
    shown: set[int] = field(default_factory=set)

    def add(self, step: Proof, depth: int) -> None:
        indent, text = "  " * depth, premise_text(step, self.timeline)
        if step.premises and id(step) in self.shown:
            self.lines.append(f"{indent}{text}  (as above)")
            return
        self.shown.add(id(step))
        if step.rule:
            verb = "asserted by" if step.kind == "asserted" else "by"
            tests = tests_text(step.rule.body, step.binding or {})
            text += f"  {verb} {line_of(step.rule.span.where)}" + (f", where {tests}" if tests else "")
        self.lines.append(indent + text)
        for number, premise in enumerate(step.premises):
            crowded = step.kind == "aggregate" and number == _MOST_MATCHES
            if crowded or depth == _DEEPEST or len(self.lines) >= self.most:
                self.lines.append(f"{indent}  ...")
                break
            self.add(premise, depth + 1)


def proofs_json(
    proofs: Sequence[Proof], timeline: Timeline, more: Callable[[Proof], JsonObject] = lambda _: {}
) -> JsonObject:
    """Give proofs as JSON.

    `roots` holds the id of each proof's last step, and `nodes` each step once, by id, however many share it.
    """
    ids: dict[int, str] = {}
    steps: dict[object, tuple[str, Proof]] = {}
    for step in walk(*proofs):
        identity = (step.moment, step.name, step.atom) if step.kind == "observation" else id(step)
        ids[id(step)] = steps.setdefault(identity, (f"n{len(steps) + 1}", step))[0]
    nodes = {
        name: {**_node(step, timeline), **more(step), "premises": [ids[id(premise)] for premise in step.premises]}
        for name, step in steps.values()
    }
    return {"roots": [ids[id(proof)] for proof in proofs], "nodes": nodes}


def _node(step: Proof, timeline: Timeline) -> JsonObject:
    origin = step.rule or step.condition
    written = ((Var(name).written, value) for name, value in (step.binding or {}).items())
    return {
        "kind": step.kind,
        "text": premise_text(step, timeline),
        "fact": step.fact,
        "head": step.head,
        "line": step.line or None,
        "rule": _place(origin.span.where if origin else None),
        "values": {name: thaw(value) for name, value in sorted(written, key=lambda p: p[0]) if name not in ("", "_")},
    }


def explanation_json(explanation: Explanation, timeline: Timeline) -> JsonObject:
    return {
        "fact": str(explanation.pattern),
        "timeline": timeline.name,
        "head": explanation.head,
        "verdict": explanation.verdict,
        "rows": explanation.rows,
        "proofs": proofs_json(explanation.proofs, timeline),
        "reasons": list(_reasons_json(explanation.reasons, timeline)),
        "complete": explanation.complete and explanation.rows == len(explanation.proofs),
    }


def _reasons_json(reasons: Sequence[Reason], timeline: Timeline) -> Iterator[JsonObject]:
    ids: dict[int, str] = {}
    for reason, above in nested(reasons):
        ids[id(reason)] = f"r{len(ids) + 1}"
        yield {
            "id": ids[id(reason)],
            "explains": ids[id(above[-1])] if above else None,
            "kind": reason.kind,
            "text": reason.text,
            "rule": _place(reason.rule),
            "lines": [timeline.line_numbers[head - 1] if head else 0 for head in reason.heads],
        }


def _place(where: Location | None) -> str | None:
    return str(line_of(where)) if where else None
