"""Digests of what a run depends on. None of them changes with a checkout's folder or its line endings."""

import ast
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import InputError, LoadError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.config import Config
from pytest_isplay.project.documents import read_json
from pytest_isplay.project.fixtures import File
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.report.exports.formats import Identity
from pytest_isplay.rules.fingerprint import package_digest

_FIRST_KEYS = (
    *("name", "fixtures", "rules", "mappers", "kind_field", "evaluator", "shadow", "volatile", "agent"),
    *("redact", "limits", "tools", "generate", "agents", "composition"),
)
_COUNTED_IF_STATED = ("network", "pytest_fixtures")
"""Stored bundles count these even where they state the default."""
_LATER_KEYS = (("redact", "allow_fields"), ("limits", "reread_bytes"))
"""Within the tables of the first keys."""


def timeline_digest(timeline: Timeline) -> str:
    declared = timeline.declared
    return digest(
        [
            {**observation, "rejected_by": sorted(declared[head])} if head in declared else observation
            for head, observation in enumerate(timeline.observations, 1)
        ]
    )


def files_digest(project: Project, files: Iterable[File]) -> str:
    """Give one digest for several files.

    Of JSON files, by name and parsed value. A missing or unreadable one doesn't count.
    """
    values: JsonObject = {}
    for file in files:
        with suppress(InputError):
            values[file.name] = read_json(file.path, file.name, project.limits, unique_keys=False).value
    return digest(values)


def identity_of(project: Project) -> Identity:
    settings = digest(_settings(project))
    try:
        project.load()
    except LoadError:
        return Identity(None, None, {}, settings)
    rules = package_digest(project.rulebook.package) if project.rulebook else None
    modules = _module_digests(project)
    rules = digest([rules, package_digest(project.policy.package)]) if project.policy else rules
    return Identity(digest({"rules": rules, "modules": modules, "settings": settings}), rules, modules, settings)


def _settings(project: Project) -> JsonObject:
    """A key that format 1 didn't start with counts only where it is set, so that a new one changes no digest."""
    stated: JsonObject = msgspec.to_builtins(project.config, order="deterministic")
    defaults = msgspec.to_builtins(Config())
    counted = {*_FIRST_KEYS, *filter(project.states, _COUNTED_IF_STATED)}
    stated = {key: value for key, value in stated.items() if key in counted or value != defaults[key]}
    if stated.get("steps") is False:  # Stored bundles count it only where it is true.
        del stated["steps"]
    for table, key in _LATER_KEYS:
        if stated[table][key] == defaults[table][key]:
            del stated[table][key]
    for tool in stated["tools"].values():
        if tool["stub"] is None:
            del tool["stub"]
    return stated


def _module_digests(project: Project) -> dict[str, str]:
    """The modules that the project names, and those of its own that they import, however indirectly.

    Imports are read, not run: what a process happens to have imported depends on which items it ran.
    """
    config = project.config
    callables = filter(None, (config.evaluator, config.shadow, config.agent, *config.invariants, *config.jobs.values()))
    references = [*config.mappers, *(reference.rpartition(":")[0] for reference in callables if ":" in reference)]
    waiting = [name.removesuffix(".py").replace("\\", "/").replace("/", ".") for name in references]
    homes = {top: _home(project.root, top) for top in {name.partition(".")[0] for name in waiting}}
    digests, seen = {}, set()
    for name in waiting:
        if name in seen:
            continue
        seen.add(name)
        waiting += filter(None, [name.rpartition(".")[0]])
        if file := _source(homes.get(name.partition(".")[0], project.root), name):
            content = file.read_bytes().replace(b"\r\n", b"\n")
            digests[name] = digest(content.decode("utf-8-sig", "replace"))
            waiting += _imports(content, name if file.stem == "__init__" else name.rpartition(".")[0])
    return dict(sorted(digests.items()))


def _home(root: Path, top: str) -> Path:
    """The folder from which a top-level module is imported. It may be installed, or under `src/`."""
    if not (_source(root, top) or (root / top).is_dir()):
        with suppress(ImportError, ValueError):
            if (spec := importlib.util.find_spec(top)) and (
                place := spec.submodule_search_locations or [spec.origin or ""]
            ):
                return Path(next(iter(place)) or root / top).parent
    return root


def _source(home: Path, name: str) -> Path | None:
    path = home.joinpath(*name.split("."))
    return next((file for file in (path / "__init__.py", Path(f"{path}.py")) if file.is_file()), None)


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Whatever may be a module."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)
