"""Failures of a user's Python, reported with their traceback and none of ours."""

import linecache
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from types import FrameType, ModuleType, TracebackType
from typing import Any, Literal

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, counted

USER_FAILURES = (Exception, SystemExit)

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


class _ShortStack(traceback.StackSummary):
    """Frames that, between the user's own, show only each library's innermost. A framework has dozens."""

    def format(self, **options: Any) -> list[str]:
        kept: list[traceback.FrameSummary] = []
        for is_library, run in groupby(self, lambda frame: owner_of(frame.filename) == "library"):
            frames = list(run)
            innermost = {_library_of(frame.filename): at for at, frame in enumerate(frames)} if is_library else {}
            kept += [frames[at] for at in sorted(innermost.values())] if is_library else frames
        lines = traceback.StackSummary(kept).format(**options)
        if left_out := len(self) - len(kept):
            lines.insert(0, f"  [{counted(left_out, 'frame')} of libraries left out]\n")
        return lines


def _library_of(filename: str) -> str:
    return re.split(r"-packages[/\\]", filename)[-1].replace("\\", "/").partition("/")[0]


def user_failure(culprit: str, error: BaseException) -> Diagnostic:
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack = _ShortStack(frame for frame in link.stack if not is_plumbing(frame.filename))
        link = link.__cause__ or link.__context__
    action = "tried to exit the process" if isinstance(error, SystemExit) else f"raised {type(error).__name__}"
    return Diagnostic(f"{culprit} {action}", details=("".join(report.format()).rstrip(),), raised=error)


def users_frames(error: BaseException) -> TracebackType | None:
    """Return an error's traceback without our frames, whose arguments pytest would print unmasked."""
    entries, entry, kept = [], error.__traceback__, None
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    for entry in reversed(entries):
        if not is_plumbing(entry.tb_frame.f_code.co_filename):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept


def users_line(root: Path) -> str:
    """The innermost line of the user's that is running, as `file:line: source`. Empty if there is none."""
    for frame in _frames():
        file = frame.f_code.co_filename
        if owner_of(file) == "user" and Path(file).is_relative_to(root):
            return source_line(file, frame.f_lineno, root)
    return ""


def source_line(file: str, number: int, root: str | Path) -> str:
    """Show a line of source as `file:line: text`."""
    name = Path(file).relative_to(root).as_posix() if Path(file).is_relative_to(root) else file
    return f"{name}:{number}: {linecache.getline(file, number).strip()}"


def _frames() -> Iterator[FrameType]:
    """Yield the frames of every thread and asyncio task, this thread's first.

    A library may connect on a thread or in a task of its own, for which the user's code is waiting.
    """
    for innermost in (sys._getframe(), *sys._current_frames().values()):
        for frame, _ in traceback.walk_stack(innermost):
            if frame.f_code.co_name == "run_forever" and "asyncio" in frame.f_code.co_filename:
                for task in sys.modules["asyncio"].all_tasks(frame.f_locals["self"]):
                    yield from reversed(list(_awaiting(task.get_coro())))
            yield frame


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
