"""One change to every result of a tool, as a branch whose new results come from a live run."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

import msgspec
from jsonpointer import set_pointer

from pytest_isplay.branches.authoring import BranchDraft, Target, drafted
from pytest_isplay.calls.events import RESULT
from pytest_isplay.calls.http.responses import is_response
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.made import MadeCall
from pytest_isplay.calls.messages.entries import as_list, as_object, decoded
from pytest_isplay.importers.traffic import places_of_results
from pytest_isplay.live.run import LiveRun
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.model.jsontext import indented
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject, follow, leaves
from pytest_isplay.project.branch_sidecar import Branch, Intervention, read_branch_sidecar
from pytest_isplay.project.fixtures import File, Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.world.base import kind_of, payload_of

UNSAVED: Final = "whatif"
_SOURCE: Final = "isplay whatif"
_PROVENANCES: Final = {"live": "live_readonly", "stub": "simulator"}


@dataclass(frozen=True)
class WhatIf:
    """A change to one tool's results. One of the last three fields is given."""

    tool: str
    name: str = UNSAVED
    raises: str | None = None
    append: str | None = None
    output: Json = None

    def results(self, observations: Iterable[JsonObject], kind_field: str) -> list[JsonObject]:
        results = (payload_of(seen, kind_field) for seen in observations if kind_of(seen, kind_field) == RESULT)
        return [result for result in results if follow(result, ("tool",)) == self.tool]

    def branch(self, timeline: Timeline, kind_field: str) -> Branch:
        results = self.results(timeline.observations, kind_field)
        op = "add" if self.append is None else "replace"
        interventions = [
            Intervention(
                id=f"{self.name}-{nth}" if len(results) > 1 else self.name,
                kind=RESULT,
                where={"tool": self.tool},
                nth=nth if len(results) > 1 else None,
                patch=patch,
            )
            for nth, result in enumerate(results, 1)
            if (patch := [{"op": op, "path": pointer(path), "value": value} for path, value in self._edits(result)])
        ]
        if not interventions:
            cause = f"no result of `{self.tool}` holds a text to append to"
            raise InputError.of(cause, "Give a whole result with --output.", Location(timeline.name))
        return Branch(self.name, interventions=interventions, max_drift=1)

    def in_request(self, body: JsonObject, calls: list[MadeCall]) -> JsonObject:
        """Change the tool's results in a request to the model. Its own code has run, and can't be made to raise."""
        asked = (as_object(each) for call in calls for each in as_list(as_object(call.output).get("tool_calls")))
        tools = {each.get("id"): each.get("name") for each in asked}
        for holder, key in places_of_results(body, self.tool, tools):
            holder[key] = self._told(holder[key])
            if self.raises and holder.get("type") == "tool_result":
                holder["is_error"] = True
        return body

    def _told(self, content: Json) -> Json:
        """Change what the model is told of a result: a text, a list of parts or, for Gemini, an object."""
        if self.append is None:
            new = f"Error: {self.raises}" if self.raises else self.output
            if type(content) is dict:
                return new if type(new) is dict else {"error" if self.raises else "result": new}
            return new if type(new) is str else json.dumps(new)
        if type(content) is str:
            value = decoded(content)
            if type(value) in (dict, list) and _texts(value):
                return json.dumps(self._appended(value))
            return f"{content} {self.append}"
        if type(content) is list:
            for part in [part for part in content if type(follow(part, ("text",))) is str][-1:]:
                part["text"] = self._told(part["text"])
            return content
        return self._appended(content)

    def _appended(self, value: Json) -> Json:
        for path, text in sorted(_texts(value), key=lambda found: -len(found[1]))[:1]:
            set_pointer(value, pointer(path), f"{text} {self.append}")
        return value

    def _edits(self, result: JsonObject) -> list[tuple[FieldPath, Json]]:
        if self.raises:
            module, _, name = self.raises.replace(":", ".").rpartition(".")
            error = {"type": self.raises if ":" in self.raises or not module else f"{module}:{name}", "message": name}
            return [(("status",), "error"), (("output",), error)]
        if self.append is None:
            return [(("status",), "ok"), (("output",), self.output)]
        output = result.get("output", MISSING) if result.get("status", "ok") == "ok" else MISSING
        texts = dict(_texts(output, ("output",)))
        if is_response(output):
            texts = {path: text for path, text in texts.items() if path[1] in ("json", "text")}
        longest = max(texts, key=lambda path: len(texts[path]), default=None)
        return [(longest, f"{texts[longest]} {self.append}")] if longest else []


def _texts(value: Json, path: FieldPath = ()) -> list[tuple[FieldPath, str]]:
    return [(place, leaf) for place, leaf in leaves(value, path) if type(leaf) is str]


def new_tool_fixtures(project: Project, run: LiveRun, replay: ReplayId, author: str | None) -> list[ToolFixtureFile]:
    """Draft tool fixtures for what the model, harmless tools and stubs answered.

    With them, the branch replays like any other.
    """
    made: dict[tuple[str, str], ToolFixtureFile] = {}
    for result, answer in run.results():
        call = run.tools.call(result["tool"], result["args"])
        runs_again = answer.source == "live" and run.tools.effect_class(call.tool) == "none"
        if answer.source in _PROVENANCES and not runs_again and not answer.exchange and call.key not in made:
            source = _SOURCE if answer.source == "live" else f"{_SOURCE}, from the tool's stub"
            draft = BranchDraft(
                result, provenance=_PROVENANCES[answer.source], author=author, metadata={"source": source}
            )
            made[call.key] = drafted(project, Target(replay, call, run.tools.effect_class(call.tool)), draft)
    return list(made.values())


def is_from_whatif(fixture: ToolFixtureFile, replay: ReplayId) -> bool:
    return fixture.content.replay_id == str(replay) and (fixture.content.source or "").startswith(_SOURCE)


def sidecar_with(project: Project, fixture: Fixture, branch: Branch) -> tuple[File, str]:
    """The timeline's sidecar, and its text with this branch, in place of one that was saved for the same tool."""
    file, content = fixture.branches or fixture.beside(f"{fixture.stem}.branches.json"), JsonObject(branches=[])
    if fixture.branches:
        sidecar = read_branch_sidecar(file, project.limits)
        content = sidecar.document.value
        for other in (other for other in sidecar.branches if other.name.casefold() == branch.name.casefold()):
            if other.name != branch.name or _aims(other) != _aims(branch):
                remedy = "Choose another name, or delete that branch and its tool fixtures."
                raise InputError.of(f"another branch is named `{other.name}`", remedy, sidecar.where(other))
    stated = [
        {key: value for key, value in msgspec.to_builtins(intervention).items() if value}
        for intervention in branch.interventions
    ]
    by_name = {other["name"]: other for other in content["branches"]}
    new = {"name": branch.name, "interventions": stated, "max_drift": branch.max_drift}
    by_name[branch.name] = by_name.get(branch.name, new) | {"interventions": stated}
    return file, indented(content | {"branches": list(by_name.values())}) + "\n"


def _aims(branch: Branch) -> set[str]:
    """Return what a branch's interventions aim at.

    That is equal for the branches of one name and tool that `WhatIf` makes.
    """
    return {
        canonical([(each.id or "").startswith(branch.name), each.kind, each.where]) for each in branch.interventions
    }
