"""What a live run must pass before it is written: as its timeline anew, or as a branch of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pytest_isplay.agents.live import LiveRun
from pytest_isplay.agents.rerun import AS_RECORDED
from pytest_isplay.agents.rewriting import renewed_text
from pytest_isplay.branches.analysis import analyse
from pytest_isplay.branches.attempts import Attempt, run_live
from pytest_isplay.branches.bench import Bench
from pytest_isplay.branches.diffs import Diffs
from pytest_isplay.branches.whatif import WhatIf, is_from_whatif, new_tool_fixtures, sidecar_with
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.checks.conduct import broken_invariants, broken_policies
from pytest_isplay.gate.checks.queries import check_query
from pytest_isplay.gate.checks.rejections import declaration_problems
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, LoadError, Location
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.project.writer import SecretError, write_files


def _misconduct(subject: Subject, timeline: Timeline) -> list[Diagnostic]:
    """Lines that the rules reject, broken invariants and policies, and `never` checks of the sidecar that fail."""
    if not (subject.project.has_evaluator or subject.project.policy):
        return []
    new = subject.with_timeline(timeline, subject.project)
    nevers = (check_query(new, check, filling=False) for check in new.query_checks if check.never)
    broken = [*declaration_problems(new), *broken_invariants(new), *broken_policies(new)]
    return [*broken, *(problem for outcome in nevers for problem in outcome.problems)]


def renew(subject: Subject, tools: Tools) -> Attempt:
    """Run the agent on the timeline's inputs, and rewrite it."""
    assert subject.fixture is not None
    project, name = subject.project, subject.fixture.name
    attempt, run, parts = run_live(project, subject.timeline, AS_RECORDED, tools, load_tool_fixtures(project))
    with _judged(subject, attempt, run):
        if not attempt.problems:
            text = renewed_text(run, parts)
            new = replace(project.parse_timeline(text, name), name=f"<the new run of {name}>")
            attempt.refuse("breaks a policy", *_misconduct(subject, new))
            if not attempt.problems:
                write_files({subject.fixture.path: text}, project.root, project.redactor())
                attempt.written.append(name)
    return attempt


def try_out(subject: Subject, change: WhatIf, tools: Tools, *, save: bool, author: str | None) -> Attempt:
    """Run the branch live where it leaves the recording, and then replay it as any branch."""
    assert subject.fixture is not None
    project, timeline = subject.project, subject.timeline
    branch, bench = change.branch(timeline, project.kind_field), Bench(project, timeline)
    sidecar = sidecar_with(project, subject.fixture, branch) if save else None
    if not bench.agent_repeats_base:
        cause = "the agent no longer repeats this recording, so a difference could come from its code"
        where = Location(timeline.name)
        raise InputError(Diagnostic(cause, where, remedy="Record it again first:", command=("isplay", "record", where)))
    own, fixtures = ReplayId(timeline.name, branch.name), load_tool_fixtures(project)
    kept = [fixture for fixture in fixtures if not is_from_whatif(fixture, own)]
    attempt, run, _ = run_live(project, timeline, branch, tools, kept)
    with _judged(subject, attempt, run):
        if attempt.problems:
            return attempt
        added = new_tool_fixtures(project, run, own, author)
        replayed = bench.run(branch, lambda _: [*kept, *added])
        attempt.refuse("failed", *replayed.problems(replayed.replays))
        if attempt.problems:
            return attempt
        replay, relations = replayed.replays[0], project.rulebook.package.relations if project.rulebook else {}
        attempt.labels = analyse(Diffs(replay, bench.base.snapshot, relations), replayed.replays).labels
        new = Timeline.of(f"<{replay.id}>", replay.trace.observations)
        heads = enumerate((line.base_head for line in replay.trace.lines), 1)
        new.declared = {head: timeline.declared[old] for head, old in heads if old in timeline.declared}
        attempt.refuse("breaks a policy", *_misconduct(subject, new))
        if sidecar:  # A branch that shows a fault is one to keep.
            files = {sidecar[0]: sidecar[1], **{fixture.file: fixture.document.text for fixture in added}}
            write_files({file.path: text for file, text in files.items()}, project.root, project.redactor())
            attempt.written += [file.name for file in files]
            for stale in (fixture.file for fixture in fixtures if fixture not in kept and fixture.file not in files):
                stale.path.unlink()
    return attempt


@contextmanager
def _judged(subject: Subject, attempt: Attempt, run: LiveRun) -> Iterator[None]:
    subject.secrets.note([*(line.observation for line in run.lines), *({"args": call.args} for call in run.calls)])
    if not attempt.problems and any("unrecorded" in result for result, _ in run.results()):
        attempt.refuse("failed", *InputError(*run.complaints).at(Location(attempt.timeline)).diagnostics)
    try:
        yield
    except LoadError:
        raise
    except IsplayError as error:
        attempt.refuse("holds a secret" if isinstance(error, SecretError) else "failed", *error.diagnostics)
