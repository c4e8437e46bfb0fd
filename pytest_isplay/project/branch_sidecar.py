"""`<name>.branches.json`: what to change in a timeline, and what should come of it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Final, Literal, get_args

import msgspec
from msgspec import Meta, field

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, UsageError, nearest
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.limits import Limits
from pytest_isplay.project.config import Strict, Text
from pytest_isplay.project.documents import Document, read_json
from pytest_isplay.project.fixtures import File

Policy = Literal["pause-for-fixture", "recorded-only", "blocked", "live-readonly"]
Comparability = Literal["exact", "aligned", "diverged_but_comparable", "non_comparable"]
Count = Annotated[int, Meta(ge=0)]
Ordinal = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]

_ACTIONS: Final = ("patch", "drop", "insert", "substitute", "rules")
NAME_RULE: Final = "Use up to 64 letters, digits, `_`, `-` and `.`, starting with a letter or a digit."
_HINTS: Final = {
    "rules": 'It is an intervention with a list of files: "interventions": [{"rules": ["drafts/new.rules"]}].',
    "patch": 'In an intervention, write "patch": [{"op": "replace", "path": "/field", "value": ...}] (RFC 6902).',
    "drop": 'In an intervention, write "drop": true.',
    "insert": 'In an intervention, write "insert": [{"kind": ..., "payload": {...}}].',
    "substitute": 'In an intervention, write "substitute": true. Then give the output with `isplay fixtures add`.',
    "head": "In an intervention, give an observation's position, from 1.",
    "checkpoint": 'In a branch, write "from": HEAD.',
    "policy": f"A branch's `policy` is one of: {', '.join(get_args(Policy))}.",
    "comparability": f"Under `expect`, `comparability` is one of: {', '.join(get_args(Comparability))}.",
}


def is_safe_name(name: str) -> bool:
    """Whether it can be part of a file's name on any system, and of a replay id."""
    return re.fullmatch(r"[^\W_][\w.-]{0,63}", name) is not None


class Intervention(Strict, frozen=True):
    id: Text | None = None
    head: Ordinal | None = None
    kind: Text | None = None
    where: dict[str, Any] | None = None
    nth: Ordinal | None = None
    base_digest: Text | None = None
    patch: list[dict[str, Any]] | None = None
    drop: bool = False
    insert: list[dict[str, Any]] | None = None
    substitute: bool = False
    rules: list[Text] | None = None

    @property
    def actions(self) -> list[str]:
        return [action for action in _ACTIONS if getattr(self, action)]


class Expectation(Strict, frozen=True):
    comparability: Comparability | None = None
    first_divergence_step: Annotated[int, Meta(ge=-1)] | None = None
    tool_sequence_distance: Share | None = None
    fixture_dependency_count: Count | None = None
    tool_argument_changed: Literal[0, 1] | None = None


class Branch(Strict, frozen=True):
    name: Text
    checkpoint: Count = field(default=0, name="from")
    interventions: list[Intervention] = field(default_factory=list)
    policy: Policy = "pause-for-fixture"
    trials: Annotated[int, Meta(ge=1, le=100)] = 1
    max_steps: Ordinal | None = None
    max_drift: Share = 0.5
    expect: Expectation = Expectation()

    def label(self, index: int) -> str:
        """What reports call an intervention."""
        return self.interventions[index].id or f"intervention-{index + 1}"


class Branches(Strict, frozen=True):
    branches: list[Branch]
    schema: str | None = field(default=None, name="$schema")


class BranchSidecar(msgspec.Struct, frozen=True):
    file: File
    document: Document
    branches: list[Branch]

    def branch(self, name: str) -> Branch:
        by_name = {branch.name: branch for branch in self.branches}
        if name not in by_name:
            remedy = nearest(name, by_name)
            raise UsageError.of(f"no branch is named `{name}`", remedy, Location(self.file.name))
        return by_name[name]

    def where(self, branch: Branch, intervention: int | None = None) -> Location:
        words = [one_line(branch.name)]
        if intervention is not None:
            stated = next(raw for raw in self.document.value["branches"] if raw["name"] == branch.name)
            *earlier, own = stated["interventions"][: intervention + 1]
            keys = [*(key for other in earlier for key in other), *list(own)[:1]]
            words += map(one_line, ["interventions", *keys])
        return self.document.locate(*words)


def read_branch_sidecar(file: File, limits: Limits) -> BranchSidecar:
    document = read_json(file.path, file.name, limits)
    sidecar = BranchSidecar(file, document, document.convert(Branches, _HINTS).branches)
    if problems := list(_problems(sidecar)):
        raise InputError(*problems)
    return sidecar


def _problems(sidecar: BranchSidecar) -> Iterator[Diagnostic]:
    seen: set[str] = set()
    for branch in sidecar.branches:
        if branch.name.casefold() in seen:  # On many systems they would share an expected file.
            yield Diagnostic(f"two branches are named `{branch.name}`", sidecar.where(branch), remedy="Rename one.")
            continue
        seen.add(branch.name.casefold())
        if not is_safe_name(branch.name):
            cause = f"`{branch.name}` can't name a branch, since it becomes part of a file's name"
            yield Diagnostic(cause, sidecar.where(branch), remedy=NAME_RULE)
        labels: set[str] = set()
        for index, intervention in enumerate(branch.interventions):
            label = branch.label(index)
            if fault := ("shares its id with another", "Rename one.") if label in labels else _fault(intervention):
                yield Diagnostic(f"`{label}` {fault[0]}", sidecar.where(branch, index), remedy=fault[1])
            labels.add(label)


def _fault(intervention: Intervention) -> tuple[str, str] | None:
    actions = intervention.actions
    if len(actions) != 1:
        does = f"has both `{actions[0]}` and `{actions[1]}`" if actions else "does nothing"
        return does, f"Give it exactly one of: {', '.join(_ACTIONS)}."
    picks = [key for key in ("head", "kind", "where", "nth", "base_digest") if getattr(intervention, key) is not None]
    if intervention.rules:
        return (f"swaps the rules for the whole replay, so it takes no `{picks[0]}`", "Remove it.") if picks else None
    if (intervention.head is None) == (intervention.kind is None):
        return "must pick its observation in one way", "Give either `head` or `kind`."
    if intervention.head and {"where", "nth"}.intersection(picks):
        return "picks by `head`, so `where` and `nth` mean nothing", "Remove them, or pick by `kind`."
    return None


AS_RECORDED = Branch(name="")
"""The timeline as it is. Its replay id is the timeline's path alone."""
