"""What recording and replaying share: the agent's view of a run, and the lines that it makes."""

import logging
import os
import threading
from pathlib import Path
from typing import Any, Final

from pytest_isplay.calls.encoding import Encoder, message_of, unmarked
from pytest_isplay.calls.made import MadeCall, usage_of
from pytest_isplay.calls.replies import Usage
from pytest_isplay.calls.session import Paused, Session
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import Json, JsonObject, thaw
from pytest_isplay.project.config import Config
from pytest_isplay.project.discovery import project_file_above
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.world.base import kind_of

EMITTED: Final = "emitted"
"""The envelope's mark of an output."""
MESSAGE: Final = "user.message"
REPLY: Final = "assistant.message"
"""An output unless it is marked otherwise, as in an imported log."""
CRASH: Final = "agent.error"

_log = logging.getLogger("pytest_isplay")


class Run:
    """What `record` and `replay` give, and an agent is called with."""

    captures: frozenset[str] = frozenset()
    inside: Session | None = None
    is_live = True
    pause: type[Paused] = Paused
    """What stops the agent."""
    has_inputs = True
    """False in a test, which gives the agent its inputs itself. What the agent observes is then compared."""

    def __init__(self, config: Config) -> None:
        self.inputs: list[JsonObject] = []
        self.outputs: list[JsonObject] = []
        self.calls: list[MadeCall] = []
        self._kind_field, self._redactor = config.kind_field, Redactor(config.redact)
        self._encoder = Encoder(config.limits, self._complain)
        self.complaints: list[Diagnostic] = []
        self._lock = threading.RLock()

    @property
    def usage(self) -> Usage:
        return usage_of(self.calls)

    def observe(self, kind: str, payload: Any) -> Json:
        """Take an input. Returns its payload as JSON: in a replay, the recorded one after interventions."""
        if not self.has_inputs:
            self.emit(kind, payload)
            return unmarked(thaw(self.outputs[-1]["payload"]), payload)
        return self._observe(self._observation(kind, payload) | ({EMITTED: False} if kind == REPLY else {}), payload)

    def emit(self, kind: str, payload: Any) -> None:
        """Give an output."""
        self.outputs.append(observation := self._observation(kind, payload) | {EMITTED: True})
        self._emit(observation)

    def _observe(self, observation: JsonObject, given: Any) -> Json:
        self.inputs.append(observation | {"payload": (payload := unmarked(observation["payload"], given))})
        return payload

    def _emit(self, observation: JsonObject) -> None:
        """Keep a line, if this run is recorded or compared."""

    def takes(self, request: Any) -> bool:
        return True

    def escapes(self, problem: Diagnostic) -> None:
        """Hear of a request that is about to go out uncaptured."""

    def _observation(self, kind: str, payload: Any) -> JsonObject:
        return {self._kind_field: str(kind), "payload": self._encoder.payload(payload, kind)}

    def _crash(self, error: BaseException) -> JsonObject:
        return self._observation(CRASH, {"type": type(error).__name__, "message": message_of(error)}) | {EMITTED: True}

    def _complain(self, problem: Diagnostic) -> None:
        """Logged, since a warning may be turned into an exception."""
        with self._lock:
            if problem in self.complaints:
                return
            self.complaints.append(problem)
            text = self._redactor.mask_text(str(problem))
        _log.warning("isplay: %s", text)


def is_output(observation: JsonObject, kind_field: str) -> bool:
    return observation.get(EMITTED, kind_of(observation, kind_field) == REPLY) is True


def project_for(timeline: Path) -> Project:
    """The one that the file lies in or, for a file that is kept elsewhere, the working folder's."""
    file = project_file_above(timeline.parent) or project_file_above(absolute(os.curdir))
    project = Project(file or timeline.with_name("isplay.toml"), exists=file is not None)
    project.check_config()
    return project
