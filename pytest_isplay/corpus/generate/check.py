"""The `generated` item: mutations of the corpus must break no invariant, raise no error and fool no shadow."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice

from pytest_isplay.corpus.generate.refuter import Refutation, Refuter
from pytest_isplay.corpus.generate.scenarios import MOST_FIXTURES, Line, Mutator, opening_of
from pytest_isplay.corpus.generate.substitutes import Substitutes
from pytest_isplay.corpus.promote.drafts import Draft
from pytest_isplay.gate.checks.shadow import own_shadow
from pytest_isplay.gate.outcomes import Outcome, failed, passed, skipped
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.harness.conditions import Result, running
from pytest_isplay.harness.worlds import open_rules
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.directives import marks_in
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline, timeline_text
from pytest_isplay.project.writer import SCRATCH, WriteError, save_scratch
from pytest_isplay.proofs.explain.explanations import short_violation
from pytest_isplay.proofs.history import record_history
from pytest_isplay.redact.redactor import Redactor

_SAVED = f"{SCRATCH}/counterexample.jsonl"


def check_generated(project: Project) -> Outcome:
    project.load()
    if reason := why_no_scenarios(project):
        return skipped(reason)
    if project.config.evaluator and not (project.has_second_evaluator or project.config.invariants):
        return own_shadow(project)
    settings = project.config.generate
    corpus, left_out = _sound_fixtures(project)
    if not corpus:
        cause = "every fixture fails by itself, so there is nothing sound to start from"
        remedy = "Mend one, or add one that passes."
        return failed("check_failed", Diagnostic(cause, project.setting("generate"), remedy=remedy))
    package = project.rulebook.package if project.rulebook else None
    evidence = {"seed": settings.seed, "scenarios": settings.scenarios, "left_out": left_out, "counterexample": None}
    values = Substitutes((line for timeline in corpus for line in timeline.observations), package, project.kind_field)
    rejections = frozenset().union(*(timeline.rejections for timeline in corpus))
    for number, (source, lines) in enumerate(_scenarios(project, corpus, values), 1):
        timeline = project.parse_timeline(timeline_text(line.observation for line in lines), _SAVED)
        timeline.rejections = rejections
        if refuted := _as_for(source, project, partial(_refute, project, corpus, lines, timeline, number)):
            return failed("counterexample", *refuted[0], evidence={**evidence, "counterexample": refuted[1]})
    notes = [f"generation left out {counted(len(left_out), 'failing fixture')}"] if left_out else []
    notes += (
        [] if package or project.invariants else ["generated scenarios only compare your evaluator with its shadow"]
    )
    return passed("\n".join(notes), evidence)


def _scenarios(project: Project, corpus: list[Timeline], values: Substitutes) -> Iterator[tuple[Timeline, list[Line]]]:
    """Yield each scenario with a fixture that it comes from. Only those with the same mocks are mixed."""
    settings, groups = project.config.generate, dict[object, list[Timeline]]()
    keys = [_mocks_of(project, timeline) for timeline in corpus]
    for key, timeline in zip(keys, corpus, strict=True):
        groups.setdefault(key, []).append(timeline)
    made = {key: Mutator(group, values, settings.seed).scenarios(settings.scenarios) for key, group in groups.items()}
    for key in islice(cycle(keys), settings.scenarios):
        yield groups[key][0], next(made[key])


def _mocks_of(project: Project, timeline: Timeline) -> object:
    """Give a value that is equal for timelines with the same conftest files and marks."""
    if not project.runs_python:
        return None
    path = project.root / timeline.name
    conftest = next((folder for folder in path.parents if (folder / "conftest.py").exists()), None)
    return conftest, tuple((word, rest) for word, rest, _ in marks_in(path))


def _as_for(source: Timeline, project: Project, work: Callable[[], Result]) -> Result:
    return running().fixtures.anew(work, project.root / source.name)


def _refute(
    project: Project, corpus: list[Timeline], lines: list[Line], timeline: Timeline, number: int
) -> tuple[list[Diagnostic], JsonObject] | None:
    refuter = Refuter(project)
    if (failure := refuter.failure(timeline, every_head=False)) is None:
        return None
    kept = [lines[head - 1] for head in refuter.shrunk(failure, timeline)]
    if failure.kind == "error" and any(line.guessed for line in kept):
        return None
    return _counterexample(project, failure, kept, number, _redactor_for(project, corpus, kept, timeline))


def why_no_scenarios(project: Project) -> str | None:
    if not project.config.generate.scenarios:
        return "`scenarios` is 0 under [generate]"
    if project.has_only_recordings:
        return "the project has no rules or evaluator to try scenarios on"
    if project.config.evaluator and not (project.config.shadow or project.config.invariants):
        return "the project names no `invariants` to refute, and no `shadow` to compare its evaluator with"
    return None


def _sound_fixtures(project: Project) -> tuple[list[Timeline], list[str]]:
    """And the names of the others. Their own items report them, and every mutation of one would only do so again."""
    sound, left_out = list[Timeline](), []
    seed, refuter = project.config.generate.seed, Refuter(project, real_input=True)
    for fixture in sorted(project.fixtures(), key=lambda fixture: digest([seed, fixture.name]))[:MOST_FIXTURES]:
        with suppress(InputError):
            timeline = opening_of(project.read_timeline(fixture.path, fixture.name))
            if _as_for(timeline, project, partial(refuter.failure, timeline, every_head=False)) is None:
                sound.append(timeline)
                continue
        left_out.append(fixture.name)
    return sound, sorted(left_out)


def _redactor_for(project: Project, corpus: list[Timeline], lines: list[Line], generated: Timeline) -> Redactor:
    """An altered line may hold a value from any fixture."""
    secrets, files = Secrets(project.redactor()), {line.origin.file for line in lines}
    for timeline in corpus:
        if files.intersection(timeline.files) or any(line.altered for line in lines):
            Scenario(project, project.fixture(project.root / timeline.name), timeline, secrets=secrets).explore()
    return Scenario(project, timeline=generated, secrets=secrets).explore()


def _counterexample(
    project: Project, failure: Refutation, lines: list[Line], number: int, redactor: Redactor
) -> tuple[list[Diagnostic], JsonObject]:
    refuter = Refuter(project)
    origins = [f"{line.origin}{', altered' * line.altered}" for line in lines]
    versions = list(Draft(project, [line.observation for line in lines], origins, redactor).versions(_SAVED))
    timeline = next((version for version in versions if refuter.recurs(failure, version)), versions[0])
    again = refuter.failure(timeline)
    heading = Diagnostic(
        f"scenario {number} of seed {project.config.generate.seed} is a counterexample, "
        f"shrunk to {counted(len(lines), 'line')}:",
        Location(_SAVED),
        details=tuple(f"{head}: {timeline.text_at(head)}" for head in range(1, len(lines) + 1)),
    )
    unsaved = _save(project, timeline, redactor)
    if again and failure.is_like(again):
        offer = replace(heading, remedy="To make it a fixture:", command=_promote_command(project, failure))
        problems = [_explained(project, again, timeline), heading if unsaved else offer]
    else:
        remedy = "Once masked it no longer fails: the failure rests on a secret's own value."
        details = tuple(map(redactor.mask_text, failure.problem.details))
        cause = Diagnostic(redactor.mask_text(failure.problem.cause), Location(_SAVED), details=details)
        problems = [cause, replace(heading, remedy=remedy)]
    found = {
        "scenario": number,
        "kind": failure.kind,
        "invariant": failure.culprit if failure.kind == "invariant" else None,
        "cause": problems[0].cause,
        "observations": timeline.observations,
    }
    return [*problems, *unsaved], found


def _explained(project: Project, failure: Refutation, timeline: Timeline) -> Diagnostic:
    if failure.kind != "invariant" or project.rulebook is None:
        return failure.problem
    history = record_history(open_rules(project), timeline, failure.head)
    return replace(failure.problem, details=tuple(short_violation(history, failure.head, failure.culprit, failure.row)))


def _promote_command(project: Project, failure: Refutation) -> tuple[str | Location, ...]:
    named = failure.kind == "invariant"
    stem = failure.culprit.rpartition(":")[2] if named else f"generated_{failure.kind}"
    folder = project.fixture_roots[0]
    stems = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    free = next(stem for stem in stems if not any(folder.glob(f"{stem}.*")))
    what = ("--violation", failure.culprit) if named and project.rulebook else ("--failure",)
    return "isplay", "promote", Location(_SAVED), *what, "-o", Location(project.name_of(folder / f"{free}.jsonl"))


def _save(project: Project, timeline: Timeline, redactor: Redactor) -> list[Diagnostic]:
    try:
        save_scratch(project, {_SAVED: timeline_text(timeline.observations)}, redactor)
    except WriteError as error:
        return list(error.diagnostics)
    return []
