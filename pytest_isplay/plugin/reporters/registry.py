"""Which of our reporters a run needs. Each is a small plugin of its own."""

from collections.abc import Callable

import pytest

from pytest_isplay.plugin.fixtures_only import FixturesOnly
from pytest_isplay.plugin.remote_bless import TokenCheck, Tokens
from pytest_isplay.plugin.reporters.coverage import register_coverage
from pytest_isplay.plugin.reporters.results import Results, is_worker
from pytest_isplay.plugin.reporters.summary import Summary
from pytest_isplay.project.discovery import project_file_above
from pytest_isplay.report.bundle.shape import Bundle


def register_reporters(config: pytest.Config) -> None:
    """For a run that was given any of our options. A plain run needs none of this."""
    option, register = config.option, config.pluginmanager.register
    if folder := option.isplay_fixtures_only:
        register(FixturesOnly(config, _own_folder(config) if is_worker(config) else folder), "isplay-fixtures-only")
    register(results := Results(config), "isplay-results")
    register(Summary(config, results.records), "isplay-summary")
    register_coverage(config)
    if option.isplay_bless:
        register(TokenCheck() if is_worker(config) else Tokens(), "isplay-remote-bless")
    if option.isplay_bundle or option.isplay_report:
        _register_evidence(config)


def _own_folder(config: pytest.Config) -> str:
    """The command names the controller's, which a worker elsewhere hasn't got."""
    here = config.invocation_params.dir
    return str(file.parent if (file := project_file_above(here)) else here)


def _register_evidence(config: pytest.Config) -> None:
    from pytest_isplay.plugin.reporters.evidence_files import EvidenceFiles
    from pytest_isplay.plugin.reporters.gathering import Gatherer, Surveyor
    from pytest_isplay.report.saving import export_text

    option, register = config.option, config.pluginmanager.register
    names = list(filter(None, (option.isplay_bundle, option.isplay_report)))
    if len({(config.invocation_params.dir / name).resolve() for name in names}) < len(names):
        raise pytest.UsageError("--isplay-bundle and --isplay-report name the same file")
    register(surveyor := Surveyor(), "isplay-surveyor")
    files: dict[str, Callable[[Bundle], str]] = {option.isplay_bundle: export_text} if option.isplay_bundle else {}
    if option.isplay_report:
        from pytest_isplay.plugin.reporters.walkthroughs import Walkthroughs

        register(walkthroughs := Walkthroughs(surveyor), "isplay-walkthroughs")
        files[option.isplay_report] = walkthroughs.page
    if not is_worker(config):
        register(gatherer := Gatherer(surveyor), "isplay-gatherer")
        register(EvidenceFiles(config, gatherer, files), "isplay-evidence-files")
