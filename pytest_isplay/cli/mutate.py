"""`isplay mutate`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import click

from pytest_isplay.cli.console import Console, json_option
from pytest_isplay.corpus.mutate.corpus import Corpus
from pytest_isplay.corpus.mutate.edits import RuleEdit
from pytest_isplay.corpus.mutate.pins import pinned_folder, write_pins
from pytest_isplay.corpus.mutate.scoring import Score, excuse_for, score
from pytest_isplay.corpus.mutate.search import Search, Witness, deciding_values
from pytest_isplay.corpus.mutate.versions import Versions
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, UsageError, counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project
from pytest_isplay.report.text.terminal import Terminal

_SCENARIOS = 5000


@dataclass
class _Findings:
    score: Score
    left_out: list[str]
    seed: int
    scenarios: int
    untried: int = 0
    witnesses: dict[RuleEdit, Witness] = field(default_factory=dict)
    sentences: dict[RuleEdit, str] = field(default_factory=dict)
    files: dict[Witness, list[str]] = field(default_factory=dict)


@click.command(short_help="Score the fixtures by the edits to the rules that they notice.")
@click.argument("path", default=".", type=click.Path(exists=True, path_type=Path))
@click.option("--fail-under", type=click.FloatRange(0, 100), metavar="N", help="Exit with 1 below this percentage.")
@click.option("--write", is_flag=True, help="Make fixtures of the timelines that are found.")
@click.option(
    "--scenarios",
    type=click.IntRange(0),
    default=_SCENARIOS,
    metavar="N",
    help=f"How many to search, {_SCENARIOS} by default. With 0 it only scores.",
)
@click.option("--seed", type=int, help="Of the search. By default, `seed` under [generate].")
@json_option
@click.pass_obj
def mutate(
    console: Console, path: Path, fail_under: float | None, write: bool, scenarios: int, seed: int | None
) -> None:
    """Make each small edit to the rules in PATH, a project or a rule file, and list those that no fixture notices.

    For each of those it searches for a timeline that would. Rule files are never changed.

    \b
    In rules, guards and queries
      a declaration, a condition or `allow`  is dropped
      <, <=, >, >=                           gains or loses its =
      ==, !=, true, false                    becomes its opposite
      not                                    is removed
      a number                               goes up by one, and down by one
      a text                                 becomes another text
      a constant in a pattern or relation    also becomes _

    The score is the share of edits that fail a fixture's item in plain pytest, rounded down. Ordinary tests don't run,
    and a recorded `query_digest` kills nothing, since any edit changes it. An edit that doesn't load isn't counted.
    Invariants aren't edited, since no fixture may break one.

    The search starts from the first 2,000 lines of at most 100 fixtures, and stops after five replays for each
    scenario of its budget. A timeline that it finds needn't be realistic. Where it finds none, there may still be one,
    so try more --scenarios or another --seed.

    --json gives the `score`, the edits `killed`, the `survivors`, the `excused`, the new `files`, and how many
    scenarios were left `untried`.
    """
    if write and not scenarios:
        raise click.UsageError("--write needs a search, so --scenarios can't be 0.")
    project = console.project(path)
    files, versions = _rule_files(project, absolute(path)), Versions(project)
    corpus = _corpus(versions.original, console, write)
    with console.progress("Edits tried") as report:
        result = score(versions, files, corpus, report)
    if not (result.counted or result.excused):
        raise UsageError.of("no edit of these rules loads, so there is nothing to score", "Name other rule files.")
    found = _Findings(result, list(corpus.failing), project.config.generate.seed if seed is None else seed, scenarios)
    if scenarios and result.survivors:
        _search(found, versions, corpus, console, write)
    short = fail_under is not None and result.percent < fail_under
    verdict = [f"The score is under the {fail_under:g}% required."] if short else []
    console.result({"ok": not short, **_as_json(found)}, [*_lines(found, project, console.terminal), *verdict])
    click.get_current_context().exit(1 if short else 0)


def _rule_files(project: Project, path: Path) -> list[Path]:
    project.load()
    if not project.own_rule_files:
        cause = "this project has no rules to edit"
        raise UsageError.of(cause, "For Python, run mutmut over its fixtures.", project.setting("evaluator"))
    files = [
        file for file in project.own_rule_files if path in (project.root, project.file) or file.is_relative_to(path)
    ]
    if not files:
        remedy = "Name the project's folder, or one of its rule files."
        raise UsageError.of("holds none of the project's rules", remedy, Location(project.name_of(path)))
    return files


def _corpus(project: Project, console: Console, write: bool) -> Corpus:
    corpus = Corpus(project, console.secrets)
    unblessed = [item for item, outcome in corpus.failing.items() if outcome.code == "expected_missing"]
    if write and unblessed:
        cause, remedy = "isn't blessed, so what it pins would be written again", "Read the new fixtures, and then:"
        where = Location(unblessed[0].partition("::")[0])
        raise InputError(Diagnostic(cause, where, remedy=remedy, command=("pytest", "--bless", where)))
    if not corpus.timelines:
        cause, remedy = "no fixture passes, so none could notice an edit", "Add one, or mend them:"
        raise InputError(Diagnostic(cause, project.setting("fixtures"), remedy=remedy, command=("pytest",)))
    return corpus


def _search(found: _Findings, versions: Versions, corpus: Corpus, console: Console, write: bool) -> None:
    search = Search(versions, found.score.survivors, corpus.timelines, console.secrets)
    with console.progress("Scenarios searched") as report:
        witnesses = search.witnesses(found.seed, found.scenarios, report)
    found.untried = search.untried
    for witness in witnesses:
        for edit, contrast in witness.shows.items():
            values = deciding_values(versions, edit, witness.timeline)
            opening = f"where {values}, the" if values else "the"
            found.witnesses[edit], found.sentences[edit] = witness, f"{opening} edited rules {contrast.words}"
    if write:
        found.files = write_pins(versions.original, witnesses, found.sentences, console.secrets.redactor)


def _as_json(found: _Findings) -> JsonObject:
    def about(edit: RuleEdit) -> JsonObject:
        return {"file": edit.where.file, "line": edit.where.line, "kind": edit.kind, "old": edit.old, "new": edit.new}

    def survivor(edit: RuleEdit) -> JsonObject:
        witness = found.witnesses.get(edit)
        return about(edit) | {
            "difference": found.sentences.get(edit),
            "observations": witness and witness.timeline.observations,
            "fixture": found.files[witness][0] if witness in found.files else None,
        }

    result = found.score
    return {
        "score": result.percent,
        "killed": [about(edit) | {"by": item} for edit, item in result.killed.items()],
        "survivors": list(map(survivor, result.survivors)),
        "excused": [about(edit) | {"reason": reason} for edit, reason in result.excused.items()],
        "unloadable": result.unloadable,
        "left_out": found.left_out,
        "seed": found.seed,
        "scenarios": found.scenarios,
        "untried": found.untried,
        "files": [file for files in found.files.values() for file in files],
    }


def _lines(found: _Findings, project: Project, terminal: Terminal) -> Iterator[str]:
    result, tried = found.score, counted(found.scenarios - found.untried, "scenario")
    for edit in result.survivors:
        yield f"{terminal.path(edit.where.file)}:{edit.where.line}: {edit}"
        if witness := found.witnesses.get(edit):
            yield f"  {found.sentences[edit]}"
            yield from (f"  pinned by {terminal.path(file)}" for file in found.files.get(witness, ())[:1])
        elif found.scenarios:
            yield f"  no timeline was found in {tried}, though there may be one"
            yield f"  if there can't be, say so above the rule:  {excuse_for(edit)}"
    yield from (f"left out, since it fails unedited: {terminal.path(item)}" for item in found.left_out)
    if found.untried:
        left = counted(len(result.survivors) - len(found.witnesses), "survivor")
        yield f"The search's budget ended after {tried}: {found.untried:,} more weren't tried on {left}."
        yield "To go further, name one rule file, or raise --scenarios."
    uncounted = f"{len(result.excused)} excused, {result.unloadable} that don't load"
    killed = f"killed {len(result.killed)} of {counted(result.counted, 'edit')}"
    yield f"score {result.percent:g}%: {killed} (not counted: {uncounted})"
    shown = counted(len(found.witnesses), "survivor")
    if found.files:
        yield f"wrote {counted(len(found.files), 'fixture')} for {shown}. Read them, and then:"
        yield "    " + terminal.command(["pytest", "--bless", Location(project.name_of(pinned_folder(project)))])
    elif found.witnesses:
        yield f"Timelines were found for {shown}. --write makes fixtures of them."
