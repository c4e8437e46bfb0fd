"""Finding projects, and telling their files by name.

Every pytest run imports this, so it imports only the standard library, and little of that.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

PROJECT_FILES = ("isplay.toml", "pyproject.toml")
TIMELINE_SUFFIXES = (".jsonl", ".ndjson")
SIDECAR_SUFFIXES = (".expected.json", ".queries.json", ".branches.json")
RECORDINGS = "recordings"
STAGING_PREFIX = ".isplay-staged-"

_NEAR_SIDECAR = r"\.(quer(y|ys|ies)|branch(es|s)?|expect(s|ed)?)\.(json[c5]?|ya?ml|toml)$"
_NEAR_TIMELINE = r"\.((jsonl|ndjson)\.\w+|jsonlines?|json-l|ldjson|jl|jsnol|josnl)$"
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")


def is_timeline(name: str) -> bool:
    return name.lower().endswith(TIMELINE_SUFFIXES)


def is_sidecar(name: str) -> bool:
    return name.lower().endswith(SIDECAR_SUFFIXES)


def is_misnamed_sidecar(name: str) -> bool:
    """Such as `x.query.json`, whose checks would silently never run. Most suites needn't compile the pattern."""
    return (
        not name.endswith(".py") and not is_sidecar(name) and re.search(_NEAR_SIDECAR, name, re.IGNORECASE) is not None
    )


def is_misnamed_timeline(name: str) -> bool:
    return (
        not name.endswith(".py") and not is_sidecar(name) and re.search(_NEAR_TIMELINE, name, re.IGNORECASE) is not None
    )


def module_of(recording: Path) -> Path | None:
    """Give the module of tests that a file lies beside, if it is named `recordings/MODULE/TEST.jsonl`."""
    folder = recording.parent
    if recording.suffix != ".jsonl" or folder.parent.name != RECORDINGS or recording.name.startswith("."):
        return None
    return folder.parent.with_name(f"{folder.name}.py")


def recordings_below(folder: Path) -> Iterator[Path]:
    """Yield the recordings of marked tests, but not those of another project."""
    for parent, folders, files in os.walk(folder):
        path = Path(parent)
        kept = (name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
        folders[:] = sorted(name for name in kept if not project_file_in(path / name))
        if path.parent.name == RECORDINGS:
            yield from (path / name for name in sorted(files) if (test := module_of(path / name)) and test.is_file())


def split_argument(argument: str) -> tuple[str, str, str]:
    """Partition a pytest argument at the `::` after its path. The name of a timeline may hold one too."""
    if "::" in argument:
        for suffix in re.finditer(r"\.(jsonl|ndjson|json)(?=::|$)", argument, re.IGNORECASE):
            if os.path.isfile(path := argument[: suffix.end()]):  # noqa: PTH113 - it never raises
                return path, argument[len(path) : len(path) + 2], argument[len(path) + 2 :]
    return argument.partition("::")


def misnamed_projects(folder: Path) -> Iterator[tuple[Path, str]]:
    """Files that may have been meant to make the folder a project, each with what is wrong."""
    for file in sorted(folder.iterdir()) if folder.is_dir() and not project_file_in(folder) else ():
        if re.fullmatch(r"\.?(pytest[-_])?isplay\.(toml|ya?ml|ini|cfg)(\.txt)?", file.name, re.IGNORECASE):
            yield file, "this isn't read. The project file is isplay.toml."
        elif file.name in ("pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg"):
            try:
                text = file.read_text(encoding="utf-8", errors="replace")
            except OSError as error:
                yield file, f"this can't be read: {error.strerror}."
                continue
            if header := re.search(r"^\[[\w.:-]*(?<!d)isplay\]", text, re.MULTILINE | re.IGNORECASE):
                yield file, f"{header[0]} isn't read. Write [tool.isplay], in pyproject.toml."


def project_file_in(folder: Path) -> Path | None:
    own, shared = (folder / name for name in PROJECT_FILES)
    if os.path.lexists(own) and not os.path.isdir(own):  # noqa: PTH112 - a broken link fails to load, and so is seen
        return own
    return shared if has_our_table(shared) else None


def has_our_table(pyproject: Path) -> bool:
    try:
        content = pyproject.read_bytes()
    except (OSError, ValueError):
        return False
    if "isplay" not in (text := content.decode(json.detect_encoding(content), "replace")):
        return False
    import tomllib

    try:
        return "isplay" in tomllib.loads(text).get("tool", {})
    except tomllib.TOMLDecodeError:  # Loading the project will say what is wrong with it.
        return re.search(r"^\s*\[tool\.isplay\b", text, re.MULTILINE) is not None


def names_python(file: Path) -> bool:
    """Whether a project file may name code of the user's. It is asked before anything of ours is worth importing."""
    try:
        content = file.read_bytes()
    except OSError:
        return False
    text = content.decode(json.detect_encoding(content), "replace")
    return re.search(r"""^\W*(evaluator|app|mappers|agent)["']?\s*=""", text, re.MULTILINE) is not None


def project_file_above(folder: Path) -> Path | None:
    """The nearest project file in or above a folder."""
    return next(filter(None, map(project_file_in, (folder, *folder.parents))), None)


def project_files_below(folder: Path) -> list[Path]:
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
        if not set(PROJECT_FILES).isdisjoint(files) and (file := project_file_in(Path(parent))):
            found.append(file)
    return found
