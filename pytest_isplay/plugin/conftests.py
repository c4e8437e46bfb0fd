"""What to tell a user whose fixtures fail, or don't reach their replays."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import FunctionType, ModuleType

import pytest

from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError, did_you_mean
from pytest_isplay.project.discovery import project_file_in
from pytest_isplay.project.project import Project
from pytest_isplay.project.stage import Role
from pytest_isplay.world.user_code import user_failure


@contextmanager
def fixture_failure(project: Project, role: Role) -> Iterator[None]:
    """A fixture that skips skips the item, as it would a test."""
    try:
        yield
    except pytest.FixtureLookupError as error:
        raise LoadError(_not_found(project, role, error)) from None
    except (IsplayError, pytest.exit.Exception, pytest.xfail.Exception):
        raise
    except (Exception, pytest.fail.Exception) as error:
        problem = user_failure(f"a pytest fixture of the {role}", error)
        raise LoadError(replace(problem, where=project.setting(role))) from error


def _not_found(project: Project, role: Role, error: pytest.FixtureLookupError) -> Diagnostic:
    name, where = error.argname or "", project.setting(role)
    if error.msg:
        return Diagnostic(error.msg, where)
    known = re.search(r"available fixtures: (.*)", error.formatrepr().errorstring)
    remedy = did_you_mean(name, known[1].split(", ") if known else ())
    remedy = f"{remedy} Parameters without defaults are fixtures: define it in a conftest.py, or give it a default."
    for file in (file for depth in ("*", "*/*") for file in project.root.glob(f"{depth}/conftest.py")):
        if re.search(rf"def {re.escape(name)}\(".encode(), file.read_bytes()):
            remedy = f"It is in {project.name_of(file)}. {_bring_together(project, file)}."
    return Diagnostic(f"the {role} needs the pytest fixture `{name}`, which isn't found", where, remedy=remedy.strip())


def _bring_together(project: Project, conftest: Path) -> str:
    folder = project.name_of(conftest.parent)
    return f'That applies only within {folder}/: move the timelines there, with `fixtures = ["{folder}/fixtures"]`'


def missed_autouse(item: pytest.Item, project: Project, *, gets_fixtures: bool) -> list[str]:
    """Such a fixture is often all that keeps tests off a real database or service."""
    if project.config.pytest_fixtures is False:
        return []
    return list(_missed(item.config, project, item.path.parent, gets_fixtures))


@lru_cache(maxsize=16)
def _missed(config: pytest.Config, project: Project, folder: Path, gets_fixtures: bool) -> tuple[str, ...]:
    notes = []
    for plugin in config.pluginmanager.get_plugins():
        file = Path(vars(plugin).get("__file__") or "") if isinstance(plugin, ModuleType) else Path()
        applies = file.name == "conftest.py" and folder.is_relative_to(file.parent)
        beside = (
            file.name == "conftest.py" and file.parent.parent == project.root and project_file_in(file.parent) is None
        )
        if ((not gets_fixtures) if applies else beside) and (names := list(_autouse_in(plugin))):
            steps = ["Set `pytest_fixtures = true` in the project file"] * (not gets_fixtures)
            steps += [_bring_together(project, file)] * (not applies)
            steps += ["Or set `pytest_fixtures = false` if they don't matter"] * (not gets_fixtures)
            missed = (
                f"replays don't get the autouse {', '.join(f'`{name}`' for name in names)} of {project.name_of(file)}"
            )
            notes.append(". ".join([missed, *steps]))
    return tuple(sorted(notes))


def _autouse_in(conftest: object) -> Iterator[str]:
    for name, value in list(vars(conftest).items()):
        if type(value) is FunctionType or type(value).__name__ == "FixtureFunctionDefinition":
            marker = vars(value).get("_fixture_function_marker") or vars(value).get("_pytestfixturefunction")
            if marker and marker.autouse:
                yield name
