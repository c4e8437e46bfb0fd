"""The text of the project's own code, as far as this process has loaded it."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from pytest_isplay.project.project import Project
from pytest_isplay.world.user_code import users_modules


def checkout_of(project: Project) -> Path:
    return next(
        (folder for folder in (project.root, *project.root.parents) if (folder / ".git").exists()), project.root
    )


def sources_of(project: Project) -> list[str]:
    files, checkout = (Path(module.__file__ or "") for module in users_modules()), checkout_of(project)
    return [_text(file, project) for file in (*files, *project.own_rule_files) if file.is_relative_to(checkout)]


@cache
def _text(file: Path, _: Project) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8", errors="replace")
    return ""
