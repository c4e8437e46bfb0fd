"""The project file: `isplay.toml`, or `[tool.isplay]` in `pyproject.toml`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from pytest_isplay.model.diagnostics import InputError, LoadError, Location
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.pointers import is_pointer
from pytest_isplay.project.discovery import has_our_table
from pytest_isplay.project.documents import Document, read_toml
from pytest_isplay.redact.settings import RedactSettings
from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.world.id_finder import IdSettings, is_id_pointer

EffectClass = Literal["none", "read", "model", "write", "external_mutation", "unknown"]
Capturable = Literal["http", "mcp"]
Text = Annotated[str, Meta(min_length=1)]


class Strict(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The base of every structure that users write."""


class ToolSettings(Strict, frozen=True):
    effect: EffectClass | None = None
    ignore_args: tuple[Text, ...] = ()
    call: Text | None = None
    stub: Any = None


class AgentSettings(Strict, frozen=True):
    rules: tuple[Text, ...] = ()
    exports: tuple[Text, ...] = ()
    sources: tuple[Text, ...] = ()


class CompositionSettings(Strict, frozen=True):
    commute: tuple[Text, ...] = ()


class GenerateSettings(Strict, frozen=True):
    seed: int = 0
    scenarios: Annotated[int, Meta(ge=0)] = 200


class Config(Strict, frozen=True):
    name: Text | None = None
    fixtures: tuple[Text, ...] = ("fixtures",)
    rules: tuple[Text, ...] | None = None
    mappers: tuple[Text, ...] = ()
    kind_field: Text = "kind"
    evaluator: Text | None = None
    app: Text | None = None
    database: Text | None = None
    jobs: dict[str, Text] = {}
    shadow: Text | None = None
    volatile: tuple[Text, ...] = ()
    clock: Text | None = None
    generated_ids: tuple[Text, ...] = ()
    steps: bool | None = None
    """On unless it is false. Only if it is true must a stored file have them."""
    unordered: tuple[Text, ...] = ()
    rollback_ignores: tuple[Text, ...] = ()
    tolerance: Annotated[float, Meta(ge=0, lt=1)] = 0
    rejections: tuple[Text, ...] = ()
    invariants: tuple[Text, ...] = ()
    policies: tuple[Text, ...] = ()
    agent: Text | None = None
    capture: tuple[Capturable, ...] = ("http", "mcp")
    pytest_fixtures: bool = True
    network: tuple[Text, ...] = ()
    writes: tuple[Text, ...] = ()
    programs: tuple[Text, ...] = ()
    redact: RedactSettings = msgspec.field(default_factory=RedactSettings)
    limits: Limits = DEFAULT_LIMITS
    tools: dict[str, ToolSettings] = {}
    generate: GenerateSettings = GenerateSettings()
    agents: dict[str, AgentSettings] = {}
    composition: CompositionSettings = CompositionSettings()


def read_config(file: Path) -> tuple[Config, Document]:
    if file.name != "pyproject.toml" and has_our_table(file.with_name("pyproject.toml")):
        cause = "pyproject.toml has a [tool.isplay] table too, which would be ignored"
        raise LoadError.of(cause, "Keep the settings in one of the two.", Location(file.name))
    try:
        document = read_toml(file, file.name)
        if file.name == "pyproject.toml":
            # Blank the other tables, so that a key is looked for only among ours.
            ours = max(document.text.find("[tool.isplay"), 0)
            text = "\n" * document.text.count("\n", 0, ours) + document.text[ours:]
            document = replace(document, text=text, value=document.value["tool"]["isplay"])
        elif "[tool.isplay" in document.text and "tool" in document.value:
            cause = "only pyproject.toml takes the header [tool.isplay]"
            raise InputError(document.problem(cause, "Here, put the keys at the top.", "tool"))
        config = document.convert(Config)
    except InputError as error:
        raise LoadError(*error.diagnostics) from None
    conflicts = list(_app_conflicts(config))
    if config.app:  # It is an evaluator like any other, with defaults of its own.
        ids = tuple(dict.fromkeys(("uuid", "token", *config.generated_ids)))
        tables = (*config.unordered, "/state/*", "/state/$gone/*")  # It sorts them once their keys have names.
        config = msgspec.structs.replace(config, evaluator=config.app, clock=config.clock or "at")
        config = msgspec.structs.replace(config, generated_ids=ids, unordered=tables)
    if problems := [document.problem(cause, remedy, key) for key, cause, remedy in conflicts or _conflicts(config)]:
        raise LoadError(*problems)
    return config, document


_PLACES = {
    "volatile": ("state", "outputs"),
    "unordered": ("state", "outputs", "queries"),
    "rollback_ignores": ("state",),
    "generated_ids": ("state", "outputs", "queries"),
}


_WITH_RULES = {"shadow": " Rules have a shadow built in.", "invariants": " In rules, write an `invariant`."}


def _app_conflicts(config: Config) -> Iterator[tuple[str, str, str]]:
    for key in ("database", "jobs"):
        if getattr(config, key) and not config.app:
            yield key, f"`{key}` is for a web application", "Set `app`, or remove it."
    for key in ("evaluator", "rules", "mappers", "agents"):
        if config.app and getattr(config, key):
            yield key, f"`{key}` has no effect beside `app`, which is the evaluator", "Remove one of them."
    if config.app and not (":" in config.app or config.app.isidentifier()):
        yield (
            "app",
            f"`{config.app}` names no application",
            'Write "django", "module:name", or a pytest fixture\'s name.',
        )
    if config.database and config.app == "django":
        yield "database", "Django's databases are found without `database`", "Remove it."
    elif config.database and not config.database.isidentifier():
        remedy = "Write a fixture that returns the engine or the session in conftest.py, and give its name."
        yield "database", f"`{config.database}` isn't the name of a pytest fixture", remedy


def _evaluator_conflicts(config: Config) -> Iterator[tuple[str, str, str]]:
    for key in ("shadow", *_PLACES, "clock", "steps", "tolerance", "rejections", "invariants"):
        if getattr(config, key) and not config.evaluator:
            remedy = "Set `evaluator`, or remove it." + _WITH_RULES.get(key, "")
            yield key, f"`{key}` is for your own evaluator", remedy
    for key, roots in _PLACES.items():
        for pointer in filter(is_id_pointer if key == "generated_ids" else None, getattr(config, key)):
            if not (is_pointer(pointer) and re.match(rf"/({'|'.join(roots)})(/|$)|/\*\*/.", pointer)):
                yield key, f"`{pointer}` isn't a place in the output", f"Start it with /{', /'.join(roots)} or /**."
    for count, pattern in enumerate(config.generated_ids, 1):
        try:
            re.compile("" if is_id_pointer(pattern) else pattern)
            fault = "matches empty text" if IdSettings(config.generated_ids[:count]).pattern().match("") else ""
        except re.error as error:
            fault = f"isn't a regular expression that can be used: {error.msg}"
        if fault:
            remedy = 'Write "uuid", a pointer such as "/outputs/*/value/id", or a pattern such as "ord_[0-9a-f]{8}".'
            yield "generated_ids", f"`{pattern}` {fault}", remedy
            break


def _allowance_conflicts(config: Config) -> Iterator[tuple[str, str, str]]:
    for entry in config.network:
        if Address.parse(entry) is None:
            remedy = 'Write "host", "host:port", "[::1]:port" or a socket\'s path.'
            yield "network", f"`{entry}` isn't an address", remedy
    for entry in config.writes:
        if re.search(r"[*?\0]", entry):
            yield "writes", f"`{entry}` isn't a path", 'Name a file, or a folder for all that is in it: "var/cache".'
    for entry in config.programs:
        if re.search(r"[*?\0]", entry) or (" " in entry and not re.search(r"[/\\]", entry)):
            yield "programs", f"`{entry}` isn't a program", 'Give its name or its path, with no arguments: "pdftotext".'


def _conflicts(config: Config) -> Iterator[tuple[str, str, str]]:
    for key in ("rules", "mappers", "agents"):
        if config.evaluator and getattr(config, key):
            yield (
                key,
                f"`{key}` has no effect beside `evaluator`, which takes the place of rules",
                "Remove one of them.",
            )
    yield from _evaluator_conflicts(config)
    yield from _allowance_conflicts(config)
    for folder in config.fixtures:
        if PureWindowsPath(folder).anchor or ".." in PureWindowsPath(folder).parts:
            yield "fixtures", f"`{folder}` isn't inside the project", "A file belongs to the nearest project above it."
