"""Finding a folder's web application, for `isplay init`. Its source is read, and never run."""

import ast
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from pytest_isplay.model.jsontext import one_line

_FRAMEWORKS: Final = ("FastAPI", "Starlette", "Flask")
_ENGINES: Final = ("create_engine", "create_async_engine")
_SKIPPED: Final = re.compile(r"tests?|test_.*|docs|examples?|scripts|migrations|alembic|node_modules|site-packages")
_PYTEST_FILES: Final = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_TIMELINE: Final = """\
# Each line is a request. `as` names a client that keeps its cookies, `$save` names a value, and `$expect` checks one:
# {"kind": "POST /orders", "as": "ada", "json": {"seats": 2}, "$save": {"order": "body.id"}}
# {"kind": "GET /orders/{{order}}", "as": "bob", "$expect": {"status": 404}}
"""
_CONFTEST: Final = '''\
import pytest


@pytest.fixture
def database({parameter}):
    """The application's own engine. Whatever a replay writes through it is rolled back."""
{body}
'''
_NO_DATABASE: Final = (
    "If it uses SQLAlchemy, set `database` to a pytest fixture that gives its engine. "
    "With plain sqlite3, have a pytest fixture create the database's file."
)
_OWN_DATABASE: Final = (
    "Replays use the application's own database, which needs its tables, and commit nothing to it. "
    "Its rows show in ids and pages, so keep it empty, or give a test database in {}/conftest.py."
)
_OWN_RUNNER: Final = "pytest doesn't use your TEST_RUNNER. Set what it sets in an autouse fixture, with `settings`."


@dataclass
class Starter:
    files: dict[str, str]
    timelines: str
    """Their folder."""
    to_do: list[str] = field(default_factory=list)
    """What is left to the user."""


class _Found(NamedTuple):
    module: str
    name: str
    is_function: bool = False


def web_starter(folder: Path) -> Starter | None:
    """Return the settings and a first timeline, if the folder has an application."""
    if settings := _django_settings(folder):
        return _for_django(folder, settings)
    sources = dict(_modules(folder))
    app = next(_made_by(_FRAMEWORKS, sources), None)
    if app is None:
        return None
    folder_of_tests = _with_an_app_fixture(folder)
    given = f"{app.module}:{app.name}" if folder_of_tests is None else "app"
    timelines = f"{folder_of_tests}/fixtures" if folder_of_tests else "fixtures"
    starter = _starter(given, _first_route(sources[app.module]), timelines)
    conftest = {name: tree for name, tree in sources.items() if name == "conftest"}
    if fixture := next((found for found in _made_by(_ENGINES, conftest, any_function=True) if found.is_function), None):
        starter.files["isplay.toml"] += f"database = {one_line(fixture.name)}\n"
    elif body := _engine_source(app, sources, is_fixture=given == "app"):
        starter.files["isplay.toml"] += 'database = "database"\n'
        starter.files[f"{timelines}/conftest.py"] = _CONFTEST.format(
            parameter="app" if given == "app" else "", body="\n".join(f"    {line}".rstrip() for line in body)
        )
        if given != "app":
            starter.to_do.append(_OWN_DATABASE.format(timelines))
    elif given != "app" or any("sqlalchemy" in ast.unparse(tree).lower() for tree in sources.values()):
        starter.to_do.append(_NO_DATABASE)
    return starter


def _starter(app: str, route: str, timelines: str = "fixtures") -> Starter:
    line, settings = one_line({"kind": f"GET {route}", "at": "2026-03-02T09:00:00Z"}), f"app = {one_line(app)}\n"
    if timelines != "fixtures":
        settings += f"fixtures = {one_line([timelines])}\n"
    return Starter({"isplay.toml": settings, f"{timelines}/first_request.jsonl": f"{_TIMELINE}{line}\n"}, timelines)


def _with_an_app_fixture(folder: Path) -> str | None:
    """Find the folder whose conftest has the customary fixture `app`, which sets the application up for tests."""
    fixture = re.compile(r"(?m)^@[\w.]*fixture\b.*\n(async )?def app\(")
    return next((name for name in ("", "tests", "test") if fixture.search(_text(folder / name / "conftest.py"))), None)


def _django_settings(folder: Path) -> str | None:
    found = re.search(r"""DJANGO_SETTINGS_MODULE["']\]?\s*[,=]\s*["']([\w.]+)["']""", _text(folder / "manage.py"))
    return found[1] if found else None


def _for_django(folder: Path, settings: str) -> Starter:
    starter, texts = _starter("django", "/"), {name: _text(folder / name) for name in _PYTEST_FILES}
    configured = [name for name, text in texts.items() if re.search(r"(?m)^\[(tool[.:])?pytest", text)]
    if not configured:
        starter.files["pytest.ini"] = f"[pytest]\nDJANGO_SETTINGS_MODULE = {settings}\n"
    elif not re.search("DJANGO_SETTINGS_MODULE|--ds", texts[configured[0]]):
        starter.to_do.append(f"Among pytest's settings in {configured[0]}, set DJANGO_SETTINGS_MODULE to {settings}.")
    if re.search(r"(?m)^TEST_RUNNER\b", _text(folder / f"{settings.replace('.', '/')}.py")):
        starter.to_do.append(_OWN_RUNNER)
    return starter


def _engine_source(app: _Found, sources: dict[str, ast.Module], *, is_fixture: bool) -> list[str]:
    """Return the lines of a fixture that gives the application's engine."""
    for module, name, _ in (found for found in _made_by(_ENGINES, sources) if not found.is_function):
        return [f"from {module} import {name}", "", f"return {name}"]
    for module, name, _ in (found for found in _made_by(["SQLAlchemy"], sources) if not found.is_function):
        if is_fixture:
            return [f"from {module} import {name}", "", "with app.app_context():", f"    return {name}.engine"]
        context = f"with {app.name}{'()' if app.is_function else ''}.app_context():"
        imports = sorted([f"from {app.module} import {app.name}", f"from {module} import {name}"])
        return [*imports, "", context, f"    return {name}.engine"]
    return []


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def _modules(folder: Path) -> Iterator[tuple[str, ast.Module]]:
    """Yield those that may matter, by their names, the shallowest first."""
    paths: list[Path] = []
    for parent, folders, files in os.walk(folder):
        is_venv = "pyvenv.cfg" in files
        folders[:] = [name for name in folders if name.isidentifier() and not (is_venv or _SKIPPED.fullmatch(name))]
        paths += (Path(parent, name) for name in files if name.endswith(".py") and not name.startswith("test_"))
    for path in sorted(paths, key=lambda path: (len(path.parts), path)):
        parts = path.relative_to(folder).with_suffix("").parts
        name = ".".join(parts).removeprefix("src.").removesuffix(".__init__")
        if re.search("|".join((*_FRAMEWORKS, *_ENGINES, "SQLAlchemy")), text := _text(path)):
            with suppress(SyntaxError, ValueError):
                yield name, ast.parse(text)


def _made_by(makers: Collection[str], sources: dict[str, ast.Module], any_function: bool = False) -> Iterator[_Found]:
    """Yield each global that one of these calls makes: variables first, and then functions that need no arguments."""
    statements = [(module, each) for module, tree in sources.items() for each in tree.body]
    for module, statement in statements:
        yield from (_Found(module, name) for name, value in _assigned(statement) if _calls(value, makers))
    for module, statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            is_callable = any_function or len(statement.args.args) == len(statement.args.defaults)
            if is_callable and any(_calls(node, makers) for node in ast.walk(statement)):
                yield _Found(module, statement.name, is_function=True)


def _assigned(statement: ast.stmt) -> Iterator[tuple[str, ast.AST | None]]:
    """Yield each name that a statement sets, with its value, as in `app, engine = Flask(), create_engine()` too."""
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        pairs = zip(
            getattr(target, "elts", [target]), getattr(statement.value, "elts", [statement.value]), strict=False
        )
        yield from ((name.id, value) for name, value in pairs if isinstance(name, ast.Name))


def _calls(node: ast.AST | None, makers: Collection[str]) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in makers


def _first_route(tree: ast.Module) -> str:
    """Return a path that takes a GET and no parameter."""
    pattern = re.compile(r"app\.(?:get|route)\('(/[\w./-]*)'(?!.*methods=)")
    routes = (
        pattern.match(ast.unparse(each)) for node in ast.walk(tree) for each in getattr(node, "decorator_list", ())
    )
    return next((route[1] for route in routes if route), "/")
