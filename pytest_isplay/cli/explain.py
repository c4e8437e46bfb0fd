"""`isplay explain`."""

from pathlib import Path

import click

from pytest_isplay.cli.console import EXISTING_FILE, Console, json_option
from pytest_isplay.harness.loop import until
from pytest_isplay.model.diagnostics import InputError, UsageError, counted
from pytest_isplay.proofs.explain import explanations
from pytest_isplay.report.text.proofs import explanation_json, explanation_lines
from pytest_isplay.rules.fact_pattern import parse_fact_pattern


@click.command(short_help="Say why a fact holds, why it doesn't, or why it no longer does.")
@click.argument("path", metavar="TIMELINE", type=EXISTING_FILE)
@click.argument("fact")
@click.option("--head", type=int, metavar="N", help="Ask after the first N observations, not after all of them.")
@json_option
@click.pass_obj
def explain(console: Console, path: Path, fact: str, head: int | None) -> None:
    """Say why FACT holds after TIMELINE, why it doesn't, or why it no longer does.

    Write FACT as a rule would, with `_` for any value: 'order("o-1", _, 12000)'. Private relations and
    `effect.*` can be asked about too. It exits with 0 whether or not the fact holds.

    At most 10 rows are proved. A printed proof has about 100 lines, 16 levels and 10 matches for an aggregate. Causes
    are followed for 30 levels, 200 questions and the latest 5 observations of each rule. The output says when it
    leaves something out.

    --json has every step, and nests none, so that any parser can read a deep proof:

    \b
      fact, timeline, head  what was asked
      verdict               holds, left or never
      rows                  how many rows fit the fact
      proofs.roots          the id of each proof's last step
      proofs.nodes          by id: kind, text, fact, head, line, rule, values, premises
      reasons               a list: id, explains, kind, text, rule, lines
      complete              false if rows or causes were left out

    A step's kind is derived, constant, asserted, effect, observation, absence, aggregate or match.
    """
    project = console.project(path)
    if (rulebook := project.rulebook) is None:
        cause = "explanations come from rules, and this project has an evaluator of its own"
        remedy = "To see its state after each observation, use `isplay replay`."
        raise UsageError.of(cause, remedy, project.setting("evaluator"))
    timeline = (scenario := console.scenario(project, path)).timeline
    try:
        pattern = parse_fact_pattern(fact, rulebook.package)
    except InputError as error:
        raise UsageError(*error.diagnostics) from None
    last = len(timeline.observations)
    if head is not None and not 0 <= head <= last:
        cause = f"there is no head {head}: {timeline.name} has {counted(last, 'observation')}"
        raise UsageError.of(cause, f"Choose a head from 0 to {last}.")
    scenario.replay([until(head)], history=True)
    explanation = explanations.explain(scenario.history, pattern, scenario.history.head)
    console.result(explanation_json(explanation, timeline), explanation_lines(explanation, timeline))
