"""Output mustn't depend on the machine. What users' code asks of it is varied, if that is safe."""

import re
from collections.abc import Iterable
from dataclasses import replace

from pytest_isplay.gate.determinism.processes import FreshProcesses
from pytest_isplay.gate.determinism.protocol import ELSEWHERE, PERTURBATIONS, Perturbation, Reply, Request
from pytest_isplay.gate.determinism.traces import PIN_IT, sources_of
from pytest_isplay.gate.determinism.varying import Later, agrees, variation
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import JsonObject
from pytest_isplay.sandbox.machine import LISTING, is_ordinary, is_switch, may_vary

_MOST_NAMED = 5


def aspects_to_vary(processes: FreshProcesses, usual: Reply) -> tuple[str, ...]:
    """Return what users' code has asked of the machine, as far as it can be changed."""
    shell = processes.shell
    return tuple(
        aspect
        for aspect in sorted(usual.touched.keys() - processes.needed)
        if not aspect.startswith("$") or (aspect[1:] in shell and may_vary(aspect[1:], shell[aspect[1:]]))
    )


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


class OtherMachines:
    def __init__(
        self, scenario: Scenario, processes: FreshProcesses, request: Request, first: JsonObject, usual: Reply
    ) -> None:
        self._scenario, self._processes, self._request, self._first = scenario, processes, request, first
        self._usual = usual
        self._touched, self._shell = usual.touched, {f"${name}": value for name, value in processes.shell.items()}

    def problem(self, agreed: Iterable[Perturbation]) -> Diagnostic | None:
        """Find an aspect of the machine that the output depends on.

        `agreed` are the processes that have given the same output, of which one may have been elsewhere.
        """
        aspects = aspects_to_vary(self._processes, self._usual)
        if any(varied.elsewhere == aspects for varied in agreed):
            return None
        # The last culprit's process is still there.
        return self._culprit(self._processes.culprit) or self._culprit(list(aspects))

    def note(self) -> str:
        """What the check had to leave alone, and can't recognise either."""
        read = sorted(self._touched.keys() & self._shell.keys())
        switches = [
            name for name in read if is_ordinary(name[1:]) and is_switch(self._shell[name]) and self._is_own(name)
        ]
        reasons = {
            "it may guard something": switches,
            "replays fail with another value": sorted(self._touched.keys() & self._processes.needed),
        }
        advice = "If the output depends on that, set it in conftest.py"
        return "\n".join(
            f"skipped: varying {_listed(names)}, as {why}. {advice}" for why, names in reasons.items() if names
        )

    def _is_own(self, variable: str) -> bool:
        """Whether users' code reads a variable itself, or names it.

        A library of settings reads every variable, and keeps those that the project's code names.
        """
        word = re.compile(rf"\b{re.escape(variable[1:])}\b", re.IGNORECASE)
        return self._touched[variable] or any(map(word.search, sources_of(self._scenario.project)))

    def _drift(self) -> Diagnostic | None:
        """Replay on the unchanged machine again. If that differs now as well, no variable is to blame."""
        again = self._processes.ask(PERTURBATIONS[0], self._request)
        return variation(self._scenario, self._first, [Later.of(again, "a later replay in a fresh process")])

    def _culprit(self, aspects: list[str]) -> Diagnostic | None:
        """Find the aspects that change the output, by varying all at once and then by halves.

        A replay that fails without something merely needs it.
        """
        if not aspects:
            return None
        reply = self._processes.ask(replace(ELSEWHERE, elsewhere=tuple(aspects)), self._request)
        if agrees(self._scenario, self._first, reply.output):
            return None
        if reply.output is not None and (drift := self._drift()):
            return drift
        if half := len(aspects) // 2:
            if problem := self._culprit(aspects[:half]) or self._culprit(aspects[half:]):
                return problem
        elif reply.output is None:
            self._processes.needed.update(aspects)
        if reply.output is None:
            return None
        names, self._processes.culprit = " and ".join(aspects), aspects
        problem = variation(self._scenario, self._first, [Later(reply.output, f"{names}, in a fresh process")], names)
        return problem and replace(problem, remedy="Sort the listing." if aspects == [LISTING] else PIN_IT)
