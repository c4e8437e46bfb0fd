"""What every pytest run loads. It stays small, and imports the rest only when it meets a project."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_isplay.model.garbage import collector_paused, rest_collector, wake_collector
from pytest_isplay.plugin import hookspecs, options
from pytest_isplay.plugin.host.private import spare_rewriting
from pytest_isplay.plugin.inbox import Inbox
from pytest_isplay.project.discovery import (
    PROJECT_FILES,
    RECORDINGS,
    is_misnamed_sidecar,
    is_misnamed_timeline,
    is_sidecar,
    is_timeline,
    module_of,
    names_python,
    project_file_in,
    split_argument,
)

if TYPE_CHECKING:
    from pytest_isplay.plugin.marked.tests import MarkedTests
    from pytest_isplay.plugin.replays import Replayer
    from pytest_isplay.plugin.state import RunState

_NEAREST = pytest.StashKey[dict[Path, Path | None]]()


def _state(config: pytest.Config) -> RunState:
    with collector_paused():
        from pytest_isplay.plugin.state import RunState

    state, name = RunState.of(config), "isplay-snapshot-gate"
    if options.updates_snapshots(config) and not (
        options.SILENT in config.stash or config.pluginmanager.has_plugin(name)
    ):
        from pytest_isplay.plugin.host.snapshot_gate import SnapshotGate

        config.pluginmanager.register(SnapshotGate(state), name)
    return state


def _rest_collector(config: pytest.Config) -> None:
    """Look for no garbage until the first test, since what is imported stays in use."""
    rest_collector()
    config.add_cleanup(wake_collector)


def _watch(config: pytest.Config) -> None:
    from pytest_isplay.plugin.host.reach import watch

    watch(config)


def _project_file(config: pytest.Config, folder: Path) -> Path | None:
    known = config.stash.setdefault(_NEAREST, {})
    if folder not in known:
        known[folder] = project_file_in(folder) or (
            None if folder == folder.parent else _project_file(config, folder.parent)
        )
    return known[folder]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)
    spare_rewriting(pluginmanager)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    early_config.stash[options.SHELL] = list(os.environ)
    here = early_config.invocation_params.dir
    named = [here / split_argument(str(arg))[0] for arg in early_config.known_args_namespace.file_or_dir]
    places = [here, *named, *(early_config.rootpath / path for path in early_config.getini("testpaths"))]
    if files := [file for place in places if (file := _project_file(early_config, place))]:
        _rest_collector(early_config)
    if any(map(names_python, files)):
        _watch(early_config)  # Before the conftests import the application, and it connects.
    yield
    # By now the conftests have added their options.
    early_config.stash[options.PARSER] = parser
    options.translate_short_flags(early_config, parser, args)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["isplay_shell"] = node.config.stash.get(options.SHELL, [])


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "isplay: replay this test from its recording. Timelines' checks have it too")
    options.check_usage(config)
    options.drop_forgotten_bless(config)
    options.drop_forgotten_record(config)
    Inbox(config)
    if options.any_given(config) and options.SILENT not in config.stash:
        from pytest_isplay.plugin.reporters.registry import register_reporters

        register_reporters(config)


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    config = session.config
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS:
        places = (config.rootpath / argument for argument in (".", *config.args))
        for file in filter(None, dict.fromkeys(_project_file(config, place) for place in places)):
            _state(config).mind_testpaths(config, file)
    elif config.option.isplay_verify or config.option.isplay_cross_engines:
        from pytest_isplay.plugin.arguments import add_project_files

        add_project_files(config, _state(config))
    names = [split_argument(arg)[0] for arg in config.args]
    if not any(is_timeline(name) or is_sidecar(name) for name in names):
        return (yield)
    from pytest_isplay.plugin.arguments import named_files

    with named_files(config):
        return (yield)


def pytest_collectstart(collector: pytest.Collector) -> None:
    """Import a module of recorded tests without looking for garbage. A model's SDK is thousands of classes."""
    is_before_the_tests = not collector.session.testscollected
    if is_before_the_tests and isinstance(collector, pytest.Module) and _has_recordings(collector.path):
        _rest_collector(collector.config)


def _has_recordings(module: Path) -> bool:
    return (module.parent / RECORDINGS / module.stem).is_dir()


def _marked_tests(config: pytest.Config) -> MarkedTests:
    _state(config)
    from pytest_isplay.plugin.marked.tests import MarkedTests

    return MarkedTests.of(config)


@pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_collection_modifyitems")
def pytest_collection_modifyitems_first(session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
    tests = [item for item in items if isinstance(item, pytest.Function)]
    has_recordings = any(map(_has_recordings, {test.path for test in tests}))
    if has_recordings or any(test.get_closest_marker("isplay") for test in tests):
        _marked_tests(session.config).adopt(session, items)
    return (yield)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if options.updates_snapshots(config) and any(
        "isplay_snapshot" in getattr(item, "fixturenames", ()) for item in items
    ):
        _state(config)
    tests = [item for item in items if isinstance(item, pytest.Function)]
    for folder in {test.path.parent for test in tests if "isplay_replay" in test.fixturenames}:
        if file := _project_file(config, folder):
            _state(config).project(file)
    if any(map(_may_replay, {test.module for test in tests})):
        _state(config)
        _watch(config)


def _may_replay(module: object) -> bool:
    """Whether a module of tests may use `isplay.replay`, which then needs to know their fixtures."""
    ours = sys.modules["pytest_isplay"]
    names = (ours, vars(ours).get("replay", ours))
    return any(value is name for value in getattr(module, "__dict__", {}).values() for name in names)


def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    file = _project_file(parent.config, path)
    return _state(parent.config).collect_folder(file, path, parent) if file else None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    name = file_path.name
    if name.endswith(".jsonl") and (module := module_of(file_path)) and not module.exists():
        from pytest_isplay.plugin.marked.names import is_ours

        project = _state(parent.config).project_around(file_path.parent)
        if not project.holds_fixtures(file_path.parent) and is_ours(file_path):
            return _marked_tests(parent.config).orphan(parent, file_path)
    if (
        is_timeline(name)
        or is_sidecar(name)
        or is_misnamed_sidecar(name)
        or is_misnamed_timeline(name)
        or name in PROJECT_FILES
    ) and (file := _project_file(parent.config, file_path.parent)):
        return _state(parent.config).collect_file(file, file_path, parent)
    return None


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtestloop() -> Generator[None, object, object]:
    wake_collector()
    return (yield)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if options.SILENT in config.stash:
        return
    if config.option.isplay_bless or any(hasattr(report, "isplay") for report in Inbox.of(config).reports):
        from pytest_isplay.plugin.reporters.annotations import annotate
        from pytest_isplay.plugin.reporters.summary import summarise

        summarise(config, terminalreporter)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            annotate(config, terminalreporter)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "isplay_recording" in metafunc.fixturenames:
        from pytest_isplay.plugin.recordings import parametrize

        parametrize(metafunc, _state(metafunc.config).project_around(metafunc.definition.path.parent))


@pytest.fixture
def isplay_recording(request: pytest.FixtureRequest) -> Any:
    """Runs the test once for each recording of its project, with its `calls`, `usage`, `inputs` and `outputs`."""
    from pytest_isplay.plugin.recordings import recording_for

    return recording_for(request)


@pytest.fixture
def isplay_replay(request: pytest.FixtureRequest) -> Iterator[Replayer]:
    """`isplay_replay(timeline)` replays a file, or a list of observations, and returns the world."""
    from pytest_isplay.plugin.replays import Replayer

    with Replayer(request.node, _state(request.config).project) as replayer:
        replayer.prepare(request)
        yield replayer


@pytest.fixture
def isplay_snapshot(request: pytest.FixtureRequest) -> Any:
    """syrupy's `snapshot` for a replayed world. `--snapshot-update` passes the same gate as bless."""
    if not request.config.pluginmanager.has_plugin("syrupy"):
        pytest.fail("isplay_snapshot needs syrupy: install pytest-isplay with the extra [syrupy]", pytrace=False)
    from pytest_isplay.plugin.snapshots import gated_snapshot

    return gated_snapshot(request)
