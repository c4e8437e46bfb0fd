"""`isplay promote`."""

from collections.abc import Iterator
from pathlib import Path

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.corpus.promote.incidents import FactIncident, Incident, ViolationIncident
from pytest_isplay.corpus.promote.new_fixture import NewFixture, Promoted
from pytest_isplay.corpus.surroundings import Surroundings, as_for
from pytest_isplay.model.diagnostics import InputError, Location, UsageError, counted, nearest
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project
from pytest_isplay.report.result import problem_json
from pytest_isplay.report.text.terminal import Terminal
from pytest_isplay.rules.fact_pattern import parse_fact_pattern


@click.command(short_help="Turn an incident in a log into a small, masked, failing fixture.")
@click.argument("path", metavar="LOG", type=EXISTING_FILE)
@click.option("--fact", help="A fact that should never have held, with `_` for any value.")
@click.option("--violation", metavar="NAME", help="An invariant or a guard, or a rejection by your own evaluator.")
@click.option("--failure", is_flag=True, help="A broken invariant, an error, a 500 or a shadow's disagreement.")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The new fixture's timeline.")
@json_option
@click.pass_obj
def promote(console: Console, path: Path, fact: str | None, violation: str | None, failure: bool, output: Path) -> None:
    """Shrink LOG to the few lines that give its first such incident, mask them, and write them as a fixture.

    The fixture fails, and can't be blessed, until the incident no longer follows. No file is overwritten. The output
    must lie in a fixture folder. It exits with 1 if the log doesn't give the incident, or if the masked lines don't.

    --fact adds a `never` check, in which a value that rules copy from `$head` becomes `_`, since shrinking moves every
    line. --fact and --violation pass over a line that raises an error, as a production world does.

    With rules it starts from the lines in the incident's proof, and costs a few replays of the log. Your own evaluator
    and --failure have no proof, so they replay ever smaller parts of it. An incident that needs n lines costs about
    n * n observations more.

    --json gives the `incident`, its `line`, the log's `observations`, the `origins` kept, how many secrets were
    `masked`, the `never` pattern, the `files` written and the errors `passed_over`.
    """
    if (fact is not None) + (violation is not None) + failure != 1:
        raise click.UsageError("Give exactly one of --fact, --violation and --failure.")
    project = console.project(output)
    project.load()
    incident = _incident(project, fact, violation)
    surroundings = Surroundings.of(project, absolute(path), absolute(output).parent)
    fixture = NewFixture(project, absolute(output), console.secrets, surroundings.header)
    with console.progress("Promoting, observations replayed") as report:
        log = console.scenario(project, path).timeline
        promoted = as_for(
            surroundings.fixture_with_them(project),
            lambda: fixture.from_incident(log, incident, report) if incident else fixture.from_failure(log, report),
        )
    data = {
        "ok": True,
        "incident": promoted.what,
        "line": promoted.where.line,
        "observations": len(log.observations),
        "origins": promoted.origins,
        "masked": promoted.secrets,
        "never": promoted.never,
        "files": list(promoted.files),
        "passed_over": [problem_json(problem, console.terminal.redactor) for problem in promoted.passed_over],
    }
    console.result(data, _lines(promoted, len(log.observations), console.terminal))


def _incident(project: "Project", fact: str | None, violation: str | None) -> "Incident | None":
    rulebook = project.rulebook
    if violation is not None:
        if rulebook and violation not in rulebook.violation_shapes:
            remedy = nearest(violation, rulebook.violation_shapes)
            raise UsageError.of(f"no guard or invariant is named `{violation}`", remedy)
        return ViolationIncident(violation)
    if fact is None:
        return None
    if rulebook is None:
        cause = "facts come from rules, and this project has an evaluator of its own"
        raise UsageError.of(cause, "Name a rejection, with --violation.", project.setting("evaluator"))
    try:
        return FactIncident(parse_fact_pattern(fact, rulebook.package))
    except InputError as error:
        raise UsageError(*error.diagnostics) from None


def _lines(promoted: "Promoted", total: int, terminal: Terminal) -> Iterator[str]:
    def place(where: Location | None) -> str:
        return str(Location(terminal.path(where.file), where.line)) if where else "the log"

    yield f"{place(promoted.where)}: {promoted.what}"
    if errors := promoted.passed_over:
        first = f"{place(errors[0].where)}: {errors[0].cause}"
        yield f"passed over {counted(len(errors), 'line')} that couldn't be evaluated, first {first}"
    yield f"kept {len(promoted.origins):,} of {counted(total, 'observation')}: {', '.join(map(str, promoted.origins))}"
    if promoted.secrets:
        yield f"masked {counted(promoted.secrets, 'secret')}"
    yield from (f"created {terminal.path(file)}" for file in promoted.files)
    yield f"It fails until {promoted.never} no longer follows:" if promoted.never else "It fails until that is mended:"
    yield "    " + terminal.command(["isplay", "verify", Location(promoted.files[0])])
