"""An export as text, and as a file."""

from pathlib import Path

import msgspec

from pytest_isplay.model.diagnostics import Location, UsageError
from pytest_isplay.model.jsontext import indented
from pytest_isplay.model.values import Json
from pytest_isplay.project.discovery import PROJECT_FILES, is_sidecar, is_timeline
from pytest_isplay.project.layout import real
from pytest_isplay.project.writer import write_files

SCRATCH_NAME = ".isplay-scratch"
"""A file that the `isplay` command asks its pytest for, and that is no news to the user."""


def plain(shape: object) -> Json:
    """Fields keep their order. The keys of users' objects are sorted, since theirs may vary from run to run."""
    return msgspec.to_builtins(shape, order="deterministic")


def export_text(export: object) -> str:
    return indented(plain(export)) + "\n"


def utf8(text: str) -> bytes:
    """Half a surrogate pair, as in a file's undecodable name, becomes `?`."""
    return text.encode("utf-8", "replace")


def check_destination(path: Path, name: str) -> None:
    if path.exists() and not path.is_file():
        raise UsageError.of("isn't a regular file", "Name the file to write.", Location(name))
    is_source = path.name in PROJECT_FILES or path.suffix.lower() in (".rules", ".py")
    if is_source or is_timeline(path.name) or is_sidecar(path.name):
        cause = "has the name of a project's own file, so no export is written there"
        raise UsageError.of(cause, "Choose another name.", Location(name))


def save(path: Path, name: str, text: str) -> None:
    check_destination(path, name)
    write_files({path: utf8(text)}, real(path).parent, None, name_of=lambda _: name)
