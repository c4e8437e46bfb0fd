"""Replays under rules alone that are also checked where they are made: against the shadow, or by their proofs."""

from collections.abc import Collection, Sequence
from contextlib import closing

from pytest_isplay.gate.checks.cross_engine import Follower
from pytest_isplay.gate.determinism.protocol import Reply, packed
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs import audit
from pytest_isplay.proofs.history import History
from pytest_isplay.runner.asking import Question, replay_output


def shadowed(project: Project, timeline: Timeline, questions: Sequence[Question], heads: Collection[int]) -> Reply:
    assert project.rulebook is not None
    with closing(Follower(project.rulebook, timeline, heads, questions)) as follower:
        output = replay_output(project, timeline, questions, [follower])
    return Reply(output, faults=(follower.disagreement,) if follower.disagreement else ())


def proved(project: Project, timeline: Timeline, questions: Sequence[Question]) -> Reply:
    assert project.rulebook is not None
    output = packed(replay_output(project, timeline, questions, [history := History(project.rulebook, timeline)]))
    proofs, faults = audit.provenance_problems(history)
    return Reply(output, faults=tuple(faults), proofs=proofs)
