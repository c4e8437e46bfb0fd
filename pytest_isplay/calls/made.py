"""A run's calls as tests and summaries read them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_isplay.calls.events import Trace
from pytest_isplay.calls.http.responses import is_response, parts_of
from pytest_isplay.calls.replies import MODEL, Usage, usage_in
from pytest_isplay.calls.tools import Tools
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.values import Json, follow, thaw


@dataclass
class MadeCall:
    """An entry of `run.calls`."""

    tool: str
    args: Json
    status: str = "unknown"
    """`ok`, `error`, or `unknown` while it has no result."""
    output: Json = None

    def settle(self, result: Json) -> None:
        """Take the call's status and output from the payload of its `tool.result`."""
        if type(result) is dict and result:
            self.status, self.output = result.get("status", "ok"), thaw(result.get("output"))


def calls_in(trace: Trace) -> list[MadeCall]:
    calls = []
    for exchange in trace.calls():
        calls.append(call := MadeCall(exchange.call.tool, thaw(exchange.call.args)))
        for head in exchange.results[-1:]:
            call.settle(trace.payload(head))
    return calls


def usage_of(calls: Iterable[MadeCall]) -> Usage:
    asked = [call for call in calls if call.tool == MODEL]
    repeated = repeated_replies(asked)
    each = [usage_in(call.output) for at, call in enumerate(asked) if at not in repeated]
    return Usage(sum(usage.input_tokens for usage in each), sum(usage.output_tokens for usage in each))


def repeated_replies(asked: Sequence[MadeCall]) -> set[int]:
    """Find, by index, the model's calls that retrieve a reply which is known already, or will be known better.

    A reply that is made in the background is polled, and has its usage once it is finished.
    """
    retrieved = [name if type(name := follow(call.args, ("retrieve",))) is str else None for call in asked]
    finished, repeated = set[str | None](), set()
    for at, (call, name) in enumerate(zip(asked, retrieved, strict=True) if any(retrieved) else ()):
        is_finished, response = usage_in(call.output) != Usage(), follow(call.output, ("response",))
        if name and (name in finished or (not is_finished and name in retrieved[at + 1 :])):
            repeated.add(at)
        if is_finished and is_response(response):
            from pytest_isplay.calls.messages.responses import reply_id

            finished.add(name or reply_id(parts_of(response)))
    return repeated


@dataclass(frozen=True)
class CallChanges:
    """The calls that were removed and added between two runs.

    It leaves out the model's calls and the order, which is chance for parallel ones.
    """

    removed: list[MadeCall]
    added: list[MadeCall]

    @classmethod
    def between(cls, old: list[MadeCall], new: list[MadeCall], tools: Tools) -> "CallChanges":
        return cls(_only_in(old, new, tools), _only_in(new, old, tools))

    def __bool__(self) -> bool:
        return bool(self.removed or self.added)

    def mutating(self, tools: Tools) -> "CallChanges":
        sides = (self.removed, self.added)
        return CallChanges(*([c for c in side if tools.effect_class(c.tool) not in HARMLESS_CLASSES] for side in sides))


def _only_in(calls: list[MadeCall], others: list[MadeCall], tools: Tools) -> list[MadeCall]:
    def acts(side: list[MadeCall]) -> list[MadeCall]:
        return [call for call in side if tools.effect_class(call.tool) != "model"]

    unpaired, only = Counter(tools.call(call.tool, call.args).key for call in acts(others)), []
    for call in acts(calls):
        unpaired[key := tools.call(call.tool, call.args).key] -= 1
        if unpaired[key] < 0:
            only.append(call)
    return only
