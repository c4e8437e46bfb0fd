"""Matching atoms against patterns."""

from collections.abc import Iterable, Iterator

from pytest_isplay.model.evaluator import Event
from pytest_isplay.model.scalars import describe
from pytest_isplay.model.values import MISSING, FieldPath, Json, Value, fits, freeze
from pytest_isplay.rules.tree import Const, Pattern
from pytest_isplay.shadow.program import Program, Watch

Binding = dict[str, Value]


def sightings(program: Program, events: Iterable[Event]) -> Iterator[tuple[Watch, Binding]]:
    """Each pattern that an atom fits on its own, once for each such atom."""
    for event in events:
        for kind, fields in event.atoms:
            for watch in program.watches.get(kind, ()):
                if (binding := _match(watch.pattern, fields, event)) is not None:
                    _check_types(watch, binding)
                    yield watch, binding


def _match(pattern: Pattern, fields: Json, event: Event) -> Binding | None:
    binding: Binding = {}
    for (in_envelope, path), term in zip(pattern.paths, pattern.terms, strict=True):
        value = freeze(walk({**event.envelope, "head": event.head} if in_envelope else fields, path))
        if isinstance(term, Const):
            if value != term.value:
                return None
        elif value is MISSING or value is None or binding.setdefault(term.name, value) != value:
            return None
    return binding


def _check_types(watch: Watch, binding: Binding) -> None:
    for variable, relation, column in watch.pattern.typed:
        if not fits(value := binding[variable.name], column.type):
            where = f"`{column.name}: {column.type}` of `{relation}`"
            raise watch.rule.failed(f"`{watch.pattern.kind}` has {describe(value)}, which doesn't fit {where}")


def walk(value: Json, path: FieldPath) -> Json:
    """What lies at `path` in a plain or frozen value, or MISSING."""
    for segment in path:
        if isinstance(value, dict) and segment in value:
            value = value[segment]
        elif isinstance(value, list | tuple) and segment.isascii() and segment.isdigit():
            try:
                value = value[int(segment)]
            except (IndexError, ValueError):  # `int` refuses thousands of digits.
                return MISSING
        else:
            return MISSING
    return value
