"""The guard of one replay: it stops what the policy forbids, and fails the replay for it."""

import os
import pickle
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.sandbox.access import Access, Connect, Write
from pytest_isplay.sandbox.background import Background
from pytest_isplay.sandbox.policy import Policy, program_entry
from pytest_isplay.sandbox.user_code import users_line
from pytest_isplay.sandbox.watchdog import Watchdog

_MOST_REPORTED = 5


class StoppedError(IsplayError):
    """A replay tried to do what it may not."""


class Guard:
    """What it stops fails the replay, whatever users' code makes of the error."""

    def __init__(self, policy: Policy, root: Path, advice: str, mailbox: Path | None = None) -> None:
        """Set up an open guard. `advice` says how this kind of code gets a test double."""
        self.policy, self._root, self._advice = policy, root, advice
        self.is_open, self.background, self.watchdog = True, Background(), Watchdog()
        self._permitted: set[Access] = set()
        self._errors: dict[object, IsplayError] = {}
        self._mailbox = mailbox
        """A file in which the guard's copies in other processes leave their errors."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.background.excuse()
        try:
            if kind is not KeyboardInterrupt:
                self.check()
        finally:
            self.background.look_at_outcomes()
            self.is_open = False
            if self._mailbox:
                self._mailbox.unlink(missing_ok=True)
        self.background.check()

    def __call__(self, access: Access) -> None:
        """Let an access happen, or raise."""
        if access in self._permitted:
            return
        if self.policy.permits(access):
            self._permitted.add(access)
            return
        (action, remedy), line = self._describe(access), users_line(self._root)
        cause = f"the replay tried to {action}, and was stopped"
        problem = Diagnostic(cause, details=(line,) if line else (), remedy=remedy)
        self.fail(StoppedError(problem), (remedy, line))
        raise PermissionError(f"a replay may not {action}")

    def fail(self, error: IsplayError, kind: object = None) -> None:
        """Fail the replay at its next check. Only the first error of each kind is kept."""
        self._errors.setdefault(kind, error)
        if self._mailbox and self.is_a_copy and self._mailbox.exists():
            with self._mailbox.open("ab", buffering=0) as file:
                file.write(pickle.dumps((kind, error)))

    def check(self) -> None:
        """Raise for what has been stopped since the last check."""
        if self._mailbox and not self.is_a_copy and self.is_open:
            self._collect(self._mailbox)
        if self._errors:
            errors, self._errors = list(self._errors.values())[:_MOST_REPORTED], {}
            self.background.excuse()
            kind = StoppedError if any(type(error) is StoppedError for error in errors) else type(errors[0])
            raise kind(*(problem for error in errors for problem in error.diagnostics))

    def _describe(self, access: Access) -> tuple[str, str]:
        """Say what was tried, and what to do about it."""
        if isinstance(access, Connect):
            target = access.database.server if access.database else access.address
            name = f"the database `{access.database.name}` at " if access.database else ""
            advice = "Have a pytest fixture give it a test database." if access.database else self._advice
            return f"connect to {name}{target}", f"{advice} If it is there for the tests, {_add(target, 'network')}"
        if isinstance(access, Write):
            path, root = Path(access.path), self._root.resolve()
            name = path.relative_to(root).as_posix() if path.is_relative_to(root) else access.path
            is_database = access.verb == "write to the database"
            is_whole = is_database or access.verb == "create the folder" or path.parent == root
            advice = f"Have a pytest fixture give it {'a test database' if is_database else '`tmp_path`'}."
            entry = _add(name if is_whole else os.path.dirname(name), "writes")  # noqa: PTH120
            return f"{access.verb} {name}", f"{advice} If tests may change what is there, {entry}"
        name = program_entry(access)
        return f"start `{name}`", f"{self._advice} If it is harmless, {_add(name, 'programs')}"

    @property
    def is_a_copy(self) -> bool:
        return self.policy.pid != os.getpid()

    def open_mailbox(self) -> None:
        """Get ready to hear from other processes. Call it before the guard is forked or pickled."""
        if self._mailbox is None and self.is_open:
            descriptor, name = tempfile.mkstemp(prefix="isplay-")
            os.close(descriptor)
            self._mailbox, self._read = Path(name), 0

    def _collect(self, mailbox: Path) -> None:
        with mailbox.open("rb") as file:
            file.seek(self._read)
            while file.peek(1):
                self._errors.setdefault(*pickle.load(file))
            self._read = file.tell()

    def __reduce__(self) -> tuple[Any, ...]:
        policy = replace(self.policy, granted=partial(tuple, tuple(self.policy.granted())))
        return Guard, (policy, self._root, self._advice, self._mailbox)


def _add(entry: object, key: str) -> str:
    return f"add {one_line(str(entry))} to `{key}` in the project file."
