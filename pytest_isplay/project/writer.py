"""The one writer. It scans what it writes, leaves each file wholly old or wholly new, and keeps others' edits."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, Location
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.jsontext import JsonSyntaxError, one_line, parse
from pytest_isplay.model.limits import PythonLimits
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.fixtures import staging_prefix
from pytest_isplay.project.layout import real
from pytest_isplay.project.originals import Originals
from pytest_isplay.project.project import Project
from pytest_isplay.project.text import decode
from pytest_isplay.redact.redactor import Finding, Redactor


class WriteError(IsplayError):
    """An error after which nothing has been written."""


class SecretError(WriteError):
    """What was to be written holds a secret."""


def write_files(
    files: Mapping[Path, str | bytes],
    within: Path,
    redactor: Redactor | None,
    *,
    overwrite: bool = True,
    originals: Originals | None = None,
    name_of: Callable[[Path], str] | None = None,
) -> None:
    """Write all of the files or, as far as a file system allows, none. Each must lie inside `within`.

    Whoever may replace a user's file gives `originals`. If any file has changed since then, none is written.

    Messages name them from there, unless `name_of` says otherwise.

    Only an upload or an export goes without a redactor. An export's values were masked before they were encoded,
    and in the encoded text `"password: ","next"` would look like a secret.
    """
    name_of = name_of or (lambda path: (path.relative_to(within) if path.is_relative_to(within) else path).as_posix())
    for path, content in files.items():
        text = content if isinstance(content, str) else decode(content, path.name) if redactor else ""
        _check(path, name_of(path), text, within, redactor, overwrite)
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            target = real(path)
            staged[target] = target.with_name(f"{staging_prefix(target.name)}{os.urandom(8).hex()}.tmp")
            _stage(staged[target], content.encode() if isinstance(content, str) else content, target)
        for path in files:  # As late as can be, since scanning and staging take time.
            if not overwrite:
                _refuse_existing(path, name_of(path))
            elif originals and originals.has_changed(path) and not holds(path, files[path]):
                raise _changed("replaced", name_of(path))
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


def remove_file(path: Path, name: str, originals: Originals) -> None:
    """Delete a file, unless it has changed since it was noted."""
    if not os.path.lexists(path):
        return
    if originals.has_changed(path):
        raise _changed("deleted", name)
    try:
        path.unlink()
    except OSError as error:
        cause = f"can't be deleted: {error.strerror or error}"
        raise WriteError.of(cause, "Check the folder's permissions.", Location(name)) from None


def holds(path: Path, content: str | bytes) -> bool:
    """Whether writing would leave a file as it is."""
    try:
        return path.read_bytes() == (content.encode() if isinstance(content, str) else content)
    except OSError:
        return False


def _changed(done: str, name: str) -> WriteError:
    cause = f"has changed since this command began work on it, so it wasn't {done}"
    return WriteError.of(cause, "The other change is kept. Run the command again.", Location(name))


def _refuse_existing(path: Path, name: str) -> None:
    if os.path.lexists(path):
        raise WriteError.of("exists already", "Move it away, or choose another name.", Location(name))


def _check(path: Path, name: str, text: str, within: Path, redactor: Redactor | None, overwrite: bool) -> None:
    where = Location(name)
    if "\0" in str(path) or not real(path).is_relative_to(real(within)):
        raise WriteError.of("lies outside the folder to be written", "Check its name, and any link.", where)
    if any(map(os.path.islink, (real(path), *real(path).parents))):
        raise WriteError.of("leads into a loop of symbolic links", "Correct the link, or remove it.", where)
    if not overwrite:
        _refuse_existing(path, name)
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
    """Write scratch files, with the folder's `.gitignore`. The names start at the project's folder."""
    named = {**files, f"{SCRATCH}/.gitignore": "*\n"}
    write_files({project.root / name: content for name, content in named.items()}, project.root, redactor)
