"""Every problem that we report, as data, and the exceptions that carry it."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file. Inside a project, `file` is relative to its root, with `/` separators."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join([self.file, *(str(part) for part in (self.line, self.column) if part)])


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One problem: where, why, the evidence, and what to do next.

    Text in here is whole and unmasked. A renderer masks it first and abridges it afterwards.
    """

    cause: str
    where: Location | None = None
    excerpt: str = ""
    """The offending line, into which `where.column` points."""
    details: tuple[str, ...] = ()
    remedy: str = ""
    command: tuple[str | Location, ...] = ()
    """A command to run, word by word. A Location is printed as a path from the user's folder."""
    blames: Location | None = None
    """The timeline's line to look at, if `where` is in another file."""
    raised: BaseException | None = field(default=None, compare=False, repr=False)
    """What users' code raised, for a debugger. It stays in this process."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Diagnostic, (self.cause, self.where, self.excerpt, self.details, self.remedy, self.command, self.blames)

    def __str__(self) -> str:
        heading = f"{self.where}: {self.cause}" if self.where else self.cause
        rest = (self.excerpt.strip(), *self.details, self.remedy)
        return "\n    ".join([heading, *filter(None, rest)])


class IsplayError(Exception):
    """A mistake in a project, its files or its input. The message says where, and what to do."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    @classmethod
    def of(cls, cause: str, remedy: str = "", where: Location | None = None) -> Self:
        return cls(Diagnostic(cause, where, remedy=remedy))

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def at(self, where: Location, excerpt: str = "") -> Self:
        """The same error, placed at `where` unless it has a place already."""
        placed = (d if d.where else replace(d, where=where, excerpt=excerpt) for d in self.diagnostics)
        return type(self)(*placed)


class LoadError(IsplayError):
    """The project file, the rules, a mapper or an evaluator doesn't load."""


class InputError(IsplayError):
    """A timeline, a sidecar or a value isn't what it must be."""


class EvaluationError(IsplayError):
    """A rule met a value that it can't work with."""


class UsageError(IsplayError):
    """A command or a function was asked for something that makes no sense."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A question that names the closest known word, or nothing if none is close."""
    return "".join(f"Did you mean `{close}`?" for close in difflib.get_close_matches(word, sorted(known), n=1))


def nearest(word: str, known: Iterable[str]) -> str:
    """A remedy for an unknown name: the closest known one, or else all of them."""
    choices = sorted(known)
    return did_you_mean(word, choices) or (f"Choose from: {', '.join(choices)}." if choices else "")


def counted(number: int, noun: str) -> str:
    """Spell a number with its noun: `1 row`, `2 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def and_more(left_out: int, what: str = "") -> list[str]:
    """The line that ends a shortened list, if it was shortened."""
    return [f"... and {left_out:,} more {what}".rstrip()] if left_out > 0 else []
