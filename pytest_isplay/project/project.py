"""A project: its settings, its files, and what they name."""

from __future__ import annotations

import copy
import glob
import os
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec.structs import asdict, replace

from pytest_isplay.model.diagnostics import Diagnostic, InputError, LoadError, Location
from pytest_isplay.model.limits import DEFAULT_LIMITS, PythonLimits
from pytest_isplay.project.config import Config, read_config
from pytest_isplay.project.discovery import misnamed_projects, project_file_above
from pytest_isplay.project.documents import Document
from pytest_isplay.project.layout import Layout, absolute, leads_back
from pytest_isplay.project.modules import ProjectModules, required_parameters
from pytest_isplay.project.precedents import read_precedent
from pytest_isplay.project.text import read_text
from pytest_isplay.project.timeline import Timeline, parse_timeline, read_timeline
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.sandbox.policy import Allow
from pytest_isplay.world.mappers import Mapper, mappers_of

if TYPE_CHECKING:
    from pytest_isplay.world.rulebook import Rulebook

Role: TypeAlias = Literal["evaluator", "shadow", "mappers", "agent", "block"]
"""The setting that names the code to be run. A `block` is code that its caller runs, and takes no fixtures."""

_DEFAULT_RULES = ("*.rules", "rules/**/*.rules")
_FRAMES_PER_LEVEL = 4


def find_project(path: str | os.PathLike[str] = ".") -> Project:
    """The project that a file or a folder belongs to. Nothing of it is loaded yet."""
    start = absolute(path)
    file = project_file_above(start)
    if file is None:
        cause = f"no isplay.toml, or pyproject.toml with [tool.isplay], is in or above `{os.fspath(path)}`"
        details = tuple(f"{file.name}: {fault}" for file, fault in misnamed_projects(start))
        remedy = "Go to a project's folder, or start one:"
        raise LoadError(Diagnostic(cause, details=details, remedy=remedy, command=("isplay", "init")))
    return Project(file)


class Project(Layout):
    """A project's settings, rules and code. Each part loads on first use, and raises LoadError if it can't."""

    def __init__(self, file: Path, *, exists: bool = True) -> None:
        """Read the project file.

        A project that doesn't exist has the default settings and no rules, for files that lie in no project.
        """
        self._error: LoadError | None = None
        config, self._document = Config(), Document(file.name, "", {})
        try:
            if exists:
                config, self._document = read_config(file)
        except LoadError as error:  # The defaults still tell which files are fixtures, so those fail, and don't vanish.
            self._error = error
        super().__init__(file, config)
        self.exists, self.modules = exists, ProjectModules(self.root)
        self._fixture_names: dict[Role, tuple[str, ...]] = {}
        self.name = self.config.name or self.root.name
        self.runs_python = bool(self.config.evaluator or self.config.mappers)
        self.limits, self.kind_field = self.config.limits, self.config.kind_field
        if self.config.evaluator:
            self.limits = PythonLimits(**asdict(self.limits))
        if self.limits.nesting > DEFAULT_LIMITS.nesting:
            sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + _FRAMES_PER_LEVEL * self.limits.nesting))

    def check_config(self) -> None:
        if self._error:
            raise self._error

    def states(self, key: str) -> bool:
        """Whether the project file has a key, or leaves it to its default."""
        return key in self._document.value

    def setting(self, *keys: str) -> Location:
        """Where a key of the project file is."""
        return self._document.locate(*(("app",) if self.config.app and keys == ("evaluator",) else keys))

    def redactor(self) -> Redactor:
        """Make a fresh redactor. A redactor learns, and one fixture's secrets mustn't change another's result."""
        return Redactor(self.config.redact)

    def read_timeline(self, path: Path, name: str = "") -> Timeline:
        timeline = read_timeline(path, name or self.name_of(path), self.kind_field, self.limits, self.root)
        if self.config.evaluator and self.holds_fixtures((path := absolute(path)).parent):
            timeline.precedent = read_precedent(self.fixture(path), timeline, self.config, self.limits)
        return timeline

    def parse_timeline(self, text: str, name: str) -> Timeline:
        return parse_timeline(text, name, self.kind_field, self.limits, self.root)

    def rule_files(self, patterns: Iterable[str]) -> list[Path]:
        found: list[Path] = []
        for pattern in patterns:
            matches = glob.glob(_any_case_suffix(pattern.replace("\\", "/")), root_dir=self.root, recursive=True)  # noqa: PTH207
            files = [path for match in sorted(matches) if not (path := absolute(self.root / match)).is_dir()]
            files = [file for file in files if not any(map(leads_back, file.parents[: -len(self.root.parts)]))]
            if not files and pattern not in _DEFAULT_RULES:
                remedy = "Paths start at the project's folder."
                raise LoadError(self._document.problem(f"`{pattern}` matches no file", remedy, pattern))
            found += files
        return list(dict.fromkeys(found))

    @cached_property
    def own_rule_files(self) -> list[Path]:
        config = self.config
        if config.evaluator or not self.exists:
            return []
        shared = _DEFAULT_RULES if config.rules is None else config.rules
        files = self.rule_files([*shared, *(pattern for agent in config.agents.values() for pattern in agent.rules)])
        return [file for file in files if file not in self.policy_files]

    @cached_property
    def policy_files(self) -> list[Path]:
        return self.rule_files(self.config.policies)

    @cached_property
    def policy(self) -> Rulebook | None:
        """The rules that judge a run, and take no part in it."""
        if not self.config.policies:
            return None
        if not (policy := self.rulebook_from(self.policy_files)).package.rules:
            raise LoadError.of("the policies hold no rule", "Write an `invariant`.", self.setting("policies"))
        return policy

    @cached_property
    def invariants(self) -> dict[str, Callable[..., Any]]:
        return {reference: self.callable_at(reference, "invariants", reference) for reference in self.config.invariants}

    @property
    def has_evaluator(self) -> bool:
        """Whether rules or a user's evaluator decide anything. If not, only an agent can use the fixtures."""
        return bool(self.config.evaluator or self.own_rule_files)

    @cached_property
    def has_only_recordings(self) -> bool:
        """Whether it has an agent or policies, and no evaluator.

        False too if that can't be told, so that an item says why.
        """
        try:
            return bool(self.config.agent or self.config.policies) and not self.has_evaluator
        except LoadError:
            return False

    @cached_property
    def rulebook(self) -> Rulebook | None:
        """The project's loaded rules, or None with a user's evaluator."""
        self.check_config()
        return None if self.config.evaluator else self.rulebook_from(self.own_rule_files)

    def with_rules(self, files: Iterable[Path]) -> Project:
        """The same project with other rule files, loaded."""
        swapped = copy.copy(self)
        swapped.own_rule_files = list(dict.fromkeys(files))
        swapped.rulebook = self.rulebook_from(swapped.own_rule_files)
        return swapped

    @cached_property
    def for_marked_tests(self) -> Project:
        """The same project with only its settings and policies, since a marked test runs in the place of the rest."""
        bare = copy.copy(self)
        bare.config = replace(self.config, app=None, evaluator=None, shadow=None, agent=None, invariants=())
        bare.policy_files, bare.own_rule_files = self.policy_files, []
        bare.has_only_marked_tests = True
        vars(bare).pop("rulebook", None)
        return bare

    @property
    def has_only_settings(self) -> bool:
        """Whether it names nothing that would need fixtures, so that it may be there for marked tests alone."""
        try:
            return not (self.has_evaluator or self.config.agent or self.states("fixtures") or any(self.fixtures()))
        except LoadError:
            return False

    @cached_property
    def has_only_marked_tests(self) -> bool:
        return self.has_only_settings and any(self.recordings())

    def rulebook_from(self, files: Iterable[Path]) -> Rulebook:
        from pytest_isplay.world.rulebook import Rulebook  # A project without rules never loads the language.

        try:
            texts = {self.name_of(path): read_text(path, self.name_of(path)) for path in files}
        except InputError as error:
            raise LoadError(*error.diagnostics) from None
        return Rulebook(texts, self._mappers, self.kind_field, self.limits)

    @cached_property
    def _mappers(self) -> list[Mapper]:
        by_kind: dict[str, Mapper] = {}
        for reference in self.config.mappers:
            where = self.setting("mappers", reference)
            try:
                module = self.modules.module(reference)
            except LoadError as error:
                raise error.at(where) from error.__cause__
            found = [mapper for value in list(vars(module).values()) for mapper in mappers_of(value)]
            if not found:
                remedy = 'Decorate a function with @isplay.mapper("kind", emits=[...]).'
                raise LoadError.of(f"`{reference}` holds no mapper", remedy, where)
            for mapper in found:
                if (first := by_kind.setdefault(mapper.kind, mapper)) != mapper:
                    raise LoadError.of(f"{first} and {mapper} both map `{mapper.kind}`", "Keep one.", where)
        return list(by_kind.values())

    def callable_at(self, reference: str, *keys: str) -> Callable[..., Any]:
        """What a `module:name` setting names. `keys` lead to that setting, for messages."""
        try:
            return self.modules.callable(reference)
        except LoadError as error:
            raise error.at(self.setting(*keys)) from error.__cause__

    @cached_property
    def factories(self) -> dict[Role, Callable[..., Any]]:
        """The factories of users' own evaluator and shadow. The evaluator that `app` stands for is ours."""
        own = None if self.config.app else self.config.evaluator
        references: dict[Role, str | None] = {"evaluator": own, "shadow": self.config.shadow}
        return {role: self.callable_at(reference, role) for role, reference in references.items() if reference}

    @cached_property
    def application(self) -> Callable[..., Any] | None:
        """What `app` names, unless that is Django or a fixture."""
        return self.callable_at(self.config.app, "app") if self.config.app and ":" in self.config.app else None

    @cached_property
    def jobs(self) -> dict[str, Callable[..., Any]]:
        return {kind: self.callable_at(reference, "jobs", kind) for kind, reference in self.config.jobs.items()}

    @property
    def has_second_evaluator(self) -> bool:
        """Whether it has a shadow. One that is the evaluator under any name is none."""
        return bool(self.config.shadow) and self.factories["shadow"] != self.factories.get("evaluator")

    def code_of(self, role: Role) -> Callable[..., Any] | None:
        """Return the user's callable for a role.

        Importing an agent may make wrapped calls, so its replay does that first.
        """
        if role == "agent":
            return self.callable_at(self.config.agent or "", role)
        return self.factories.get(role)

    def fixture_names(self, role: Role) -> tuple[str, ...]:
        """The pytest fixtures that a factory or the agent takes."""
        if role == "evaluator" and (app := self.config.app):
            names = ("db",) if app == "django" else (self.config.database, None if ":" in app else app)
            return tuple(dict.fromkeys(filter(None, names)))
        if role not in self._fixture_names:
            code = self.code_of(role)
            self._fixture_names[role] = required_parameters(code, given=int(role == "agent")) if code else ()
        return self._fixture_names[role]

    def load(self) -> None:
        """Load everything that a replay needs."""
        if self.rulebook is None:
            _ = self.factories, self.application, self.jobs, self.rejections, self.invariants, self.policy
        elif not (self.policy or self.has_evaluator or self.config.agent or self.has_only_marked_tests):
            cause = "the project has no rules, evaluator or agent, so its expected files would prove nothing"
            remedy = 'Add a .rules file, or set `evaluator = "module:factory"`.'
            raise LoadError.of(cause, remedy, Location(self.file.name))

    @cached_property
    def allow(self) -> Allow:
        def place(entry: str | Path) -> str:
            return os.path.realpath(self.root / os.path.expanduser(str(entry).replace("\\", "/")))  # noqa: PTH111

        config = self.config
        programs = (place(name) if {"/", "\\"} & set(name) else name.removesuffix(".exe") for name in config.programs)
        return Allow(
            network=tuple(filter(None, map(Address.parse, config.network))),
            writes=tuple(map(place, config.writes)),
            programs=tuple(programs),
            project=(place(self.root), place(self.checkout)),
        )

    @cached_property
    def rejections(self) -> tuple[type[Exception], ...]:
        classes = []
        for reference in self.config.rejections:
            found = self.callable_at(reference, "rejections", reference)
            if not (isinstance(found, type) and issubclass(found, Exception)):
                where = self.setting("rejections", reference)
                raise LoadError.of(f"`{reference}` isn't an exception class", 'Write "module:Class".', where)
            classes.append(found)
        return tuple(classes)


def _any_case_suffix(pattern: str) -> str:
    return pattern.replace("*.rules", "*.[rR][uU][lL][eE][sS]")
