"""The settings around a path, for commands that also work without a project."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pytest_isplay.cli.console import Console
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.project.config import Config
from pytest_isplay.project.discovery import project_file_above
from pytest_isplay.project.project import Project, absolute
from pytest_isplay.project.writer import WriteError, write_files
from pytest_isplay.redact.redactor import Redactor


@dataclass(frozen=True)
class Surroundings:
    project: Project | None
    config: Config

    @classmethod
    def of(cls, path: Path, console: Console) -> Self:
        if project_file_above(absolute(path)) is None:
            console.mind(None)
            return cls(None, Config())
        project = console.project(path)
        return cls(project, project.config)

    def name_of(self, path: Path) -> str:
        return self.project.name_of(absolute(path)) if self.project else path.as_posix()

    def redactor(self) -> Redactor:
        return Redactor(self.config.redact)

    def write(self, files: Mapping[Path, str | bytes], folder: Path, *, overwrite: bool) -> None:
        try:
            write_files(files, folder, self.redactor(), overwrite=overwrite)
        except WriteError as error:  # The writer names files from `folder`.
            places = ((problem, problem.where or Location("")) for problem in error.diagnostics)
            raise type(error)(
                *(replace(problem, where=replace(at, file=self.name_of(folder / at.file))) for problem, at in places)
            ) from None
