"""Where a call's result comes from: the base timeline, then a tool fixture, then the policy. It runs no tool."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_isplay.calls.events import HINTS, RESULT, Exchange, Line, Trace, with_payload
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.calls.opaque import types_only
from pytest_isplay.calls.pool import Pool
from pytest_isplay.calls.requirements import NearMiss, Requirement, nearest_recorded
from pytest_isplay.calls.tool_fixtures import Miss, best, misses, recorded_results
from pytest_isplay.calls.tools import Call, Tools
from pytest_isplay.model.canonical import canonical, show
from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.model.values import MISSING, Json, JsonObject, same
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.world.base import payload_of

_MOST_NEAR_FIXTURES = 5


class Unanswered(Exception):  # noqa: N818 - an outcome, not an error
    """The replay stops here. The requirement's status tells a pause from a failure."""

    def __init__(self, requirement: Requirement) -> None:
        super().__init__(requirement)
        self.requirement = requirement


class Fork(Exception):  # noqa: N818 - an outcome, not an error
    """Named variants tie. Replay once for each, with `replay.fork(name)` as the id."""

    def __init__(self, variants: list[str]) -> None:
        super().__init__(variants)
        self.variants = variants


def choose_variant(fork: Fork) -> Diagnostic:
    remedy = f'Choose one: branch="NAME#{fork.variants[0]}".'
    return Diagnostic(f"several variants answer this call: {', '.join(fork.variants)}", remedy=remedy)


class Resolver:
    """Serves one replay. Whatever gives a result raises Unanswered, Fork, or an InputError for a tie."""

    def __init__(
        self,
        base: Trace,
        script: BranchScript,
        fixtures: Sequence[ToolFixtureFile],
        project: str,
        replay: ReplayId,
        tools: Tools | None = None,
    ) -> None:
        self.pool = Pool(base)
        self._tools, self._script, self._kind_field = tools or base.tools, script, script.kind_field
        self._fixtures, self._project, self._replay = fixtures, project, replay
        self._policy = script.branch.policy
        self._passed_over: set[str | None] = set()

    def call(self, tool: str, args: Json) -> Call:
        """Identify a call. Where only an argument's type was stored, that is all that can be compared."""
        if (bare := types_only(args)) != args:
            call = self._tools.call(tool, bare)
            if self.pool.peek(call) or self._fitting(call):
                return call
        return self._tools.call(tool, args)

    def recorded(self, head: int, exchange: Exchange, call: Call) -> Line | None:
        """What the base has at a head of an exchange, as it comes to the call that claimed that. None if dropped."""
        line = self._script.line(head)
        if line is None:
            return None
        payload = payload_of(line.observation, self._kind_field)
        if head in self._script.substituted:
            fixture = self._fixture(call, substituted=True)
            result = _result({key: payload[key] for key in ("tool", "args", "call_id") if key in payload}, fixture)
            line, payload = replace(line, fixture=fixture), result
        elif same([call.args, call.call_id], [exchange.call.args, exchange.call.call_id]):
            return line
        if type(payload) is dict:
            # It must settle this call, whose id, masked arguments and ignored ones may be its own.
            payload = payload | ({} if same(call.args, exchange.call.args) else {"args": call.args})
            payload = payload | ({} if call.call_id in (None, exchange.call.call_id) else {"call_id": call.call_id})
        return replace(line, observation=with_payload(line.observation, payload, self._kind_field))

    def result_of(self, exchange: Exchange) -> JsonObject:
        """Give the payload of an exchange's last result. It is empty if there is none."""
        line = self.recorded(exchange.results[-1], exchange, exchange.call) if exchange.results else None
        result = payload_of(line.observation, self._kind_field) if line else {}
        return result if type(result) is dict else {}

    def is_edited(self, exchange: Exchange) -> bool:
        """Whether the branch changes an exchange's result."""
        return any(head in self._script.changed or head in self._script.substituted for head in exchange.results)

    def stand_in(self, call: Call) -> Line:
        """The result of a call that the base can't answer."""
        fixture = self._fixture(call, substituted=False)
        repeated = {"tool": call.tool, "args": call.args} | ({} if call.call_id is None else {"call_id": call.call_id})
        return Line({self._kind_field: RESULT, "payload": _result(repeated, fixture)}, fixture=fixture)

    def _fitting(self, call: Call) -> list[ToolFixtureFile]:
        own = (fixture for fixture in self._fixtures if fixture.content.tool_name == call.tool)
        return best(fixture for fixture in own if not any(self._misses(fixture, call)))

    def _fixture(self, call: Call, substituted: bool) -> ToolFixtureFile:
        tied = self._fitting(call)
        if not tied or self._policy == "blocked":
            raise Unanswered(self._requirement(call, substituted))
        if _agree(tied):
            return tied[0]
        names = sorted({fixture.content.variant or "" for fixture in tied})
        if "" in names or not all(_agree([f for f in tied if f.content.variant == name]) for name in names):
            raise InputError(_tie(call, tied))
        chosen = next((name for name in self._replay.variants if name in names), None)
        if chosen is None:
            raise Fork(names)
        self._passed_over.update(set(names) - {chosen})
        return next(fixture for fixture in tied if fixture.content.variant == chosen)

    def _misses(self, fixture: ToolFixtureFile, call: Call) -> Iterator[Miss]:
        content = fixture.content
        yield from misses(content, call, self._tools, self._project, self._replay)
        if content.variant in self._passed_over:
            yield Miss("variant", f"it belongs to `{content.variant}`, which is another replay")
        if self._policy == "recorded-only" and content.provenance != "recorded":
            yield Miss("provenance", f"it is `{content.provenance}`, and the policy is `recorded-only`")

    def _requirement(self, call: Call, substituted: bool) -> Requirement:
        need = f"the result of `{call.tool}` is substituted" if substituted else f"this call of `{call.tool}` diverges"
        options: tuple[str, ...] = ("--scope", "branch") if self._script.branch.trials > 1 else ()
        if self._policy == "blocked":
            reason, status, options = f"{need}, which the policy `blocked` forbids", "blocked", ()
        elif self._policy == "recorded-only":
            reason, status = f"{need}, and no `recorded` tool fixture matches", "blocked"
            options += ("--from", "other.jsonl")
        else:
            reason, status = f"{need}, and no tool fixture matches", "open"
            options += ("--file", "output.json")
        recorded = None if substituted else nearest_recorded(call, self.pool, self._script.base)
        nearest = (*self._nearest_fixtures(call), *filter(None, [recorded]))
        effect_class, sample = self._tools.effect_class(call.tool), self._sample(call.tool, recorded)
        return Requirement(self._replay, call, effect_class, reason, status, nearest, sample, options)

    def _nearest_fixtures(self, call: Call) -> list[NearMiss]:
        # Each branch has its own replies of the model, and those of the others are no help.
        far = {"branch" if self._tools.effect_class(call.tool) == "model" else "name", "arguments"}
        found = [
            NearMiss("tool fixture", fixture.document.locate(), missed)
            for fixture in self._fixtures
            if (missed := tuple(self._misses(fixture, call)))
            and not any(apart <= {miss.on for miss in missed} for apart in (far, {"name", "arguments"}))
        ]
        return sorted(found, key=lambda near: len(near.misses))[:_MOST_NEAR_FIXTURES]

    def _sample(self, tool: str, nearest: NearMiss | None) -> Json:
        """Find an output that the tool has given, if possible to the nearest recorded call."""
        found = recorded_results(self.pool.base, tool)
        ranked = sorted(found, key=lambda pair: pair[0] is not (nearest and nearest.call))
        results = (result for _, result in ranked)
        outputs = (r["output"] for r in results if "output" in r and r.get("status", "ok") == "ok")
        stand_ins = (fixture.content.output for fixture in self._fixtures if fixture.content.tool_name == tool)
        return next(outputs, next(stand_ins, MISSING))


def _result(repeated: JsonObject, fixture: ToolFixtureFile) -> JsonObject:
    content = fixture.content
    hints = {hint: content.metadata[hint] for hint in HINTS if hint in content.metadata}
    return {**repeated, "status": content.status, "output": content.output, **hints}


def _agree(fixtures: list[ToolFixtureFile]) -> bool:
    return len(fixtures) == 1 or len({canonical([f.content.status, f.content.output]) for f in fixtures}) == 1


def _tie(call: Call, tied: list[ToolFixtureFile]) -> Diagnostic:
    cause = f"tool fixtures with different outputs tie for `{call.tool}` with {show(call.args)}"
    details = tuple(f"{f.file.name}: {f.content.status}, {show(f.content.output)}" for f in tied)
    remedy = 'Delete all but one, or give each its own "variant" to run the branch once for each.'
    return Diagnostic(cause, tied[0].document.locate('"output"'), details=details, remedy=remedy)
