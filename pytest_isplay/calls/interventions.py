"""A branch's interventions, applied to the lines of its base timeline."""

from collections.abc import Iterator

import msgspec

from pytest_isplay.calls.events import RESULT, Line, with_payload
from pytest_isplay.model.canonical import digest, show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, counted, nearest
from pytest_isplay.model.values import Json, JsonObject, follow, same, thaw
from pytest_isplay.project.branch_sidecar import Branch, BranchSidecar, Intervention
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import kind_of, not_an_observation, payload_of

_MOST_HEADS_SHOWN = 10
_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")


class Applied(msgspec.Struct, frozen=True):
    label: str
    action: str
    head: int | None
    """None for a swap of the rules."""
    intervention: Intervention


class BranchScript:
    """The base with the interventions in it. Which of its results arrive is for a Resolver to say.

    Raises an InputError, placed in the sidecar, for an intervention that can't be applied.
    """

    def __init__(self, base: Timeline, kind_field: str, branch: Branch, sidecar: BranchSidecar | None = None) -> None:
        self.base, self.kind_field, self.branch = base, kind_field, branch
        self.applied: list[Applied] = []
        self.inserted: dict[int, list[Line]] = {}
        """By the base head before which they come."""
        self.changed: dict[int, Line | None] = {}
        self.substituted: set[int] = set()
        if branch.checkpoint > len(base.observations):
            cause = f"`from` is {branch.checkpoint}, but the timeline ends at head {len(base.observations)}"
            raise InputError.of(cause, "Lower it.", sidecar.where(branch) if sidecar else None)
        for index, intervention in enumerate(branch.interventions):
            try:
                self._apply(branch.label(index), intervention)
            except IsplayError as error:
                raise (error.at(sidecar.where(branch, index)) if sidecar else error) from None

    def line(self, head: int) -> Line | None:
        """The base's observation at a head, as the branch has it. None if it is dropped."""
        return self.changed[head] if head in self.changed else Line(self.base.observations[head - 1], head)

    def lines(self) -> Iterator[Line]:
        for head in range(1, len(self.base.observations) + 1):
            yield from self.inserted.get(head, ())
            if line := self.line(head):
                yield line

    def _apply(self, label: str, intervention: Intervention) -> None:
        action = intervention.actions[0]
        head = None if action == "rules" else self._pick(label, intervention)
        self.applied.append(Applied(label, action, head, intervention))
        if head is None:
            return
        if intervention.insert:
            self.inserted.setdefault(head, []).extend(self._insertion(label, new) for new in intervention.insert)
            return
        line = self.line(head)
        if line is None or (head in self.changed and (action != "patch" or head in self.substituted)):
            raise _fault(f"`{label}` picks head {head}, which an earlier intervention changes", "Keep one of them.")
        observation = line.observation
        if intervention.patch:
            payload = _patched(label, payload_of(observation, self.kind_field), intervention.patch)
            observation = with_payload(observation, payload, self.kind_field)
        elif intervention.substitute:
            payload = payload_of(observation, self.kind_field)
            if kind_of(observation, self.kind_field) != RESULT or type(follow(payload, ("tool",))) is not str:
                cause = f"`{label}` substitutes head {head}, which is a `{kind_of(observation, self.kind_field)}`"
                raise _fault(cause, "Pick a `tool.result` that names its tool.")
            self.substituted.add(head)
        self.changed[head] = None if intervention.drop else Line(observation, head, (*line.interventions, label))

    def _insertion(self, label: str, observation: JsonObject) -> Line:
        if type(kind_of(observation, self.kind_field)) is not str:
            raise not_an_observation(observation, self.kind_field)
        return Line({key: value for key, value in observation.items() if key != "rejected_by"}, None, (label,))

    def _pick(self, label: str, intervention: Intervention) -> int:
        head, last = intervention.head or self._search(label, intervention), len(self.base.observations)
        if head > last:
            raise _fault(f"`{label}` picks head {head}, but the timeline ends at head {last}", "Heads count from 1.")
        if head <= self.branch.checkpoint:
            cause = f"`{label}` picks head {head}, but up to head {self.branch.checkpoint} the base replays as recorded"
            raise _fault(cause, f"Set `from` to {head - 1} or less.")
        if intervention.base_digest not in (None, actual := digest(self.base.observations[head - 1])):
            details = (f"pinned: {intervention.base_digest}", f"actual: {actual}", self.base.text_at(head))
            remedy = "If it is still the right observation, update `base_digest`."
            raise _fault(f"`{label}` picks head {head}, which isn't the observation that it pins", remedy, details)
        return head

    def _search(self, label: str, intervention: Intervention) -> int:
        kind, where, nth = intervention.kind or "", intervention.where or {}, intervention.nth
        of_kind = {
            head: seen for head, seen in enumerate(self.base.observations, 1) if kind_of(seen, self.kind_field) == kind
        }
        if not of_kind:
            kinds = {kind_of(seen, self.kind_field) for seen in self.base.observations}
            raise _fault(f"`{label}` matches nothing: the timeline has no `{kind}`", nearest(kind, kinds))
        heads = [head for head, seen in of_kind.items() if self._has(seen, where)]
        if not heads:
            details = tuple(self.base.text_at(head) for head in list(of_kind)[:3])
            remedy = 'The keys of `where` start inside the payload, as "args.id" does. "$source" reads the envelope.'
            raise _fault(f"`{label}` matches nothing: no `{kind}` has {show(where)}", remedy, details)
        if len(heads) < nth if nth else len(heads) > 1:
            listed = ", ".join(map(str, heads[:_MOST_HEADS_SHOWN])) + (
                ", ..." if len(heads) > _MOST_HEADS_SHOWN else ""
            )
            remedy = f"`nth` can be {len(heads)} at most." if nth else "Pick one with `where` or `nth`."
            raise _fault(f"`{label}` matches {counted(len(heads), 'observation')} (heads: {listed})", remedy)
        return heads[(nth or 1) - 1]

    def _has(self, observation: JsonObject, where: JsonObject) -> bool:
        payload = payload_of(observation, self.kind_field)
        return all(
            _holds(observation, key[1:], wanted) if key.startswith("$") else _holds(payload, key, wanted)
            for key, wanted in where.items()
        )


def _holds(value: Json, key: str, wanted: Json) -> bool:
    """A key may be a dotted path, and a wanted object need name only some fields."""
    found = value[key] if type(value) is dict and key in value else follow(value, tuple(key.split(".")))
    if type(wanted) is dict and type(found) is dict:
        return all(_holds(found, *member) for member in wanted.items())
    return same(found, wanted)


def _patched(label: str, payload: Json, operations: list[JsonObject]) -> Json:
    import jsonpatch
    import jsonpointer

    result = thaw(payload)
    for operation in operations:
        if operation.get("op") not in _OPERATIONS:
            raise _fault(f"the patch of `{label}` has an unknown `op`", nearest(str(operation.get("op")), _OPERATIONS))
        try:
            if operation["op"] == "test" and "value" in operation:  # To jsonpatch, `true` is `1`.
                if not same(jsonpointer.resolve_pointer(result, operation["path"]), operation["value"]):
                    raise jsonpatch.JsonPatchTestFailed
            else:
                result = jsonpatch.apply_patch(result, [thaw(operation)])
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, AttributeError, LookupError):
            # The library's own words quote values in a way that masking wouldn't recognise.
            details = (f"operation: {show(operation)}", f"payload:   {show(result)}")
            remedy = 'Write {"op": "replace", "path": "/field", "value": ...} (RFC 6902). Paths start at the payload.'
            raise _fault(f"the patch of `{label}` doesn't apply", remedy, details) from None
    return result


def _fault(cause: str, remedy: str, details: tuple[str, ...] = ()) -> InputError:
    return InputError(Diagnostic(cause, details=details, remedy=remedy))
