"""A base timeline as an agent sees it: what it is given, and what it did."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import pairwise

from pytest_isplay.calls.events import Exchange, Line, Trace
from pytest_isplay.calls.interventions import Applied, BranchScript
from pytest_isplay.calls.pool import fits_masks, has_mask
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.calls.run import CRASH, MESSAGE, REPLY, is_output
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json, follow
from pytest_isplay.world.base import kind_of

_FLEETING = re.compile(r"0x[0-9a-fA-F]{6,}|\d\d:\d\d:\d\d(\.\d+)?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""An object's address, a time of day or a UUID."""


class Parts:
    """The parts of a recording: the agent's inputs, its actions and the results of its calls.

    `base` is traced without a world, so every call in it is a `tool.call`.
    """

    def __init__(self, base: Trace, script: BranchScript) -> None:
        self.base, self.script = base, script
        self.outputs = [head for head, seen in enumerate(base.observations, 1) if is_output(seen, base.kind_field)]
        self.actions = {*self.outputs, *(exchange.head for exchange in base.calls())}
        """The heads that the agent makes afresh."""
        self.results = {head: exchange for exchange in base.exchanges for head in exchange.results}
        self._previous_result = {later: earlier for earlier, later in pairwise(sorted(self.results))}
        self._last_result = max(self.results, default=0)
        for applied in script.applied:
            if applied.head in self.actions and applied.action != "insert":
                cause = f"`{applied.label}` changes head {applied.head}, which the agent makes afresh in a branch"
                remedy = "Change an input or a `tool.result`, and see what the agent does."
                raise InputError.of(cause, remedy, script.base.where(applied.head))
            if applied.head in self.results and _edits_only_the_summary(base.payload(applied.head), applied):
                cause = f"`{applied.label}` changes the summary of a model's reply, which the agent never reads"
                remedy = "Patch what the provider sent, under /output/response."
                raise InputError.of(cause, remedy, script.base.where(applied.head))

    def is_input(self, head: int | None) -> bool:
        """Whether the line at a head is an input. An inserted line has no head, and is one."""
        return head not in self.actions and head not in self.results

    def is_orphan(self, head: int) -> bool:
        """Whether the line at a head is a result that had no `tool.call`, as an effect's has none."""
        return head in self.results and not self.results[head].made_by

    def inputs(self) -> list[Line]:
        return [line for line in self.script.lines() if self.is_input(line.base_head)]

    def inputs_by_kind(self) -> defaultdict[str, deque[int]]:
        """Return the heads of the recorded inputs and orphans, by kind."""
        queues: defaultdict[str, deque[int]] = defaultdict(deque)
        for head, seen in enumerate(self.base.observations, 1):
            if self.is_input(head) or self.is_orphan(head):
                queues[kind_of(seen, self.base.kind_field)].append(head)
        return queues

    def later_turns(self) -> list[int]:
        """Return the heads of the user's messages after the first, if each message has one answer."""
        messages = [head for head, event in enumerate(self.base.events, 1) if event.name == MESSAGE]
        answers = [head for head in self.outputs if self.base.events[head - 1].name == REPLY]
        return messages[1:] if len(messages) == len(answers) else []

    def overtaken_by(self, exchange: Exchange) -> Exchange | None:
        """The last call to finish while this one was running."""
        earlier = self._previous_result.get(exchange.results[0], 0) if exchange.results else self._last_result
        return self.results[earlier] if earlier > exchange.head else None


def _edits_only_the_summary(result: Json, applied: Applied) -> bool:
    paths = [str(operation.get("path")) for operation in applied.intervention.patch or ()]
    is_captured = (
        follow(result, ("tool",)) == MODEL and type(follow(result, ("output", "response", "status_code"))) is int
    )
    return (
        is_captured and bool(paths) and all(path.startswith(("/output/text", "/output/tool_calls")) for path in paths)
    )


def lasting(error: Json) -> Json:
    """Give an exception's type and message, without what differs in every run."""
    return [follow(error, ("type",)), _FLEETING.sub("", str(follow(error, ("message",))))]


class Outputs:
    def __init__(self, recorded: Iterable[tuple[int, str, Json]]) -> None:
        """Index what was recorded, given as each one's head, kind and payload, in order."""
        self._exact: dict[tuple[str, str], deque[int]] = {}
        self._loose: dict[str, dict[int, Json]] = {}
        """By kind, those that fit more than one payload, and so must be tried in turn."""
        for head, kind, payload in recorded:
            if kind == CRASH or has_mask(payload):
                self._loose.setdefault(kind, {})[head] = payload
            else:
                self._exact.setdefault((kind, canonical(payload)), deque()).append(head)

    def peek(self, kind: str, payload: Json) -> int | None:
        """The head of the first that fits and hasn't been claimed."""
        exact = self._exact.get((kind, canonical(payload)))
        comparable = lasting if kind == CRASH else lambda payload: payload
        for head, recorded in self._loose.get(kind, {}).items():
            if exact and exact[0] < head:
                break
            if fits_masks(comparable(recorded), comparable(payload)):
                return head
        return exact[0] if exact else None

    def claim(self, kind: str, payload: Json) -> int | None:
        head = self.peek(kind, payload)
        if head and head in self._loose.get(kind, ()):
            del self._loose[kind][head]
        elif head:
            self._exact[kind, canonical(payload)].popleft()
        return head
