"""All that is known about a replay, as plain JSON with no absolute path or time in it."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from itertools import islice

from pytest_isplay.branches.analysis import analyse
from pytest_isplay.branches.diffs import BranchChange, Diffs
from pytest_isplay.branches.runs import BranchRun
from pytest_isplay.calls.events import Exchange, Trace
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.result import Replay
from pytest_isplay.compare.values import Mismatch, mismatches
from pytest_isplay.model.canonical import digest, fact_id
from pytest_isplay.model.pointers import segments
from pytest_isplay.model.values import MISSING, Json, JsonObject
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.world.base import kind_of

_EVENTS_BEFORE_DIVERGENCE = 20
_LONGEST_PROVED = 20_000


class Record:
    """The JSON record of one replay.

    Each part is worked out when it is asked for. `limit` bounds every list, and each says what it left out.

    Values are masked here, while the keys and paths that mark a secret are still around them.
    """

    def __init__(self, run: BranchRun, replay: Replay, redactor: Redactor, limit: int | None = None) -> None:
        self._run, self._replay, self._mask, self._limit = run, replay, redactor.mask, limit
        self._mask_at = redactor.mask_at

    def whole(self) -> JsonObject:
        return {**self.summary(), **self.events(), **self.diffs(), **self.analysis()}

    def identity(self) -> JsonObject:
        unused = [fixture.file.name for fixture in self._run.unused]
        return {"id": str(self._replay.id), "status": self._replay.status, "unused_tool_fixtures": unused}

    def summary(self) -> JsonObject:
        replay, branch = self._replay, self._replay.branch
        step = replay.metrics.first_divergence_step if replay.trace.events or replay.status == "ok" else -1
        sides = {"base": replay.base, "branch": replay.trace}
        divergence = {name: self._event(side, step) for name, side in sides.items()} if step >= 0 else None
        return {
            **self.identity(),
            "branch": branch.name,
            "trial": replay.id.trial,
            "variants": list(replay.id.variants),
            "policy": branch.policy,
            "checkpoint": branch.checkpoint,
            "interventions": list(self._interventions()),
            "first_divergence": divergence and {"step": step, **divergence},
            **self.metrics(),
            "tool_fixtures": [fixture.citation() for fixture in replay.fixtures],
            "requirements": list(map(self._requirement, replay.requirements)),
        }

    def _requirement(self, requirement: Requirement) -> JsonObject:
        sample = (
            self._mask_at(("payload", "output"), requirement.sample) if requirement.sample is not MISSING else MISSING
        )
        return dict(self._mask(replace(requirement, sample=sample).as_json()))

    def _operation(self, operation: JsonObject) -> JsonObject:
        path = ("payload", *segments(str(operation.get("path"))))
        value = {"value": self._mask_at(path, operation["value"])} if "value" in operation else {}
        return dict(self._mask(operation | value))

    def metrics(self) -> JsonObject:
        replay = self._replay
        measured = replay.status == "ok" or bool(replay.trace.events)
        return {"comparability": replay.comparability, "metrics": asdict(replay.metrics) if measured else None}

    def _interventions(self) -> Iterator[JsonObject]:
        branch, script = self._replay.branch, self._run.script
        for index, intervention in enumerate(branch.interventions):
            action, head = intervention.actions[0], script.applied[index].head if script else intervention.head
            target = self._run.runner.timeline.observations[head - 1] if script and head else None
            yield {
                "id": branch.label(index),
                "action": action,
                "head": head,
                "kind": kind_of(target, self._replay.base.kind_field) if target else intervention.kind,
                "base_digest": digest(target) if target else None,
                "value": list(map(self._operation, intervention.patch or ()))
                or self._each(getattr(intervention, action)),
            }

    def _each(self, stated: Json) -> Json:
        """Mask a list item by item, since an inserted observation's paths start at itself."""
        return list(map(self._mask, stated)) if type(stated) is list else stated

    def events(self) -> JsonObject:
        replay = self._replay
        fallback = not replay.trace.events
        first = 0
        if self._limit and max(len(replay.base.events), len(replay.trace.events)) > self._limit and not fallback:
            first = max(0, replay.metrics.first_divergence_step - _EVENTS_BEFORE_DIVERGENCE)
        sides = {"events": replay.base if fallback else replay.trace, "base_events": replay.base}
        steps = {name: range(len(side.events))[first:][: self._limit] for name, side in sides.items()}
        return {
            "fallback": fallback,
            **{name: [self._event(side, step) for step in steps[name]] for name, side in sides.items()},
            "events_left_out": {name: len(side.events) - len(steps[name]) for name, side in sides.items()},
        }

    def _event(self, trace: Trace, step: int | None) -> JsonObject | None:
        if step is None or step >= len(trace.events):
            return None
        event = trace.events[step]
        line, place = trace.lines[event.head - 1], {"step": step, "head": event.head, "name": event.name}
        if event.effect:
            return {**place, "effect": self._mask({"tool": event.effect.tool, "args": event.effect.args})}
        return {
            **place,
            "observation": self._mask(line.observation),
            "base_head": line.base_head,
            "interventions": list(line.interventions),
            "tool_fixture": line.fixture.citation() if line.fixture else None,
        }

    @cached_property
    def _diffs(self) -> Diffs:
        rulebook = self._run.project.rulebook
        relations, tolerance = rulebook.package.relations if rulebook else {}, self._run.project.config.tolerance
        return Diffs(self._replay, self._run.runner.base.snapshot, relations, tolerance)

    def diffs(self) -> JsonObject:
        diffs, replay, limit = self._diffs, self._replay, self._limit
        state = [part for change in diffs.state for part in self._parts(change)]
        kinds = {
            "trace": [_pair(self._event(replay.base, a), self._event(replay.trace, b)) for a, b in diffs.trace[:limit]],
            "tool": [_pair(self._call(old), self._call(new)) for old, new in diffs.tool[:limit]],
            "state": list(map(self._change, state[:limit])),
            "output": list(map(self._change, diffs.output[:limit])),
            "metric": list(map(self._change, diffs.metric)),
            "causal": [] if self._why_no_causes() else list(islice(self._causes(), limit)),
        }
        facts = sum((change.base is not MISSING) + (change.branch is not MISSING) for change in diffs.state)
        totals = [len(diffs.trace), len(diffs.tool), len(state), len(diffs.output), len(diffs.metric), facts]
        return {
            "diffs": [{"kind": kind, **entry} for kind, entries in kinds.items() for entry in entries],
            "diffs_left_out": {
                kind: total - len(entries)
                for (kind, entries), total in zip(kinds.items(), totals, strict=True)
                if limit and total > len(entries) == limit
            },
            "diffs_skipped": self._skipped(),
        }

    def _skipped(self) -> dict[str, str]:
        if not self._diffs.finished:
            return dict.fromkeys(("state", "output", "metric", "causal"), "the replay didn't finish")
        return {"causal": reason} if (reason := self._why_no_causes()) else {}

    def _why_no_causes(self) -> str:
        if self._run.project.rulebook is None:
            return "proofs need rules, and this project has its own evaluator"
        if self._replay.comparability == "non_comparable":
            return "a replay that isn't comparable supports no causal claim"
        if self._limit and self._diffs.state and len(self._replay.base.lines) > _LONGEST_PROVED:
            return "the timeline is long; `isplay replay diff --full` proves each changed fact"
        return ""

    def _causes(self) -> Iterator[JsonObject]:
        from pytest_isplay.branches.causes import causal_links

        for link in causal_links(self._run, self._replay, self._diffs.state):
            yield {
                "change": "removed" if link.side == "base" else "added",
                "fact": fact_id(link.relation, tuple(self._mask(link.row).values())),
                "interventions": link.interventions,
                "tool_fixtures": link.fixtures,
            }

    def _call(self, exchange: Exchange | None) -> JsonObject | None:
        if exchange is None:
            return None
        call = exchange.call
        return {"head": exchange.head, **self._mask({"tool": call.tool, "args": call.args}), "argsHash": call.args_hash}

    def _parts(self, change: BranchChange) -> list[BranchChange]:
        """Split a change to an evaluator's state, which is one value, so that it is shown place by place."""
        if self._run.project.rulebook:
            return [change]
        old, new = (self._mask({"state": side}) for side in (change.base, change.branch))
        places = [BranchChange(place.pointer, place.left, place.right) for place in mismatches(Mismatch((), old, new))]
        return places or [BranchChange("/state", "[REDACTED]", "[REDACTED]")]

    def _change(self, change: BranchChange) -> JsonObject:
        sides = {"base": change.base, "branch": change.branch}
        present = {name: self._mask(value) for name, value in sides.items() if value is not MISSING}
        return {"change": _verb("base" in present, "branch" in present), "section": change.section, **present}

    def analysis(self) -> JsonObject:
        return {"analysis": asdict(analyse(self._diffs, self._run.replays))}


def _pair(base: Json, branch: Json) -> JsonObject:
    present = {name: side for name, side in (("base", base), ("branch", branch)) if side is not None}
    return {"change": _verb("base" in present, "branch" in present), **present}


def _verb(in_base: bool, in_branch: bool) -> str:
    return "changed" if in_base and in_branch else "removed" if in_base else "added"
