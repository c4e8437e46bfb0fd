"""What a replay needs before it can go on, and what came closest to providing it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec

from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.pool import Pool, masked_like
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.calls.tool_fixtures import Miss, argument_difference
from pytest_isplay.calls.tools import Call
from pytest_isplay.compare.arguments import edit_digest
from pytest_isplay.model.canonical import canonical, digest, show
from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.project.timeline import Timeline


class NearMiss(msgspec.Struct, frozen=True):
    candidate: str
    """`recorded call` or `tool fixture`."""
    where: Location
    misses: tuple[Miss, ...]
    edit: str = ""
    """Equal for misses that one change to the agent explains."""
    call: Call | None = None
    """The recorded one."""


@dataclass(frozen=True)
class Requirement:
    replay: ReplayId
    call: Call
    effect_class: str
    reason: str
    status: str
    """`open` while a tool fixture would let the replay go on, and `blocked` where the policy fails it instead."""
    nearest: tuple[NearMiss, ...] = ()
    sample: Json = MISSING
    """An output that this tool gave elsewhere."""
    options: tuple[str, ...] = ("--file", "output.json")

    @property
    def command(self) -> tuple[str | Location, ...]:
        add = ("isplay", "fixtures", "add", Location(str(self.replay)))
        return (*add, "--tool", self.call.tool, *self.options) if self.options else ()

    @property
    def recorded(self) -> Location | None:
        """The location of the nearest recorded call."""
        return next((near.where for near in self.nearest if near.candidate == "recorded call"), None)

    def with_args_hash(self) -> "Requirement":
        """Have the command name the call by its hash, where the tool's name might lead to another."""
        if not self.options or "--args-hash" in self.options:
            return self
        return replace(self, options=(*self.options, "--args-hash", self.call.args_hash))

    def as_json(self) -> JsonObject:
        return {
            "toolName": self.call.tool,
            "replayId": str(self.replay),
            "branchId": self.replay.branch,
            "argsHash": self.call.args_hash,
            "argsArtifactId": digest(self.call.args),
            "args": self.call.args,
            "reason": self.reason,
            "status": self.status,
            "metadata": {"sideEffectClass": self.effect_class},
            "nearest": [
                {"candidate": near.candidate, "where": str(near.where), "missed": {m.on: m.detail for m in near.misses}}
                for near in self.nearest
            ],
            **({} if self.sample is MISSING else {"sampleOutput": self.sample}),
        }

    def problem(self, where: Location | None = None) -> Diagnostic:
        state = "is paused" if self.status == "open" else "failed"
        cause = f"`{self.replay}` {state}: {self.reason}"
        if not self.command:
            return Diagnostic(cause, where, "", tuple(self._details()), "Choose another `policy`.", (), self.recorded)
        remedy = (
            "Copy the result from a timeline that recorded it:"
            if "--from" in self.options
            else "Save the output that the tool would give as output.json, and add it as a tool fixture:"
        )
        if self.call.tool == MODEL and self.replay.branch:
            remedy = f"If `isplay whatif --save {self.replay.branch}` made this branch, run that again. Or: {remedy}"
        return Diagnostic(cause, where, "", tuple(self._details()), remedy, self.command, self.recorded)

    def _details(self) -> Iterator[str]:
        yield f"tool:     {self.call.tool} ({self.effect_class})"
        yield f"args:     {show(self.call.args)}"
        yield f"argsHash: {self.call.args_hash}"
        for near in self.nearest:
            yield f"nearest {near.candidate}: {near.where}"
            yield from (f"  missed on {miss.on}: {miss.detail}".replace("\n", "\n  ") for miss in near.misses)
        if self.sample is not MISSING:
            yield f"sample output: {show(self.sample)}"


def nearest_recorded(call: Call, pool: Pool, timeline: Timeline) -> NearMiss | None:
    exchanges, tools = pool.base.exchanges, pool.base.tools
    if not exchanges:
        return None
    from rapidfuzz import fuzz, process

    candidates = (
        [other for other in exchanges if other.call.key == call.key][-1:]
        or [other for other in exchanges if other.call.tool == call.tool and other not in pool.spent]
        or [other for other in exchanges if other.call.tool == call.tool]
        or [other for other in exchanges if other.call.args_hash == call.args_hash]
        or exchanges
    )
    # Cut only for ranking, which takes quadratic time. None of this text is shown.
    texts = [canonical([other.call.tool, other.call.args])[:2000] for other in candidates]
    found = process.extractOne(canonical([call.tool, call.args])[:2000], texts, scorer=fuzz.ratio)
    if found is None:
        return None
    nearest, misses = candidates[found[2]], []
    if nearest.call.tool != call.tool:
        misses.append(Miss("name", f"it is of `{nearest.call.tool}`, not `{call.tool}`"))
    comparable = replace(call, args=masked_like(nearest.call.args, call.args))
    if difference := argument_difference(nearest.call.args, comparable, tools):
        misses.append(Miss("arguments", difference))
    if not misses:
        misses.append(Miss("used up", "each recorded result serves once, and this one has"))
    sides = ({own.tool: tools.identifying(call.tool, own.args)} for own in (nearest.call, comparable))
    edit = edit_digest(*sides) if difference else ""
    return NearMiss("recorded call", timeline.where(nearest.head), tuple(misses), edit, nearest.call)
