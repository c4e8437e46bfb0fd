"""A project with declarations rewritten, in memory only."""

from collections.abc import Iterable
from pathlib import Path

from pytest_isplay.corpus.mutate.edits import Declaration, RuleEdit
from pytest_isplay.project.project import Project
from pytest_isplay.project.text import read_text
from pytest_isplay.rules.parser import SourceFile, parse_rules
from pytest_isplay.world.rulebook import Rulebook


class Versions:
    """The edited versions of a project. The project must have rules, and they must load."""

    def __init__(self, project: Project) -> None:
        assert project.rulebook is not None
        self.project, self.rulebook = project, project.rulebook
        self.sources: dict[Path, SourceFile] = {
            path: parse_rules(name := project.name_of(path), read_text(path, name)) for path in project.own_rule_files
        }
        self.declarations = {
            path: [Declaration(source, node) for node in source.declarations] for path, source in self.sources.items()
        }
        self.original: Project = _Version(self, {})

    def rewriting(self, declaration: Declaration, text: str) -> Project:
        """Return the project with one declaration rewritten. Raises LoadError."""
        return _Version(self, {declaration: text})

    def with_all(self, edits: Iterable[RuleEdit]) -> Project:
        """Make several edits, each of another declaration. Raises LoadError."""
        return _Version(self, {edit.declaration: edit.text for edit in edits})


class _Version(Project):
    def __init__(self, versions: Versions, rewritten: dict[Declaration, str]) -> None:
        vars(self).update(vars(versions.project))
        self._versions, self._rewritten = versions, rewritten
        if rewritten:
            self.rulebook = self.rulebook_from(self.own_rule_files)

    def rulebook_from(self, files: Iterable[Path]) -> Rulebook:
        """Load rule files with this version's edits.

        A branch that swaps rules gets the edit too. Each declaration is a text, so only the new one is parsed.
        """
        original, texts = self._versions.rulebook, {}
        for path in files:
            name = self.name_of(path)
            if path not in self._versions.declarations:
                texts[name] = read_text(path, name)
            for number, declaration in enumerate(self._versions.declarations.get(path, ())):
                texts[f"{name}#{number:06}"] = self._rewritten.get(declaration, declaration.text)
        rulebook = Rulebook(texts, original.mappers.values(), original.kind_field, original.limits)
        # A recorded `query_digest` goes stale with any edit, however harmless, so it mustn't count as noticing.
        rulebook.query_digest = lambda name: original.query_digest(name) if name in original.package.queries else ""
        return rulebook
