"""Python functions that turn one observation into atoms."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import JsonObject, thaw, type_name
from pytest_isplay.sandbox.scope import users_code
from pytest_isplay.sandbox.user_code import UserCodeError


class Atom(NamedTuple):
    """What rules match with a pattern: `name{field: x}`."""

    name: str
    fields: Mapping[str, Any]


Function = TypeVar("Function", bound=Callable[[JsonObject], Iterable[Atom] | Atom | None])
_MARK = "_isplay_mappers"


def mapper(kind: str, *, emits: Iterable[str]) -> Callable[[Function], Function]:
    """Make a pure function the source of the atoms for observations of one kind.

    `emits` names every atom that it may give, so that the authority checks can see through it.
    """
    if not isinstance(kind, str):
        raise TypeError('mapper takes a kind first, as in @isplay.mapper("llm.reply", emits=["llm.refund"])')
    names = (emits,) if isinstance(emits, str) else tuple(emits)

    def mark(function: Function) -> Function:
        setattr(function, _MARK, [*mappers_of(function), Mapper(kind, names, function)])
        return function

    return mark


def mappers_of(candidate: object) -> list["Mapper"]:
    marks = getattr(candidate, "__dict__", {}).get(_MARK)
    # `functools.wraps` copies the marks to a wrapper, and then that is what must run.
    return (
        [replace(mark, function=candidate) for mark in marks] if callable(candidate) and isinstance(marks, list) else []
    )


@dataclass(frozen=True)
class Mapper:
    kind: str
    emits: tuple[str, ...]
    function: Callable[[JsonObject], Any]

    def __str__(self) -> str:
        return f"the mapper `{getattr(self.function, '__name__', self.kind)}`"

    def atoms(self, observation: JsonObject, limits: Limits) -> list[tuple[str, JsonObject]]:
        with users_code(str(self)):
            result = self.function(thaw(observation))
            one = isinstance(result, Atom | Mapping | str) or not isinstance(result, Iterable)
            emitted = [] if result is None else [result] if one else _bounded(result, limits)
            return [self._checked(atom, limits) for atom in emitted]

    def _checked(self, atom: object, limits: Limits) -> tuple[str, JsonObject]:
        if not isinstance(atom, Atom):
            cause = f"{self} gave a `{type(atom).__name__}`, not an atom"
            raise UserCodeError.of(cause, "Return or yield `isplay.Atom(name, fields)`.")
        if atom.name not in self.emits:
            cause = f"{self} emitted `{atom.name}`, which it doesn't declare"
            raise UserCodeError.of(cause, "Add that name to its `emits`.")
        fields = to_json(atom.fields, f"the atom `{atom.name}` of {self}", limits)
        if type(fields) is not dict:
            cause = f"{self} gave `{atom.name}` {type_name(fields)} for its fields"
            raise InputError.of(cause, "An atom's fields are a dict.")
        return atom.name, fields


def _bounded(atoms: Iterable[object], limits: Limits) -> list[object]:
    taken = list(islice(atoms, limits.rows_per_observation + 1))
    if len(taken) > limits.rows_per_observation:
        raise limits.exceeded("rows_per_observation", "the number of atoms from one observation")
    return taken
