"""For each surviving edit, a small timeline on which the two versions of the rules differ."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product

from pytest_isplay.agents.rerun import is_agents
from pytest_isplay.corpus.generate.explorer import Explorer
from pytest_isplay.corpus.generate.refuter import Refuter
from pytest_isplay.corpus.generate.scenarios import MOST_FIXTURES, opening_of
from pytest_isplay.corpus.generate.substitutes import Introductions
from pytest_isplay.corpus.generate.wide_substitutes import WideSubstitutes
from pytest_isplay.corpus.mutate.batches import Batches
from pytest_isplay.corpus.mutate.contrast import Contrast, contrasts, outcome
from pytest_isplay.corpus.mutate.edits import RuleEdit
from pytest_isplay.corpus.mutate.versions import Versions
from pytest_isplay.corpus.promote.drafts import FixtureDraft
from pytest_isplay.corpus.promote.narrowing import Progress
from pytest_isplay.corpus.shrinking import shrink
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import JsonObject, fits, freeze
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.rules.parser import STRING
from pytest_isplay.rules.scope import variable_name
from pytest_isplay.rules.tree import Rule, Var
from pytest_isplay.runner.asking import Question, replay_output

_NAME = "<generated>"
_MOST_PARAMETERS = 4
_REPLAYS_PER_SCENARIO = 5
_STRANGER = "a stranger"


@dataclass(frozen=True, eq=False)
class Witness:
    """A timeline that tells some edits from the rules, masked and fit to be blessed."""

    timeline: Timeline
    shows: dict[RuleEdit, Contrast]
    """The edit that it was shrunk for comes first."""


class Search:
    def __init__(
        self, versions: Versions, survivors: Mapping[RuleEdit, Project], corpus: Sequence[Timeline], secrets: Secrets
    ) -> None:
        self._project, self._package = versions.original, versions.rulebook.package
        self._survivors, self._secrets = survivors, secrets
        self._corpus = list(map(opening_of, corpus[:: math.ceil(len(corpus) / MOST_FIXTURES)]))
        for timeline in self._corpus:  # A value may go to a line on which nothing marks it as a secret.
            Scenario(self._project, timeline=timeline, secrets=secrets).explore()
        observations = (observation for timeline in self._corpus for observation in timeline.observations)
        self._values = WideSubstitutes(observations, self._project, _distances(survivors))
        self._strays = Introductions(self._corpus, self._values).strays
        self._batches, self._replays = Batches(versions), 0
        self.untried = 0
        """How many scenarios were left when the budget ended."""

    def witnesses(self, seed: int, scenarios: int, progress: Progress) -> list[Witness]:
        """Search for timelines that tell the surviving edits from the rules.

        Each survivor is in one of them at most. The budget is in replays, so that every machine stops alike.
        """
        pending, found = dict(self._survivors), list[Witness]()
        for done, observations in enumerate(self._likeliest_first(seed, scenarios)):
            if self._replays >= scenarios * _REPLAYS_PER_SCENARIO:
                self.untried = scenarios - done
                break
            progress(max(done, self._replays // _REPLAYS_PER_SCENARIO), scenarios)
            for edit, contrast in self._differing(pending, observations, batched=True).items():
                spent = self._replays
                if edit in pending and (witness := self._witness(edit, contrast, observations)):
                    self._replays = spent  # This happens once for an edit at most, and shouldn't end the search.
                    found.append(witness)
                    pending = {other: edited for other, edited in pending.items() if other not in witness.shows}
            if not pending:
                break
        return _fewest(found)

    def _likeliest_first(self, seed: int, count: int) -> Iterator[list[JsonObject]]:
        """Yield scenarios, those with the fewest stray ids first.

        A fixture that pays a claim which was never filed is hard to read, and breaks with any stricter rule.
        """
        unlikely = []
        for lines in Explorer(self._project, self._corpus, self._values, seed).scenarios(count):
            if self._strays(observations := [line.observation for line in lines]):
                unlikely.append(observations)
            else:
                yield observations
        yield from sorted(unlikely, key=self._strays)

    def _differing(
        self, edits: Mapping[RuleEdit, Project], observations: list[JsonObject], *, batched: bool = False
    ) -> dict[RuleEdit, Contrast]:
        compare = self._comparer(observations)
        if batched:
            changing = (batch for batch, edited in self._batches.of(edits) if not edited or any(compare(edited)))
            suspects = set(chain.from_iterable(changing))
            edits = {edit: edited for edit, edited in edits.items() if edit in suspects}
        return {edit: first for edit, edited in edits.items() if (first := next(compare(edited), None))}

    def _comparer(self, observations: list[JsonObject]) -> Callable[[Project], Iterator[Contrast]]:
        """Return a function that gives what a version of the rules does differently on these lines."""
        timeline = Timeline.of(_NAME, observations)
        questions = [each for query in self._package.queries.values() for each in self._questions(query, observations)]
        before = outcome(self._project, timeline, questions)

        def compare(edited: Project) -> Iterator[Contrast]:
            self._replays += 1
            return contrasts(before, outcome(edited, timeline, questions), questions)

        return compare

    def _questions(self, query: Rule, observations: list[JsonObject]) -> Iterator[Question]:
        """Yield questions at the last head: one caller with several parameters, and then each other caller."""
        pools = []
        for param in query.params:
            kin = self._values.of_family((query, Var(param.name)), observations)
            pools.append([value for value in kin or ("any", 1, True) if fits(freeze(value), param.type)])
        names = [param.name for param in query.params]
        choices = [dict(zip(names, each, strict=True)) for each in islice(product(*pools), _MOST_PARAMETERS)]
        first, *others = (*query.allow, _STRANGER) if query.allow else (None,)
        for params, caller in (*product(choices, [first]), *product(choices[:1], others)):
            yield Question.of(query.name, params, caller, len(observations))

    def _witness(self, edit: RuleEdit, contrast: Contrast, observations: list[JsonObject]) -> Witness | None:
        """Shrink the observations to a witness of an edit.

        Returns None if the gate would refuse it, or if masking it hides the difference.
        """
        project, own = self._project, self._survivors[edit]
        strays = self._strays(observations)
        kept = shrink(observations, lambda some: self._strays(some) <= strays and self._shows(own, contrast, some))
        redactor = Scenario(project, timeline=Timeline.of(_NAME, observations), secrets=self._secrets).explore()
        *_, timeline = FixtureDraft(project, kept, [None] * len(kept), redactor).versions(_NAME)
        # One fixture could pin edits of several rules, but would then be about nothing in particular.
        related = {other: edited for other, edited in self._survivors.items() if other.declaration is edit.declaration}
        shows = self._differing({edit: own, **related}, timeline.observations)
        if edit not in shows or is_agents(project, timeline) or Refuter(project).failure(timeline):
            return None
        return Witness(timeline, shows)

    def _shows(self, edited: Project, contrast: Contrast, observations: list[JsonObject]) -> bool:
        found = self._comparer(observations)(edited)
        return bool(observations) and any(each.about == contrast.about for each in found)


def _distances(survivors: Mapping[RuleEdit, Project]) -> list[float]:
    """The numbers in the edited conditions, before and after."""
    tokens = (re.findall(rf"{STRING}|\b\d{{1,15}}(?:\.\d+)?\b", f"{edit.old} {edit.new}") for edit in survivors)
    numerals = {token for some in tokens for token in some if token[0] != '"'}
    return sorted({1, *(float(numeral) if "." in numeral else int(numeral) for numeral in numerals)})


def _fewest(found: list[Witness]) -> list[Witness]:
    """Drop the witnesses that the others make needless.

    An edit stays with its own witness, or else goes to the shortest.
    """
    kept = sorted(found, key=lambda witness: len(witness.timeline.observations))
    for witness in reversed(kept.copy()):
        if all(any(edit in other.shows for other in kept if other is not witness) for edit in witness.shows):
            kept.remove(witness)
    owners = {edit: witness for witness in reversed(kept) for edit in witness.shows}
    owners |= {next(iter(witness.shows)): witness for witness in kept}
    return [Witness(w.timeline, {e: shown for e, shown in w.shows.items() if owners[e] is w}) for w in kept]


_PROBE = "_edited_comparison"


def deciding_values(versions: Versions, edit: RuleEdit, timeline: Timeline) -> str:
    """Say which values decide an edited comparison, such as `n is 18001 and cost is 18000`.

    The text is empty unless the edit is of one of a body's own comparisons.
    """
    declaration = edit.declaration
    body = declaration.node.children[-1]
    if edit.part.data != "comparison" or not any(condition is edit.part for condition in body.children):
        return ""
    names = sorted(edit.part.find_data("name"), key=lambda node: node.meta.start_pos)
    variables = list(dict.fromkeys(filter(None, map(variable_name, names))))
    trigger = declaration.node.children[2:3] if declaration.node.data == "change" else []
    others = [declaration.written(node) for node in (*trigger, *body.children) if node is not edit.part]
    columns = ", ".join(f"{variable}: json" for variable in variables)
    old, new = edit.old, edit.new or "0 == 0"
    for holds, fails in ((new, old), (old, new)):
        probe = f"query {_PROBE}() -> ({columns}) :- {', '.join([*others, holds, f'not {fails}'])}."
        # Where one version rejects the line that matters, only the other one's world still shows it.
        for text in (declaration.text, edit.text):
            with suppress(IsplayError):
                heads = range(len(timeline.observations), 0, -1)
                questions = [Question.of(_PROBE, {}, None, head) for head in heads]
                answers = replay_output(versions.rewriting(declaration, f"{text}\n{probe}"), timeline, questions)
                for rows in answers["queries"]:
                    if type(rows) is list and rows:
                        return " and ".join(f"{variable} is {show(rows[0][variable])}" for variable in variables)
    return ""
