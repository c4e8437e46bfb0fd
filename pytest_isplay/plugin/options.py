"""Our options. The short spellings are translated, never registered, since a second `--bless` would crash pytest."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import pytest

from pytest_isplay.project.discovery import project_file_above, project_files_below

SHORT_FLAGS = {
    "--bless": "--isplay-bless",
    "--all": "--isplay-all",
    "--refresh-recorded-digests": "--isplay-refresh-recorded-digests",
    "--cross-engines": "--isplay-cross-engines",
}
PARSER = pytest.StashKey[pytest.Parser]()
SHELL = pytest.StashKey[list[str]]()
"""The environment's names, before any conftest has added to them."""
DROPPED_BLESS = pytest.StashKey[bool]()
_SPELLINGS = pytest.StashKey[dict[str, str]]()
SILENT = pytest.StashKey[bool]()
"""Set in a run that only lends its items, and reports nothing."""


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup(
        "isplay", "scenario fixtures (--bless and the like work too, where no one else defines them)"
    )
    for flag, text in {
        "--isplay-verify": "also check determinism, the shadow, proofs, secrets, generated scenarios and composition",
        "--isplay-cross-engines": "verify, with the shadow at every head however long the timeline",
        "--isplay-bless": "write the expected files that pass the gate: missing ones, and those of named timelines",
        "--isplay-all": "with --isplay-bless or --isplay-record, rewrite everything selected",
        "--isplay-record": "record the marked tests whose recordings are missing or have diverged, with the model live",
        "--isplay-refresh-recorded-digests": "with --isplay-bless, renew the digests of recorded query results",
        "--isplay-cov": "list the rules that never fired, guards never tripped and queries never checked",
    }.items():
        group.addoption(flag, action="store_true", help=text)
    group.addoption(
        "--isplay-live", action="append", metavar="TOOL", help="with --isplay-record, let this mutating tool really run"
    )
    group.addoption("--isplay-cov-fail-under", type=float, metavar="PERCENT", help="fail below this rule coverage")
    group.addoption("--isplay-bundle", metavar="FILE", help="write the verification bundle, as JSON")
    group.addoption("--isplay-report", metavar="FILE", help="write the report, as one HTML page")
    # Between the `isplay` command and its pytest.
    for private in ("--isplay-results", "--isplay-fixtures-only", "--isplay-review"):
        group.addoption(private, help=argparse.SUPPRESS)


def is_taken(parser: pytest.Parser, flag: str) -> bool:
    try:
        return flag not in parser.parse_known_and_unknown_args([flag])[1]
    except pytest.UsageError:  # It is someone's, and wants a value.
        return True


def translate_short_flags(config: pytest.Config, parser: pytest.Parser, args: list[str]) -> None:
    words = _with_files_read(args)
    free = {flag for flag in SHORT_FLAGS if flag in words and not is_taken(parser, flag)}
    records = "--isplay-record" in words
    if "--bless" not in free and "--isplay-bless" not in words and not records:
        free.discard("--all")
    if free and (records or _may_have_a_project(config, words)):
        args[:] = [SHORT_FLAGS[word] if word in free else word for word in words]


def _with_files_read(args: Sequence[str]) -> list[str]:
    """Replace each `@args.txt` among the arguments with that file's lines."""
    reader = argparse.ArgumentParser(add_help=False, fromfile_prefix_chars="@")
    return [
        word
        for arg in map(str, args)
        for word in (reader.parse_known_args([arg])[1] if arg[:1] == "@" and Path(arg[1:]).is_file() else [arg])
    ]


def was_typed(config: pytest.Config, *prefixes: str) -> bool:
    """Whether an option is on the command line itself, and not left in `addopts` or PYTEST_ADDOPTS."""
    return any(word.startswith(prefixes) for word in _with_files_read(config.invocation_params.args))


def may_write(config: pytest.Config, *flags: str) -> bool:
    """Whether these flags may make the run write.

    A run that is meant to judge mustn't rewrite what it judges by, because of a flag that someone forgot.
    """
    option = config.option
    return not (os.environ.get("CI") or option.isplay_verify or option.isplay_cross_engines) or was_typed(
        config, *flags
    )


def drop_forgotten_bless(config: pytest.Config) -> None:
    option = config.option
    if option.isplay_bless and not may_write(config, "--bless", "--isplay-bless"):
        option.isplay_bless = option.isplay_all = option.isplay_refresh_recorded_digests = False
        config.stash[DROPPED_BLESS] = True


def drop_forgotten_record(config: pytest.Config) -> None:
    option = config.option
    if option.isplay_record and not may_write(config, "--isplay-record"):
        option.isplay_record, option.isplay_live = False, None


def _may_have_a_project(config: pytest.Config, args: list[str]) -> bool:
    here: Path = config.invocation_params.dir
    places = [here / arg.partition("::")[0] for arg in args if not arg.startswith("-")] + [here]
    return any(map(project_file_above, places)) or any(map(project_files_below, places))


def any_given(config: pytest.Config) -> bool:
    ours = (value for name, value in vars(config.option).items() if name.startswith("isplay_"))
    return DROPPED_BLESS in config.stash or any(value is not None and value is not False for value in ours)


def check_usage(config: pytest.Config) -> None:
    option = config.option
    if option.isplay_all and not (option.isplay_bless or option.isplay_record):
        raise pytest.UsageError("--all goes with --bless or --isplay-record")
    if option.isplay_refresh_recorded_digests and not option.isplay_bless:
        raise pytest.UsageError("--refresh-recorded-digests goes with --bless")
    if option.isplay_live and not option.isplay_record:
        raise pytest.UsageError("--isplay-live goes with --isplay-record")
    if not 0 <= (least := option.isplay_cov_fail_under or 0) <= 100:
        raise pytest.UsageError(f"--isplay-cov-fail-under takes a percentage from 0 to 100, not {least:g}")


def shows_coverage(config: pytest.Config) -> bool:
    option = config.option
    return (option.isplay_cov or option.isplay_cov_fail_under is not None) and not option.collectonly


def measures_coverage(config: pytest.Config) -> bool:
    """Whether the run measures coverage, which a bundle and a report show too."""
    option = config.option
    return shows_coverage(config) or bool((option.isplay_bundle or option.isplay_report) and not option.collectonly)


def updates_snapshots(config: pytest.Config) -> bool:
    return bool(config.getoption("update_snapshots", False) or config.getoption("update_new_snapshots_only", False))


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def spellings(config: pytest.Config) -> dict[str, str]:
    """How a printed command must spell the short flags that someone else owns here."""
    if _SPELLINGS not in config.stash:
        parser = config.stash.get(PARSER, None)
        taken = (flag for flag in SHORT_FLAGS if parser is None or is_taken(parser, flag))
        config.stash[_SPELLINGS] = {flag: SHORT_FLAGS[flag] for flag in taken}
    return config.stash[_SPELLINGS]
