"""Secrets that only a replay gives away: `v` in a payload may be `password` in a row."""

from contextlib import suppress

from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs.history import History
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.runner.replay import replay


def learn_rows(redactor: Redactor, history: History) -> None:
    """A fact's text leaves out its columns' names, which may be all that marks a value as a secret."""
    shapes, rejections = history.rulebook.shapes, history.rejections.values()
    changes = [*(step.changes for step in history.transitions), *(rejection.attempted for rejection in rejections)]
    for change in filter(None, changes):
        redactor.learn([shapes[name].named(row) for name, row in change if name in shapes])


def learn_by_replay(redactor: Redactor, project: Project, timeline: Timeline) -> None:
    """From the lines, and from what they lead to as far as they can be replayed."""
    for observation in timeline.observations:
        redactor.learn(observation)
    histories = [History(project.rulebook, timeline)] if project.rulebook else []
    with suppress(IsplayError):
        redactor.learn(replay(project.world(), timeline, histories).snapshot)
    for history in histories:
        learn_rows(redactor, history)
