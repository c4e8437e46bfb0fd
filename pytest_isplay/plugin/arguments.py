"""What the command line names: a sidecar stands for its timeline, and a stray timeline gets a reason."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import SupportsIndex

import pytest

from pytest_isplay.plugin.state import RunState
from pytest_isplay.project.discovery import is_sidecar, is_timeline, project_file_above, split_argument
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project


class _WholePath(str):
    """An argument that keeps its path whole when pytest splits it.

    pytest ends an argument's path at the first `[` or `::`, even in the name of a file.
    """

    __slots__ = ()

    def __str__(self) -> str:
        return self

    def partition(self, separator: str) -> tuple[str, str, str]:
        if separator != "[":
            return super().partition(separator)
        path, colons, selection = split_argument(self[:])
        name, bracket, rest = selection.partition("[")
        return _WholePath(path + colons + name), bracket, rest

    def split(self, sep: str | None = None, maxsplit: SupportsIndex = -1) -> list[str]:
        if sep != "::":
            return super().split(sep, maxsplit)
        path, colons, selection = split_argument(self[:])
        return [path, *selection.split("::")] if colons else [path]


@contextmanager
def named_files(config: pytest.Config) -> Iterator[None]:
    """Have collection take the timelines and sidecars that the command line names, or say why it can't."""
    state, arguments, reasons = RunState.of(config), [], []
    for argument in config.args:
        name, separator, selection = split_argument(argument)
        path = absolute(config.invocation_params.dir / name)
        if is_timeline(name) or is_sidecar(name):
            file = project_file_above(path.parent)
            project = state.project(file) if file else None
            if project is None or not project.holds_fixtures(path.parent):
                reasons += [_why_not_collected(name, project)] if path.exists() else []
            elif is_sidecar(name) and (owner := project.folder(path.parent).owner(path.name)):
                argument = f"{Path(name).with_name(owner)}{separator}{selection}"
        arguments.append(_WholePath(argument) if ("[" in name or "::" in name) and path.is_file() else argument)
    config.args[:] = arguments if config.option.keepduplicates else dict.fromkeys(arguments)
    try:
        yield
    except pytest.UsageError as error:  # Only now is it clear that no other plugin wanted the file.
        raise pytest.UsageError(*error.args, *reasons) from None


def add_project_files(config: pytest.Config, state: RunState) -> None:
    """Add the file of each project whose fixture folders are all named, since it has the checks of the whole corpus."""
    named = [absolute(config.invocation_params.dir / argument) for argument in config.args]

    def is_named(path: Path) -> bool:
        return any(map(path.is_relative_to, named))

    for file in dict.fromkeys(project_file_above(path) for path in named if os.path.isdir(path)):  # noqa: PTH112
        if file and not is_named(file) and (roots := state.project(file).fixture_roots) and all(map(is_named, roots)):
            config.args.append(str(file))


def _why_not_collected(name: str, project: Project | None) -> str:
    if project is None:
        return f"{name} is in no isplay project: no isplay.toml, or pyproject.toml with [tool.isplay], lies above it"
    folders = ", ".join(project.config.fixtures)
    remedy = f"Move it, or add its folder to `fixtures` in {project.file}"
    return f"{name} is outside its project's fixture folders ({folders}). {remedy}"
