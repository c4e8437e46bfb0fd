"""The results of a timeline's declared queries."""

from collections.abc import Iterator
from itertools import islice

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import digest, row_order
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import MISSING, Row, Value, fits, thaw
from pytest_isplay.proofs.history import History
from pytest_isplay.report.exports import formats
from pytest_isplay.report.exports.contents import heading
from pytest_isplay.rules.tree import Const, Rule, Source, Var
from pytest_isplay.runner.asking import Answer, Asker, Question

_MOST_BINDINGS = 10_000


def projections_of(scenario: Scenario) -> formats.Projections:
    """What the sidecar and the timeline ask, and then every other answer with rows at the final head."""
    if isinstance(scenario.sidecar, InputError):
        raise scenario.sidecar
    run = scenario.run
    answers = {question: run.answers[question] for question in scenario.questions}
    incomplete: dict[str, str] = {}
    if rulebook := scenario.project.rulebook:
        last, questions = scenario.history.head, []
        for name, query in sorted(rulebook.package.queries.items()):
            bindings, gap = _parameters(scenario.history, query)
            caller = query.allow[0] if query.allow else None
            names = [param.name for param in query.params]
            questions += [
                Question.of(name, dict(zip(names, map(thaw, row), strict=True)), caller, last) for row in bindings
            ]
            incomplete |= {name: gap} if gap else {}
        asker = Asker(questions, rulebook, last)
        scenario.replay([asker])
        for question in questions:
            if (answer := asker.answers[question]).error:
                incomplete[question.query] = f"it fails for some parameters: {answer.error.diagnostics[0].cause}"
            elif answer.rows or not question.params:
                answers.setdefault(question, answer)
    else:
        incomplete = {q.query: answer.unasked or "only what a fixture asks is known" for q, answer in answers.items()}
    scenario.secrets.note([question.params, answer.rows] for question, answer in answers.items())
    projections = [
        _projection(scenario, question, answer) for question, answer in answers.items() if not answer.unasked
    ]
    reasons = {name: scenario.redactor.mask_text(reason) for name, reason in incomplete.items()}
    return formats.Projections(*heading(scenario), projections, reasons)


def _projection(scenario: Scenario, question: Question, answer: Answer) -> formats.Projection:
    if answer.error:
        raise answer.error
    asked = {"query": question.query, "params": question.params, "caller": question.caller, "rows": answer.rows}
    return formats.Projection(
        **scenario.redactor.mask(asked),
        head=question.head,
        digest=None if answer.denial else digest(answer.rows),
        denied=answer.denial.reason if answer.denial else None,
    )


def _parameters(history: History, query: Rule) -> tuple[list[Row], str]:
    """The values for which a query can have rows, as its positive conditions hold them; and why that may not be all."""
    wanted = [Var(param.name) for param in query.params]
    bindings: list[dict[Var, Value]] = [{}]
    bound: set[Var] = set()
    cut_short = False
    for source in query.body.sources:
        if own := [var for var in wanted if var in source.terms]:
            shared = [var for var in own if var in bound]
            partners: dict[Row, list[dict[Var, Value]]] = {}
            for row in sorted(set(_values(history, source, own)), key=row_order):
                found = dict(zip(own, row, strict=True))
                partners.setdefault(tuple(found[var] for var in shared), []).append(found)
            joined = (old | new for old in bindings for new in partners.get(tuple(old[var] for var in shared), ()))
            bindings = list(islice(joined, _MOST_BINDINGS + 1))
            bound, cut_short = bound | set(own), cut_short or len(bindings) > _MOST_BINDINGS
    if free := [var.name for var in wanted if var not in bound]:
        return [], f"no relation gives the values of `{free[0]}`, so only what the fixture asks is here"
    rows = [tuple(binding[var] for var in wanted) for binding in bindings[:_MOST_BINDINGS]]
    fitting = [row for row in rows if all(map(fits, row, (param.type for param in query.params)))]
    return fitting, f"only the first {_MOST_BINDINGS:,} choices of parameters were tried" * cut_short


def _values(history: History, source: Source, variables: list[Var]) -> Iterator[Row]:
    constants = {at: term.value for at, term in enumerate(source.terms) if isinstance(term, Const)}
    positions = [source.terms.index(var) for var in variables]
    for lifetime in history.table(source).index(tuple(constants)).at(tuple(constants.values()), history.head):
        if MISSING not in (row := tuple(lifetime.row[at] for at in positions)):
            yield row
