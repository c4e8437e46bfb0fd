"""Which agent defines each relation of a shared package, and which other agents read it."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_isplay.model.diagnostics import Diagnostic, LoadError, nearest
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.rules.tree import Aggregate, Body, Not, Package, Read, Rule, Span


class ConfigurationError(LoadError):
    """An error for a name in `[agents]` or `[composition]` that isn't there."""


class CrossRead(NamedTuple):
    reader: str
    owner: str
    rule: Rule
    read: Read
    through: tuple[str, ...]
    """Some of "aggregate" and "negation": where a further row can take a conclusion away."""


class Composition:
    """A project's rule files, divided among its agents.

    Files that belong to no agent are common: every agent may read what they define, and they may read anything.
    """

    def __init__(self, project: Project) -> None:
        self._project, self._agents = project, dict(sorted(project.config.agents.items()))
        self._package = project.rulebook.package if project.rulebook else Package({}, (), ())
        self._files = {
            agent: sorted(map(project.name_of, project.rule_files(settings.rules)))
            for agent, settings in self._agents.items()
        }
        self._agent_of = {file: agent for agent, files in self._files.items() for file in files}
        self._definers = {name: self._definers_of(name) for name in sorted(self._package.relations)}
        if mistakes := [*self._shared_twice(), *self._unknown_exports(), *self._unfit_to_commute()]:
            raise ConfigurationError(*mistakes)
        self.reads = list(self._cross_reads())

    def _definers_of(self, relation: str) -> dict[str, Span]:
        """Map each agent that declares a relation or has a rule for it to the first such place.

        An effect goes with its intent.
        """
        name, found = _intent_for(relation), dict[str, Span]()
        for span in (self._package.relations[name].span, *(rule.span for rule in self._package.writers[name])):
            if agent := self._agent_of.get(span.where.file):
                found.setdefault(agent, span)
        return found

    def _mistake(self, cause: str, remedy: str, *keys: str) -> Diagnostic:
        return Diagnostic(cause, self._project.setting(*keys), remedy=remedy)

    def _shared_twice(self) -> Iterator[Diagnostic]:
        sources = {agent: list(settings.sources) for agent, settings in self._agents.items()}
        for key, by_agent in (("rules", self._files), ("sources", sources)):
            owners: dict[str, str] = {}
            for agent, names in by_agent.items():
                for name in names:
                    if owners.setdefault(name, agent) != agent:
                        cause = f"`{name}` is among the {key} of both `{owners[name]}` and `{agent}`"
                        yield self._mistake(cause, "Give it to one of them.", "agents", agent, key)

    def _unknown_exports(self) -> Iterator[Diagnostic]:
        for agent, settings in self._agents.items():
            own = self._defined_by(agent)
            for name in settings.exports:
                if name not in own:
                    cause = f"`{agent}` exports `{name}`, which its rules don't define"
                    remedy = nearest(name, own) or "List the agent's files under its `rules`."
                    yield self._mistake(cause, remedy, "agents", agent, "exports", name)

    def _unfit_to_commute(self) -> Iterator[Diagnostic]:
        commute = dict.fromkeys(self._project.config.composition.commute)
        for agent in commute:
            if agent not in self._agents:
                remedy = nearest(agent, self._agents) or f"Describe it under [agents.{agent}]."
                yield self._mistake(f"`commute` names `{agent}`, which isn't an agent", remedy, "commute", agent)
            elif not self._agents[agent].sources:
                cause = f"`{agent}` is to commute, but it has no `sources`, so no observation is its own"
                yield self._mistake(cause, "List the `source` values of its observations.", "agents", agent)
        if len(commute) == 1:
            yield self._mistake("`commute` names only one agent", "Name two or more, or none.", "commute")

    def _defined_by(self, agent: str) -> list[str]:
        return [name for name, definers in self._definers.items() if agent in definers]

    def _cross_reads(self) -> Iterator[CrossRead]:
        for rule in self._package.rules:
            if reader := self._agent_of.get(rule.span.where.file):
                for read, through in _reads(rule.body):
                    if reader not in (owners := self._definers[read.relation]):
                        yield from (CrossRead(reader, owner, rule, read, through) for owner in owners)

    def _is_exported(self, cross: CrossRead) -> bool:
        name = cross.read.relation
        return not {name, _intent_for(name)}.isdisjoint(self._agents[cross.owner].exports)

    def _contested(self) -> dict[str, dict[str, Span]]:
        return {name: by for name, by in self._definers.items() if len(by) > 1 and name == _intent_for(name)}

    def problems(self) -> Iterator[Diagnostic]:
        for name, definers in self._contested().items():
            yield [*definers.values()][-1].problem(
                f"`{name}` is defined by {' and by '.join(f'`{agent}`' for agent in definers)}",
                "Leave it to one agent. The other can export a relation of its own, for that one to read.",
                tuple(f"{agent}: {span.where}" for agent, span in definers.items()),
            )
        for cross in self.reads:
            if not self._is_exported(cross):
                yield cross.read.span.problem(
                    f"`{cross.reader}` reads `{cross.read.relation}`, which `{cross.owner}` doesn't export",
                    f"Add it to `exports` under [agents.{cross.owner}], or read something that is there.",
                )

    def as_json(self) -> JsonObject:
        agents = [
            {
                "name": agent,
                "rules": self._files[agent],
                "defines": self._defined_by(agent),
                "exports": sorted(set(settings.exports)),
                "sources": sorted(set(settings.sources)),
            }
            for agent, settings in self._agents.items()
        ]
        reads = [
            {
                "reader": cross.reader,
                "owner": cross.owner,
                "relation": cross.read.relation,
                "exported": self._is_exported(cross),
                "through": list(cross.through),
                "rule": cross.rule.name,
                "file": cross.read.span.where.file,
                "line": cross.read.span.where.line,
            }
            for cross in self.reads
        ]
        conflicts = [{"relation": name, "agents": sorted(by)} for name, by in self._contested().items()]
        commute = sorted(set(self._project.config.composition.commute))
        return {"agents": agents, "commute": commute, "reads": reads, "conflicts": conflicts}


def _intent_for(relation: str) -> str:
    return f"intent.{relation.removeprefix('effect.')}" if relation.startswith("effect.") else relation


def _reads(body: Body, through: tuple[str, ...] = ()) -> Iterator[tuple[Read, tuple[str, ...]]]:
    yield from ((source, through) for source in body.sources if isinstance(source, Read))
    for step in body.steps:
        if isinstance(step, Not | Aggregate):
            mark = "negation" if isinstance(step, Not) else "aggregate"
            yield from _reads(step.body, tuple(sorted({*through, mark})))
