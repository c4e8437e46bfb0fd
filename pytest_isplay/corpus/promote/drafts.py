"""A shrunk timeline as it is to be written: masked, and with each line's origin."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_isplay.model.values import Json, JsonObject, freeze, thaw
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline, timeline_text
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.rules.tree import Const


class FixtureDraft:
    """The masked lines of a fixture that isn't written yet.

    The redactor must know the secrets of wherever the lines came from: the line that gave one away may be gone.
    """

    def __init__(
        self,
        project: Project,
        observations: Sequence[JsonObject],
        origins: Sequence[Json],
        redactor: Redactor,
        header: str = "",
    ) -> None:
        self._project, self._origins, self._header = project, origins, header
        self._masker = NumberedMasker(redactor, timeline_text(observations))
        for observation in observations:
            self._masker.learn(observation)
        self._observations = list(map(self._masker.mask, observations))
        self.secrets = self._masker.count

    def versions(self, name: str) -> Iterator[Timeline]:
        """Yield the timeline with origins, and then without.

        One more key can upset an evaluator that takes flat events.
        """
        placed = [
            {**observation, "origin": observation.get("origin", origin)}
            for observation, origin in zip(self._observations, self._origins, strict=True)
        ]
        for observations in (placed, self._observations):
            yield self._project.parse_timeline(self._header + timeline_text(observations), name)

    def pattern(self, pattern: FactPattern) -> FactPattern:
        """Give a pattern the same masks as the lines."""
        terms = (term and Const(freeze(self._masker.mask(thaw(term.value)))) for term in pattern.terms)
        return replace(pattern, terms=tuple(terms))
