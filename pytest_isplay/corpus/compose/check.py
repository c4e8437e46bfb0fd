"""The `composition` item: agents that share a package keep to their own relations, and commute where they must."""

from collections.abc import Iterator
from contextlib import suppress

from pytest_isplay.corpus.compose.composition import Composition, ConfigurationError
from pytest_isplay.corpus.compose.interleavings import Interleavings, Race
from pytest_isplay.gate.outcomes import Outcome, failed, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, counted, did_you_mean
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline

# Counts, never times, so that every machine tries the same.
_OBSERVATIONS_TO_REPLAY = 200_000
_FEWEST_ORDERS, _MOST_ORDERS = 8, 1000


def check_composition(project: Project) -> Outcome:
    try:
        composition = Composition(project)
    except ConfigurationError as error:
        return failed("composition_failed", *error.diagnostics)
    fixtures, timelines = list(project.fixtures()), list[Timeline]()
    for fixture in fixtures:
        with suppress(InputError):  # Its own item reports that.
            timelines.append(project.read_timeline(fixture.path, fixture.name))
    problems = [
        *composition.problems(),
        *(_unknown_sources(project, timelines) if len(timelines) == len(fixtures) else ()),
    ]
    rivals = _with_rivals(project, timelines)
    searches = {search: length for search, length in rivals.items() if search.replays}
    race, left_out = _shortest_race(searches), len(fixtures) - len(timelines) + len(rivals) - len(searches)
    shown = None
    if race:
        shown = _race_json(race, project, timelines)
        problems.append(_race_problem(shown))
    tried, partial = sum(search.tried for search in searches), sum(search.cut_short for search in searches)
    evidence = {"analysis": composition.as_json(), "interleavings": tried, "counterexample": shown}
    if project.config.composition.commute and not searches and not problems:
        reason = "the relations are in order, but no fixture has observations of two of the agents in `commute`"
        reason += f", leaving out {counted(left_out, 'failing fixture')}" if left_out else ""
        remedy = "Add one in which two of them take part, or remove `commute`."
        problems.append(Diagnostic(reason, project.setting("composition", "commute"), remedy=remedy))
    notes = (
        [f"tried {counted(tried, 'interleaving')}, which isn't all for {counted(partial, 'fixture')}"]
        if partial
        else []
    )
    notes += [f"composition left out {counted(left_out, 'failing fixture')}"] if left_out else []
    return verdict("composition_failed", problems, "\n".join(notes), evidence)


def _unknown_sources(project: Project, timelines: list[Timeline]) -> Iterator[Diagnostic]:
    sources = (observation.get("source") for timeline in timelines for observation in timeline.observations)
    known = {source for source in sources if type(source) is str}
    for agent, settings in project.config.agents.items():
        for source in settings.sources:
            if source not in known:
                yield Diagnostic(
                    f"no observation in any fixture has the source `{source}`, which `{agent}` lists",
                    project.setting("agents", agent, "sources", source),
                    remedy=did_you_mean(source, known) or "Add a fixture in which it takes part, or remove it.",
                )


def _with_rivals(project: Project, timelines: list[Timeline]) -> dict[Interleavings, int]:
    """Return the interleavings of each timeline that has rivals, with that timeline's length."""
    config, rulebook = project.config, project.rulebook
    agent_of = {source: agent for agent in config.composition.commute for source in config.agents[agent].sources}
    every = [(Interleavings(project, timeline, agent_of), timeline) for timeline in timelines] if rulebook else []
    return {search: len(timeline.observations) for search, timeline in every if search.has_rivals}


def _shortest_race(searches: dict[Interleavings, int]) -> Race | None:
    races = [
        search.shortest_race(min(max(_OBSERVATIONS_TO_REPLAY // len(searches) // length, _FEWEST_ORDERS), _MOST_ORDERS))
        for search, length in searches.items()
    ]
    return min(filter(None, races), key=len, default=None)


def _race_json(race: Race, project: Project, timelines: list[Timeline]) -> JsonObject:
    secrets, name = Secrets(project.redactor()), race.timelines[0].name
    whole = next(timeline for timeline in timelines if timeline.name == name)
    for timeline in (whole, *race.timelines):  # A line that shrinking dropped may be all that gives a secret away.
        redactor = Scenario(project, timeline=timeline, secrets=secrets).explore()
    sides = [
        {
            "first": agent,
            "lines": timeline.line_numbers,
            "observations": list(map(redactor.mask, timeline.observations)),
            "only": list(map(redactor.mask_text, only)),
        }
        for agent, timeline, only in zip(race.agents, race.timelines, race.only, strict=True)
    ]
    return {"fixture": name, "timelines": sides}


def _race_problem(race: JsonObject) -> Diagnostic:
    one, other = race["timelines"]
    details = []
    for side in (one, other):
        details.append(f"with `{side['first']}` first:")
        lines = zip(side["lines"], side["observations"], strict=True)
        details += [f"  line {number}: {one_line(observation)}" for number, observation in lines]
        details += [f"  only this ends with {text}" for text in side["only"]]
    line = next(ours for ours, theirs in zip(one["lines"], other["lines"], strict=True) if ours != theirs)
    return Diagnostic(
        f"the order of `{one['first']}` and `{other['first']}` matters",
        Location(race["fixture"], line),
        details=tuple(details),
        remedy="Make the rules end alike either way, or take one of the two out of `commute`.",
    )
