"""The one writer. It scans what it writes, and leaves each file wholly old or wholly new."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.jsontext import JsonSyntaxError, one_line, parse
from pytest_isplay.model.limits import PythonLimits
from pytest_isplay.project.discovery import STAGING_PREFIX, is_timeline
from pytest_isplay.project.project import Project
from pytest_isplay.project.text import decode
from pytest_isplay.redact.redactor import Finding, Redactor


class WriteError(IsplayError):
    """Nothing was written."""


class SecretError(WriteError):
    """What was to be written holds a secret."""


def write_files(
    files: Mapping[Path, str | bytes],
    within: Path,
    redactor: Redactor | None,
    *,
    overwrite: bool = True,
    name_of: Callable[[Path], str] | None = None,
) -> None:
    """Write all of the files or, as far as a file system allows, none. Each must lie inside `within`.

    Messages name them from there, unless `name_of` says otherwise.

    Only an export goes without a redactor. Its values were masked before they were encoded, and in the
    encoded text `"password: ","next"` would look like a secret.
    """
    name_of = name_of or (lambda path: (path.relative_to(within) if path.is_relative_to(within) else path).as_posix())
    for path, content in files.items():
        text = content if isinstance(content, str) else decode(content, path.name)
        _check(path, name_of(path), text, within, redactor, overwrite)
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            target = path.resolve()
            staged[target] = target.with_name(f"{STAGING_PREFIX}{os.urandom(8).hex()}.tmp")
            _stage(staged[target], content.encode() if isinstance(content, str) else content, target)
        for path, temporary in staged.items():
            temporary.replace(path)
    except OSError as error:
        cause = f"can't be written: {error.strerror or error}"
        remedy = "The file is as it was. Check the folder's permissions and the free space."
        raise WriteError.of(cause, remedy, Location(name_of(path))) from None
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()


def _check(path: Path, name: str, text: str, within: Path, redactor: Redactor | None, overwrite: bool) -> None:
    where = Location(name)
    if "\0" in str(path) or not path.resolve().is_relative_to(within.resolve()):
        raise WriteError.of("lies outside the folder to be written", "Check its name, and any link.", where)
    if not overwrite and os.path.lexists(path):
        raise WriteError.of("exists already", "Move it away, or choose another name.", where)
    if redactor and (findings := secrets_in(text, path.name, redactor)):
        raise SecretError(*(secret_problem(finding, Location(name, line)) for line, finding in findings))


def _stage(temporary: Path, content: bytes, target: Path) -> None:
    temporary.parent.mkdir(parents=True, exist_ok=True)
    with temporary.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, temporary)


@collector_paused()
def secrets_in(text: str, name: str, redactor: Redactor) -> list[tuple[int, Finding]]:
    """Findings with their lines, or 0. JSON is scanned as values, since configured fields are paths."""
    if is_timeline(name):
        return [
            (number, finding) for number, line in enumerate(text.split("\n"), 1) for _, finding in _scan(line, redactor)
        ]
    return _scan(text, redactor) if name.lower().endswith(".json") else redactor.text_findings(text)


def _scan(text: str, redactor: Redactor) -> list[tuple[int, Finding]]:
    try:
        return [(0, finding) for finding in redactor.findings(parse(text, PythonLimits()))]
    except (JsonSyntaxError, InputError):
        return redactor.text_findings(text)


def secret_problem(finding: Finding, where: Location, within: str = "") -> Diagnostic:
    place = f" at `{finding.path}`" if finding.path else ""
    remedy = f'If it is a known fake, add "{finding.digest}" to `allow` under [redact].'
    if finding.by_name and finding.path:
        field = ".".join("*" if part.isdigit() or "[REDACTED" in part else part for part in finding.path.split("."))
        remedy += f" If this field never holds a secret, add {one_line(field)} to `allow_fields`."
    return Diagnostic(f"a secret ({finding.rule}){within}{place}", where, remedy=remedy)


SCRATCH = ".isplay"


def save_scratch(project: Project, files: Mapping[str, str], redactor: Redactor) -> None:
    """The names start at the project's folder."""
    named = {**files, f"{SCRATCH}/.gitignore": "*\n"}
    write_files({project.root / name: content for name, content in named.items()}, project.root, redactor)
