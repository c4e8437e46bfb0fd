"""In a fresh process: keeping the gate's changes from misleading code that runs outside a replay.

Imports and fixtures aren't guarded. But a shifted clock can make an import purge files, and another variable can make
a fixture skip its mock. So under such a change they are stopped, and the gate undoes the change.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from pytest_isplay.gate.determinism.protocol import Perturbation, Reply
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.sandbox import audit
from pytest_isplay.sandbox.access import Access, Connect, Write
from pytest_isplay.sandbox.clock import shifted
from pytest_isplay.sandbox.policy import is_scratch
from pytest_isplay.sandbox.scope import listeners
from pytest_isplay.sandbox.user_code import users_line

_STOPPED = "an import or a fixture reaches the world under a change that the gate made"


class Precautions:
    def __init__(self, varied: Perturbation, usual: Collection[str]) -> None:
        """Start listening for what this process reaches.

        `usual` is what imports and fixtures have reached in a process on the unchanged machine.
        """
        self._varied, self._usual = varied, set(usual)
        self._reached: set[str] = set()
        self._stopped, self._imports_ahead = "", False
        audit.install()
        listeners.append(self._hear)

    def expect(self, usual: Collection[str]) -> None:
        self._usual.update(usual)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Shift the clock, since a module may read it as it is imported."""
        self._imports_ahead = self._varied.imports_ahead and bool(self._varied.days_ahead)
        try:
            with shifted(self._varied.days_ahead) if self._imports_ahead else nullcontext():
                yield
        finally:
            self._imports_ahead = False

    def judged(self, reply: Reply) -> Reply:
        """Return a reply with what was reached, or a failure in its place if something was stopped.

        No reply counts after that: users' code may have swallowed the error.
        """
        if self._stopped:
            reply = Reply(problems=(Diagnostic(_STOPPED),), began=False, stopped=self._stopped)
        return replace(reply, reached=sorted(self._reached))

    def _hear(self, access: Access) -> None:
        if isinstance(access, Write) and is_scratch(access.path):
            return
        if not (line := users_line(Path(Path.cwd().anchor))) and not isinstance(access, Connect):
            return  # It is pytest's doing, or a plugin's.
        host = access.address.host if isinstance(access, Connect) and not access.address.is_local else ""
        self._reached.add(action := f"{type(access).__name__} {host} {line}")
        only_adds = isinstance(access, Write) and access.verb in ("write", "create the folder")
        if self._imports_ahead and line and not only_adds:
            self._stopped = "import"
        elif self._varied.changes_the_machine and action not in self._usual:
            self._stopped = self._stopped or "setup"
        else:
            return
        raise PermissionError(_STOPPED)
