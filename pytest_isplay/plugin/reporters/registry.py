"""What a run needs once it is given any of our options: senders where items run, and reporters where they end up."""

from collections.abc import Callable
from functools import partial

import pytest

from pytest_isplay.plugin.fixtures_only import FixturesOnly
from pytest_isplay.plugin.messages import SENDERS
from pytest_isplay.plugin.options import is_worker, measures_coverage, shows_coverage
from pytest_isplay.plugin.remote_bless import TokenCheck, Tokens
from pytest_isplay.plugin.reporters.empty_runs import EmptyRuns
from pytest_isplay.plugin.reporters.results import ResultsFile
from pytest_isplay.project.discovery import project_file_above
from pytest_isplay.project.layout import real


def register_reporters(config: pytest.Config) -> None:
    option, register = config.option, config.pluginmanager.register
    config.stash[SENDERS] = []
    register(EmptyRuns(config), "isplay-empty-runs")
    if folder := option.isplay_fixtures_only:
        register(FixturesOnly(config, _own_folder(config) if is_worker(config) else folder), "isplay-fixtures-only")
    if option.isplay_results and not is_worker(config):
        register(ResultsFile(), "isplay-results")
    if measures_coverage(config):
        from pytest_isplay.plugin.rule_coverage import CoverageSender

        config.stash[SENDERS].append(CoverageSender())
    if shows_coverage(config) and not is_worker(config):
        from pytest_isplay.plugin.reporters.coverage import Coverage

        register(Coverage(config), "isplay-coverage")
    if option.isplay_bless:
        register(TokenCheck() if is_worker(config) else Tokens(), "isplay-remote-bless")
    if option.isplay_record and not (is_worker(config) or option.collectonly):
        from pytest_isplay.plugin.marked.renewal import Renewal

        register(Renewal(config), "isplay-renewal")
    if option.isplay_review:
        from pytest_isplay.plugin.reviewing import Reviewing

        register(Reviewing(config), "isplay-reviewing")
    if option.isplay_bundle or option.isplay_report:
        _register_evidence(config)


def _own_folder(config: pytest.Config) -> str:
    """The command names the controller's, which a worker elsewhere hasn't got."""
    here = config.invocation_params.dir
    return str(file.parent if (file := project_file_above(here)) else here)


def _register_evidence(config: pytest.Config) -> None:
    from pytest_isplay.plugin.bundling import BundleSender
    from pytest_isplay.plugin.reporters.evidence_files import EvidenceFiles
    from pytest_isplay.report.bundle.shape import Bundle
    from pytest_isplay.report.saving import export_text

    option, register = config.option, config.pluginmanager.register
    names = list(filter(None, (option.isplay_bundle, option.isplay_report)))
    if len({real(config.invocation_params.dir / name) for name in names}) < len(names):
        raise pytest.UsageError("--isplay-bundle and --isplay-report name the same file")
    register(bundle_sender := BundleSender(), "isplay-bundle-sender")
    config.stash[SENDERS].append(bundle_sender)
    files: dict[str, Callable[[Bundle], str]] = {option.isplay_bundle: export_text} if option.isplay_bundle else {}
    if option.isplay_report:
        from pytest_isplay.plugin.reporters.page import page_of
        from pytest_isplay.plugin.walkthroughs import Walkthroughs

        register(walkthroughs := Walkthroughs(bundle_sender), "isplay-walkthroughs")
        config.stash[SENDERS].append(walkthroughs)
        files[option.isplay_report] = partial(page_of, config, bundle_sender)
    if not is_worker(config):
        register(EvidenceFiles(config, bundle_sender, files), "isplay-evidence-files")
