"""How proofs and explanations spell conditions, values and timeline lines. Users' values stay whole."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby

from pytest_isplay.model.canonical import fact_id, show
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.scalars import ScalarError
from pytest_isplay.model.values import FieldPath, Value
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs.proof import Proof
from pytest_isplay.proofs.search import values_of
from pytest_isplay.proofs.terms import Binding, evaluate, known, wanted
from pytest_isplay.rules.tree import Aggregate, Const, Each, Expr, Lookup, Not, Read, Source, Step, Test, Var, variables

_LINES_NAMED_IN_FULL = 3
_PLAIN_KIND = re.compile(r"[A-Za-z_]\w*(\.\w+)*", re.ASCII)
_PLAIN_SEGMENT = re.compile(r"\w+", re.ASCII)


def lines_text(timeline: Timeline, heads: Iterable[int]) -> str:
    """`x.jsonl:2, x.jsonl:4`, or for many `x.jsonl:1-5, 9`."""
    places = [timeline.where(head) for head in sorted(set(heads)) if head]
    if len(places) <= _LINES_NAMED_IN_FULL:
        return ", ".join(map(str, places))
    by_file = groupby(places, lambda where: where.file)
    return ", ".join(f"{file}:{_runs(where.line for where in group)}" for file, group in by_file)


def _runs(numbers: Iterable[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def line_of(where: Location) -> Location:
    return Location(where.file, where.line)


def path_text(in_envelope: bool, path: FieldPath) -> str:
    return "$" * in_envelope + ".".join(part if _PLAIN_SEGMENT.fullmatch(part) else show(part) for part in path)


def source_text(source: Source, binding: Mapping[str, Value]) -> str:
    """With the bound values filled in, and `_` for the rest."""
    if isinstance(source, Read):
        return str(wanted(source, binding))
    values = ("_" if term is None else show(term.value) for term in known(source.terms, binding))
    fields = (f"{path_text(*path)}: {value}" for path, value in zip(source.paths, values, strict=True))
    kind = source.kind if _PLAIN_KIND.fullmatch(source.kind) else show(source.kind)
    return f"{kind}{{{', '.join(fields)}}}"


def absent_text(step: Not, binding: Mapping[str, Value]) -> str:
    """What a `not` looked for, spelt from the syntax tree, so that the layout of the rule doesn't count."""
    return _Speller(binding).absent(step)


def absence_text(proof: Proof) -> str:
    if isinstance(proof.condition, Not):
        return absent_text(proof.condition, proof.binding or {})
    return fact_id(proof.name, proof.row)


def named_values(binding: Mapping[str, Value]) -> str:
    written = ((Var(name).written, value) for name, value in binding.items())
    return ", ".join(f"{name} = {show(value)}" for name, value in written if name not in ("", "_"))


class _Speller:
    def __init__(self, binding: Mapping[str, Value]) -> None:
        self._binding = binding
        self._spelt = {name: show(value) for name, value in binding.items()}

    def absent(self, step: Not) -> str:
        body, binding = step.body, dict(self._binding)
        if len(body.sources) == 1 and (folded := _folded(step, binding)) is not None:
            return source_text(body.sources[0], folded)
        return self._body(step)

    def _body(self, step: Not | Aggregate) -> str:
        parts = [self._source(source) for source in step.body.sources]
        parts += filter(None, map(self._step, step.body.steps))
        return f"{{ {', '.join(parts)} }}"

    def _source(self, source: Source) -> str:
        values = list(map(self._expr, source.terms))
        if isinstance(source, Read):
            return f"{source.relation}({', '.join(values)})"
        fields = (f"{path_text(*path)}: {value}" for path, value in zip(source.paths, values, strict=True))
        return f"{source_text(source, {}).partition('{')[0]}{{{', '.join(fields)}}}"

    def _step(self, step: Step) -> str:
        if isinstance(step, Test):
            return self._expr(step.call, bare=True)
        if isinstance(step, Not):
            return f"not {self._body(step)}"
        if isinstance(step, Aggregate):
            body = self._body(step)
            value = f"count {body}" if step.function == "count" else f"{step.function}({self._expr(step.term)}) {body}"
        elif isinstance(step, Lookup):
            value = f"{self._expr(step.base)}.{path_text(False, step.path)}"
        else:
            value = self._expr(step.expr, bare=bool(step.target.written))
        if not step.target.written:
            self._spelt[step.target.name] = value
            return ""
        return f"{step.target.written} {'in' if isinstance(step, Each) else '='} {value}"

    def _expr(self, expr: Expr, bare: bool = False) -> str:
        if isinstance(expr, Const):
            return show(expr.value)
        if isinstance(expr, Var):
            return self._spelt.get(expr.name) or expr.written or "_"
        args = list(map(self._expr, expr.args))
        if expr.operation == "list":
            return f"[{', '.join(args)}]"
        if expr.operation.isidentifier() and expr.operation != "in":
            return f"{expr.operation}({', '.join(args)})"
        infix = f" {expr.operation} ".join(args)
        return infix if bare else f"({infix})"


def _folded(step: Not, binding: Binding) -> Binding | None:
    """The binding with the values of the source's computed arguments, if the body is no more than that source."""
    source = step.body.sources[0]
    for inner in step.body.steps:
        if inner.span != source.span or not isinstance(inner, Test | Lookup):
            return None
        if isinstance(inner, Lookup):
            values = list(values_of(inner, binding)) if inner.base.name in binding else []
            if not values:
                return None
            binding[inner.target.name] = values[0]
            continue
        stand_in, expr = inner.call.args
        if not isinstance(stand_in, Var) or any(var.name not in binding for var in variables(expr)):
            return None
        try:
            binding[stand_in.name] = evaluate(expr, binding)
        except ScalarError:
            return None
    return binding
