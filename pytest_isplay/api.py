"""The way in for production code."""

import os
from pathlib import Path

from pytest_isplay.harness.worlds import production_world
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.project import project as projects
from pytest_isplay.world.base import World


class Project:
    """A loaded project, as `load` gives it."""

    def __init__(self, project: projects.Project) -> None:
        self._project = project
        self.name: str = project.name
        self.root: Path = project.root

    def world(self) -> World:
        """A clean world at head 0. Worlds share nothing but the rules."""
        return production_world(self._project)


def load(path: str | os.PathLike[str] = ".") -> Project:
    """Load and check the project that a folder or a file belongs to. Raises LoadError."""
    if not Path(path).exists():
        raise LoadError.of(f"`{os.fspath(path)}` doesn't exist", "Give the project's folder.")
    project = projects.find_project(path)
    project.load()
    return Project(project)
