"""A loaded package with its mappers: all that every world of a project shares, and no facts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pytest_isplay.engine.evaluator import Engine
from pytest_isplay.model.canonical import fact_id, row_order, show
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import EvaluationError, InputError, IsplayError, LoadError, nearest
from pytest_isplay.model.evaluator import RESULT_STATUSES, Event
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.scalars import describe
from pytest_isplay.model.values import Json, JsonObject, Row, fits, follow, freeze, thaw, type_name
from pytest_isplay.rules.fingerprint import query_digest
from pytest_isplay.rules.package import load_package
from pytest_isplay.rules.tree import Column, Const, Pattern
from pytest_isplay.world.base import QueryDenied, kind_of, payload_of
from pytest_isplay.world.mappers import Mapper


class RowShape:
    """The column names and the row order of one relation, guard or query."""

    def __init__(self, columns: Sequence[Column]) -> None:
        plain = tuple(column.type in ("text", "int", "float") for column in columns)
        self.sorts_itself = all(plain)
        """Whether Python's order of these rows is the canonical one."""
        self.order: Callable[[Row], Any] = tuple if self.sorts_itself else row_order
        self.names = tuple(column.name for column in columns)
        self.named = _namer(plain)(self.names)

    def listed(self, rows: Iterable[Row]) -> list[JsonObject]:
        return list(map(self.named, sorted(rows, key=None if self.sorts_itself else row_order)))


@cache
def _namer(plain: tuple[bool, ...]) -> Callable[[tuple[str, ...]], Callable[[Row], JsonObject]]:
    """Compile a function that names a row's columns.

    A dict display is three times as fast as `dict(zip(...))`, and a snapshot is little else.
    """
    members = (f"names[{at}]: {'' if is_plain else 'thaw'}(row[{at}])" for at, is_plain in enumerate(plain))
    return eval(f"lambda names: lambda row: {{{', '.join(members)}}}", {"thaw": thaw})  # type: ignore[no-any-return]


class Rulebook:
    def __init__(
        self,
        files: Mapping[str, str],
        mappers: Iterable[Mapper] = (),
        kind_field: str = "kind",
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        self.mappers = {mapper.kind: mapper for mapper in mappers}
        self.kind_field, self.limits = kind_field, limits
        self.package = package = load_package(files, {kind: mapper.emits for kind, mapper in self.mappers.items()})
        self.query_digest: Callable[[str], str] = cache(partial(query_digest, package))
        self.shapes = {name: RowShape(relation.columns) for name, relation in package.relations.items()}
        self.violation_shapes = {name: RowShape(rule.columns) for name, rule in package.constraints.items()}
        self.violation_shapes["malformed"] = RowShape(())
        self.watched = frozenset(
            name
            for name, relation in package.relations.items()
            if not relation.private and (name in package.stored or name.startswith("decision."))
        )
        """The relations whose departed rows the expected file lists."""
        self._read_by_field = {p.kind for _, p in package.patterns if not all(envelope for envelope, _ in p.paths)}
        self._check_head_zero()

    def _check_head_zero(self) -> None:
        try:
            start = Engine(self.package, self.limits).start
        except IsplayError as error:
            faults = [replace(d, cause=f"at head 0, {d.cause}", remedy="Correct the rule.") for d in error.diagnostics]
            raise LoadError(*faults) from None
        package, remedy = self.package, "Make it depend on something that has been observed."
        culprits = [(package.constraints[name], f"{fact_id(name, row)} is violated") for name, row in start.violations]
        for name, row in ((f"intent.{effect.tool}", effect.row) for effect in start.opened):
            culprits.append((package.writers[name][0], f"{fact_id(name, row)} holds"))
        problems = [rule.span.problem(f"{what} at head 0, before any observation", remedy) for rule, what in culprits]
        if problems:
            raise LoadError(*problems)

    def event(self, observation: JsonObject, head: int) -> Event:
        """The observation as rules see it."""
        kind = kind_of(observation, self.kind_field)
        payload = observation.get("payload")
        if type(payload) is not dict:
            payload = self._unusual_payload(observation, kind)
        if kind == "tool.result" and type(payload) is dict:
            if "status" not in payload:
                payload = {**payload, "status": "ok"}
                observation = observation | ({"payload": payload} if "payload" in observation else {"status": "ok"})
            elif type(payload["status"]) is not str or payload["status"] not in RESULT_STATUSES:
                cause = f"a tool.result can't have the status {show(payload['status'])}"
                raise EvaluationError.of(cause, 'Write "ok", "error" or "unknown".')
        mapper = self.mappers.get(kind)
        atoms = mapper.atoms(observation, self.limits) if mapper else ((kind, payload),)
        return Event(head, kind, payload, observation, atoms)

    def _unusual_payload(self, observation: JsonObject, kind: str) -> Json:
        payload = payload_of(observation, self.kind_field)
        if type(payload) is not dict and kind in self._read_by_field and kind not in self.mappers:
            cause = f"rules read fields of `{kind}`, but this payload is {type_name(payload)}"
            raise EvaluationError.of(cause, "Make the payload an object, or write a mapper for this kind.")
        return payload

    def is_untrusted(self, observation: JsonObject, event: Event | None) -> bool:
        """Whether an `untrusted` covers the observation or, if it got as far as having any, one of its atoms."""
        own = (
            kind_of(observation, self.kind_field),
            event.payload if event else payload_of(observation, self.kind_field),
        )
        return any(
            marked.kind == name and _has_constants(marked, fields, observation)
            for name, fields in (own, *(event.atoms if event else ()))
            for marked in self.package.untrusted
        )

    def admit(self, name: str, params: Mapping[str, Any], caller: str | None) -> Row:
        """A query's parameters in their declared order, unless it is denied. No fact is in reach here."""
        query = self.package.queries.get(name)
        if query is None:
            raise QueryDenied(
                "unknown_query", f"no query is named `{name}`. {nearest(name, self.package.queries)}".strip()
            )
        if query.allow is not None and caller not in query.allow:
            who = "an unnamed caller" if caller is None else show(str(caller))
            raise QueryDenied("forbidden", f"`{name}` allows {', '.join(map(show, query.allow))}, not {who}")
        try:
            given = freeze(to_json(params, "params", self.limits))
        except InputError as error:
            raise QueryDenied("bad_parameter", error.diagnostics[0].cause) from None
        if not isinstance(given, dict) or given.keys() != {param.name for param in query.params}:
            wanted = ", ".join(f"{param.name}: {param.type}" for param in query.params)
            raise QueryDenied("bad_parameter", f"`{name}` takes ({wanted}), not {show(given)}")
        for param in query.params:
            if not fits(given[param.name], param.type):
                raise QueryDenied(
                    "bad_parameter", f"{describe(given[param.name])} doesn't fit `{param.name}: {param.type}`"
                )
        return tuple(given[param.name] for param in query.params)


def _has_constants(marked: Pattern, fields: Json, envelope: JsonObject) -> bool:
    return all(
        Const(freeze(follow(envelope if in_envelope else fields, path))) == term
        for (in_envelope, path), term in zip(marked.paths, marked.terms, strict=True)
    )
