"""Failures of a user's Python, reported with their traceback and none of ours."""

import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Literal

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError
from pytest_isplay.world.network import check_guards

USER_FAILURES = (Exception, SystemExit)

_DEBUGGER_QUITS = ("BdbQuit", "Exit")
_STDLIB = Path(sysconfig.get_path("stdlib"))
_PLUMBING = (
    Path(__file__).parent.parent,
    *(Path(sysconfig.get_path("purelib"), name) for name in ("_pytest", "pluggy")),
    *(_STDLIB / name for name in ("asyncio", "concurrent", "importlib", "contextlib.py", "threading.py")),
)


class UserCodeError(IsplayError):
    """A mapper or an evaluator raised, or returned something unusable."""


def is_plumbing(filename: str) -> bool:
    return filename.startswith("<frozen") or any(map(Path(filename).is_relative_to, _PLUMBING))


@cache
def owner_of(filename: str) -> Literal["user", "library", "python", "runner"]:
    """Whose source a file is. The runner is pytest, or we are."""
    path = Path(filename)
    if path.is_relative_to(_PLUMBING[0]) or not {"_pytest", "pluggy"}.isdisjoint(path.parts):
        return "runner"
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return "library"
    return "python" if filename.startswith("<") or path.is_relative_to(_STDLIB) else "user"


def users_modules() -> list[ModuleType]:
    files = ((module, getattr(module, "__dict__", {}).get("__file__")) for module in list(sys.modules.values()))
    return [module for module, file in files if type(file) is str and owner_of(file) == "user"]


@contextmanager
def users_code(culprit: str, kind: type[IsplayError] = UserCodeError) -> Iterator[None]:
    """Whatever it raises becomes a diagnostic: an exit, a cancellation and `pytest.skip` too."""
    try:
        yield
    except (IsplayError, KeyboardInterrupt):
        raise
    except BaseException as error:
        if type(error).__name__ in _DEBUGGER_QUITS:
            raise
        check_guards()
        raise kind(user_failure(culprit, error)) from error
    check_guards()


def user_failure(culprit: str, error: BaseException) -> Diagnostic:
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not is_plumbing(frame.filename)]
        link = link.__cause__ or link.__context__
    action = "tried to exit the process" if isinstance(error, SystemExit) else f"raised {type(error).__name__}"
    return Diagnostic(f"{culprit} {action}", details=("".join(report.format()).rstrip(),), raised=error)


def users_frames(error: BaseException) -> TracebackType | None:
    """Its traceback without ours. pytest would print the arguments of our own frames, unmasked."""
    entries, entry, kept = [], error.__traceback__, None
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    for entry in reversed(entries):
        if not is_plumbing(entry.tb_frame.f_code.co_filename):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept
