"""`.isplay/`: what we save for a person to look at. It keeps itself out of version control."""

from collections.abc import Mapping

from pytest_isplay.project.project import Project
from pytest_isplay.project.writer import write_files
from pytest_isplay.redact.redactor import Redactor

SCRATCH = ".isplay"


def save_scratch(project: Project, files: Mapping[str, str], redactor: Redactor) -> None:
    """The names start at the project's folder."""
    named = {**files, f"{SCRATCH}/.gitignore": "*\n"}
    write_files({project.root / name: content for name, content in named.items()}, project.root, redactor)
