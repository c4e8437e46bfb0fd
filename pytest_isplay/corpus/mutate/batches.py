"""Surviving edits made many at a time, so that one replay clears them all on a scenario that none of them changes."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest

from pytest_isplay.corpus.mutate.edits import Declaration, RuleEdit
from pytest_isplay.corpus.mutate.versions import Versions
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.project.project import Project


class Batches:
    """Every fact is compared, so one edit hides another only if it restores the very rows that the other changed."""

    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._made: dict[tuple[RuleEdit, ...], Project | None] = {}

    def of(self, edits: Mapping[RuleEdit, Project]) -> Iterator[tuple[tuple[RuleEdit, ...], Project | None]]:
        """Yield the edits in batches, each with the rules that have them all, or None if they go one by one."""
        by_declaration: dict[Declaration, list[RuleEdit]] = {}
        for edit in edits:
            by_declaration.setdefault(edit.declaration, []).append(edit)
        batches = [tuple(filter(None, layer)) for layer in zip_longest(*by_declaration.values())]
        self._made = {batch: self._made[batch] if batch in self._made else self._make(batch) for batch in batches}
        yield from self._made.items()

    def _make(self, batch: tuple[RuleEdit, ...]) -> Project | None:
        try:
            return self._versions.with_all(batch) if len(batch) > 1 else None
        except LoadError:
            return None
