"""Seeded random rule packages, and timelines that keep them busy.

Values come from very small sets, so that joins match, graphs have cycles and results find their effects.
Some observations hold a wrong type and some rules a risky expression, so a step may raise EvaluationError.
"""

import itertools
import json
import random
from dataclasses import dataclass

from pytest_isplay.model.evaluator import Event
from pytest_isplay.model.values import freeze

# A sort is finer than a column's type: it also tells lists and objects from any other JSON.
VALUES = {
    "text": ["a", "b", "c", "A"],
    "int": [0, 1, 2, 3],
    "float": [0.1, 0.2, 0.3, 1.5, -0.5, 1, 2, 10**16],
    "bool": [True, False],
    "json": [True, 1, 1.5, "1", False, 0, "a", None, [1], [True], [1, None], {"n": 1}, {"n": True}, {"n": None}],
    "list": [[], [1], [1, 1], [0, 2], [1, 2, 3], [3, 0, 3]],
    "mixed": [[True, 1], [1, "1", 1.5], [None, 0, False], [[1], [True]], [{"n": 1}, {"n": True}, None], [1], [True]],
    "object": [{"n": 1, "s": "a"}, {"n": 2, "s": "b"}, {"n": 0, "s": "a"}, {"n": None, "s": "c"}, {"n": 3}],
}
PAYLOAD = {"s": "text", "t": "text", "n": "int", "m": "int", "x": "float", "ok": "bool", "j": "json"}
PAYLOAD |= {"items": "list", "mix": "mixed", "o": "object", "odd key": "text"}
PATHS = {
    "text": ["s", "t", "s", "t", "o.s", "$source", '"odd key"'],
    "int": ["n", "m", "n", "m", "n", "m", "o.n", "items.0", "$head"],
    "float": ["x"],
    "bool": ["ok"],
    "json": ["j", "j", "j", "n", "ok"],
    "list": ["items"],
    "mixed": ["mix"],
    "object": ["o"],
}
COLUMN_SORTS = ["text"] * 5 + ["int"] * 5 + ["float", "float", "json", "json", "bool", "list", "mixed", "object"]
KINDS = ["put", "drop", "link", "cut", "note"]
STATUSES = ["requested", "withdrawn", "succeeded", "failed", "reconcile_required"]


def random_case(seed, length=30):
    """The text of a package that loads, and a timeline for it."""
    rng = random.Random(seed)
    package = _Package(rng)
    return "\n".join(package.lines) + "\n", [_observation(rng, package.tools) for _ in range(length)]


def atoms_of(observation):
    """A mapper: a `batch` is several atoms, some of them equal. No rule reads a `batch` that isn't mapped."""
    if observation["kind"] == "batch":
        return [(part["kind"], part["payload"]) for part in observation["payload"]["parts"]]
    return [(observation["kind"], observation["payload"])]


def events(observations):
    """A timeline as an evaluator takes it. Every result here states its status, so none is filled in."""
    return [Event(head, o["kind"], o["payload"], o, atoms_of(o)) for head, o in enumerate(observations, 1)]


def query_params(query):
    """A few rows of parameters for a query's rule."""
    return list(itertools.product(*([freeze(v) for v in VALUES[param.type][:3]] for param in query.params)))


def _observation(rng, tools):
    roll = rng.random()
    if roll < 0.25:
        tool, sorts = rng.choice(tools)
        args = {f"c{position}": rng.choice(VALUES[sort]) for position, sort in enumerate(sorts)}
        if rng.random() < 0.05:
            args["extra"] = 1
        payload = {"tool": tool, "args": args, "status": rng.choice(["ok", "ok", "error", "unknown"])}
        if rng.random() < (0.03 if args else 0.5):
            del payload["args"]
        return {"kind": "tool.result", "payload": payload | {"output": _payload(rng)}}
    if roll < 0.32:
        parts = [{"kind": rng.choice(KINDS), "payload": _payload(rng)} for _ in range(3)]
        return {"kind": "batch", "source": "a", "payload": {"parts": rng.choices(parts, k=rng.randint(0, 4))}}
    kind = rng.choices(KINDS, [5, 3, 5, 2, 2])[0]
    return {"kind": kind, "source": rng.choice(VALUES["text"]), "payload": _payload(rng)}


def _payload(rng):
    payload = {name: rng.choice(VALUES[sort]) for name, sort in PAYLOAD.items()}
    roll, name = rng.random(), rng.choice(list(payload))
    if roll < 0.1:
        del payload[name]
    elif roll < 0.2:
        payload[name] = rng.choice(VALUES["json"])
    return payload


@dataclass(frozen=True)
class _Relation:
    name: str
    sorts: list
    starts_empty: bool = True


def _column_type(sort):
    return "json" if sort in ("list", "mixed", "object") else sort


def _columns(names, sorts):
    return ", ".join(f"{name}: {_column_type(sort)}" for name, sort in zip(names, sorts, strict=True))


class _Body:
    """Conditions, added one at a time, and the sort of each variable that they bind."""

    def __init__(self, rng, readable, risk, outer=None):
        self.rng, self.readable, self.risk = rng, readable, risk
        self.scope = dict(outer.scope) if outer else {}
        self.numbers = outer.numbers if outer else itertools.count()
        self.depth = outer.depth + 1 if outer else 0
        self.conditions = []

    def __str__(self):
        return ", ".join(self.conditions)

    def chance(self, probability):
        return self.rng.random() < probability

    def fresh(self, sort):
        name = f"v{next(self.numbers)}"
        self.scope[name] = sort
        return name

    def bound(self, *sorts):
        return [name for name, sort in self.scope.items() if sort in sorts]

    def some(self, most):
        """Up to so many of the variables."""
        return self.rng.sample(list(self.scope), min(len(self.scope), self.rng.randint(1, most)))

    def literal(self, sort):
        if sort == "status":
            return json.dumps(self.rng.choice(STATUSES))
        return json.dumps(self.rng.choice(VALUES[sort]))

    def term(self, sort):
        """A bound variable that suits the sort, or else a literal."""
        names = self.bound(sort)
        if sort == "float":
            names = names * 3 + self.bound("int")
        elif sort == "json":
            names = names * 3 + self.bound("int", "bool", "float")
        return self.rng.choice(names) if names else self.literal(sort)

    def expression(self, sort):
        if sort in ("int", "float") and self.chance(self.risk):
            divisor, anything = self.variable_or("int", "2"), self.variable_or("json", "1")
            return self.rng.choice([f"6 % {divisor}", f"6 / {divisor}", f"{anything} + 1"])
        a, b = self.term(sort), self.term(sort)
        options = {
            "int": [f"({a} + 1) % 4", f"({a} + {b}) % 4", f"abs({a} - {b})", f"{a} + 1", f"len({self.term('list')})"],
            "float": [f"{a} / 2", f"{a} + {b}", f"{a} * 0.1", f"0 - {a}"],
            "text": [f"lower({a})", f"lower({a})", f"upper({a})", f'concat({a}, "")'],
            "list": [f"[{self.term('int')}, {self.term('int')}]"],
            "json": [f"[{self.term('bool')}]", f"[{self.term('int')}]"],
        }.get(sort, [a])
        field = {"int": "n", "text": "s", "json": "n"}.get(sort)
        holders = self.bound("object", "json") if sort == "json" else self.bound("object")
        return self.rng.choice(options + [f"{holder}.{field}" for holder in holders if field] * 3)

    def variable_or(self, sort, otherwise):
        return self.rng.choice(self.bound(sort) or [otherwise])

    def argument(self, sort, share):
        if self.chance(share) and (self.bound(sort) or sort == "json"):
            return self.expression(sort) if self.chance(0.15) else self.term(sort)
        if self.chance(0.06):
            return self.literal(sort)
        return "_" if self.chance(0.15) else None

    def read(self, relation, share=0.5):
        # Expressions are settled first, so that they read only what earlier conditions bind.
        terms = [self.argument(sort, share) for sort in relation.sorts]
        for position, sort in enumerate(relation.sorts):
            if terms[position] is None:
                repeat = [name for name in terms if self.scope.get(name) == sort]
                terms[position] = repeat[0] if repeat and self.chance(0.08) else self.fresh(sort)
        self.conditions.append(f"{relation.name}({', '.join(terms)})")
        return terms

    def pattern(self, kind, sorts, share=0.5):
        fields = {}
        for sort in sorts:
            unused = [path for path in PATHS[sort] if path not in fields]
            if unused:
                shared = self.bound(sort) and self.chance(share)
                fields[self.rng.choice(unused)] = self.rng.choice(self.bound(sort)) if shared else self.fresh(sort)
        if self.chance(0.15):
            fields.setdefault(*self.rng.choice([("ok", "true"), ("j", "null"), ("j", "1"), ("j", "_"), ("o.n", "_")]))
        if kind == "tool.result":
            fields = {path if path[0] == "$" else f"output.{path}": term for path, term in fields.items()}
        self.conditions.append(f"{kind}{{{', '.join(f'{path}: {term}' for path, term in fields.items())}}}")

    def source(self, share=0.5):
        if self.chance(0.25):
            self.pattern(self.rng.choice(KINDS), self.rng.choices(COLUMN_SORTS, k=self.rng.randint(1, 2)), share)
        else:
            self.read(self.rng.choice(self.readable), share)

    def start(self):
        """A first source with no match at head 0, where an intent, a violation or an error wouldn't load."""
        if self.chance(0.2):
            self.pattern(self.rng.choice(KINDS), self.rng.choices(COLUMN_SORTS, k=self.rng.randint(1, 3)), 0.05)
        else:
            self.read(self.rng.choice([relation for relation in self.readable if relation.starts_empty]), 0)

    def extend(self, sources, steps):
        for _ in range(self.rng.choice(sources)):
            self.source()
        for _ in range(self.rng.choice(steps)):
            self.step()

    def step(self):
        nested = [self.negation] * 3 + [self.aggregate] * 5 + [self.computed_then_negated]
        simple = [self.comparison, self.comparison, self.assignment, self.item, self.policy]
        simple += [self.item] * 4 * len(self.bound("mixed")) + [self.field] * (1 + len(self.bound("object", "json")))
        if self.bound("int", "json") and self.chance(self.risk / 2):
            self.hazard()
        self.rng.choice(simple + nested * (self.depth < 2))()

    def hazard(self):
        """A condition that errs for some values only."""
        name = self.rng.choice(self.bound("int", "json"))
        tests = [f"6 / ({name} - 3) < 0"] if self.scope[name] == "int" else [f"{name} >= 0", f"1 in {name}"]
        self.conditions.append(self.rng.choice(tests))

    def comparison(self):
        if not self.scope:
            return self.assignment()
        name = self.rng.choice(list(self.scope))
        sort = self.scope[name]
        other = self.rng.choice([v for v in self.bound(sort) if v != name] * 2 + [self.literal(sort)])
        options = [f"{name} != {other}", f"{name} != {other}", f"{name} == {other}"]
        if sort in ("int", "float", "text"):
            options += [f"{name} {operator} {other}" for operator in ("<", "<=", ">", ">=", "<=", ">=")]
        if sort in ("int", "float"):
            options += [f"{name} <= {self.expression(sort)}", f"{name} in {self.term('list')}"]
        if sort == "text":
            options += [f'matches({name}, "[ab]")', f"not starts_with({name}, {other})"]
        return self.conditions.append(self.rng.choice(options))

    def assignment(self):
        sort = self.rng.choice([sort for sort in self.scope.values() if sort in VALUES] or ["int"])
        sort = {"object": "int", "bool": "json"}.get(sort, sort)
        expression = self.expression(sort)
        self.conditions.append(f"{self.fresh(sort)} = {expression}")

    def item(self):
        if self.bound("mixed") or self.chance(0.2):
            items, sort = self.term("mixed"), "json"
        else:
            items, sort = self.term("list") if self.bound("list") else self.expression("list"), "int"
        self.conditions.append(f"{self.fresh(sort)} in {items}")

    def field(self):
        if not self.bound("object", "json"):
            self.pattern(self.rng.choice(KINDS), ["object", "text"], share=0.9)
        holder = self.rng.choice(self.bound("object", "json"))
        self.conditions.append(f"{self.fresh('int' if self.scope[holder] == 'object' else 'json')} = {holder}.n")

    def policy(self):
        """A source that shares no variable with the others."""
        number = self.term("float")
        limit = self.fresh("int")
        self.conditions += [f"policy({limit})", f"{number} {self.rng.choice(['<=', '>=', '!='])} {limit}"]

    def inner(self):
        inner = _Body(self.rng, self.readable, self.risk, self)
        roll = self.rng.random()
        if roll < 0.15:
            inner.item()
        elif roll < 0.35 and (numbers := self.bound("int", "float")):
            inner.source(share=0)  # Only a comparison ties it to the outer body.
            if own := [name for name in inner.bound("int", "float") if name not in self.scope]:
                inner.conditions.append(f"{own[0]} {self.rng.choice(['<', '>', '=='])} {self.rng.choice(numbers)}")
        else:
            inner.source(share=0.75)
        inner.extend(sources=[0, 0, 0, 0, 1], steps=[0, 1])
        return inner

    def negation(self):
        inner = self.inner()
        bare = len(inner.conditions) == 1 and self.chance(0.8)
        self.conditions.append(f"not {inner}" if bare else f"not {{ {inner} }}")

    def computed_then_negated(self):
        relation = self.rng.choice([r for r in self.readable if "int" in r.sorts])
        expression, terms = self.expression("int"), ["_"] * len(relation.sorts)
        name = terms[relation.sorts.index("int")] = self.fresh("int")
        self.conditions += [f"{name} = {expression}", f"not {relation.name}({', '.join(terms)})"]

    def aggregate(self):
        inner = self.inner()
        function = self.rng.choice(["count", "sum", "sum", "sum", "min", "min", "max", "max"])
        sorts = ("int", "float") if function == "sum" else ("int", "float", "text")
        if self.chance(self.risk):
            sorts += ("json",)
        if inner.bound(*sorts) == self.bound(*sorts) and self.chance(0.5):
            inner.pattern(self.rng.choice(KINDS), ["float", "text"], share=0.4)
        own = [name for name in inner.bound(*sorts) if name not in self.scope]
        sort = "int"
        if function == "count" or not own:
            function = "count"
        else:
            name = self.rng.choice(own)
            sort = inner.scope[name]
            if sort == "int" and self.chance(0.3):
                name, sort = f"{name} * 0.1 + {inner.term('int')}", "float"
            function += f"({name})"
        target = self.term(sort) if self.bound(sort) and self.chance(0.05) else self.fresh(sort)
        self.conditions.append(f"{target} = {function} {{ {inner} }}")

    def head(self, relation):
        terms = [self.expression(sort) if self.chance(0.1) else self.term(sort) for sort in relation.sorts]
        return f"{relation.name}({', '.join(terms)})"


class _Package:
    def __init__(self, rng):
        self.rng = rng
        self.risk = rng.choice([0, 0.1, 0.3, 0.5])
        self.lines, self.relations, self.effects, self.tools = [], [], [], []
        self.edge = self.declare(["text", "text"], "edge", rng.choice(["", "", "", " key(c0)"]))
        self.declare(["int"], "policy", " key()")
        self.declare(["json"], "seen")
        stored = [self.declare_stored() for _ in range(rng.randint(1, 3))]
        layers = [self.derived, self.derived, self.derived, self.closure, self.recursive, self.constant]
        for layer in rng.choices(layers, k=rng.randint(3, 5)):
            layer()
        for number in range(rng.randint(1, 2)):
            self.intent(f"tool{number}")
        self.standing_rules()
        for relation in stored:
            self.stored_rules(relation)
        for number in range(rng.choice([0, 1, 1, 2, 2])):
            self.constraint(f"check{number}")
        self.query("ask")
        rng.shuffle(self.lines)

    def body(self, effects=False):
        return _Body(self.rng, self.relations + self.effects * 2 * effects, self.risk)

    def declare(self, sorts, name=None, options="", starts_empty=True):
        name = name or self.rng.choice(["r", "r", "R", "_r", "ns.r"]) + str(len(self.relations))
        self.lines.append(f"relation {name}({_columns([f'c{i}' for i in range(len(sorts))], sorts)}){options}")
        self.relations.append(_Relation(name, sorts, starts_empty))
        return self.relations[-1]

    def declare_stored(self):
        sorts = self.rng.choices(COLUMN_SORTS, k=self.rng.choice([0, 1, 1, 2, 2, 2, 2, 3, 3]))
        key = ", ".join(f"c{i}" for i in sorted(self.rng.sample(range(len(sorts)), len(sorts) // 2)))
        return self.declare(sorts, options=self.rng.choice(["", f" key({key})"]))

    def standing_rules(self):
        self.lines += [
            "rule assert edge(a, b) :- on link{s: a, t: b}.",
            "rule retract edge(a, b) :- on cut{s: a}, edge(a, b).",
            "rule retract edge(a, b) :- on drop{s: a, t: b}.",
            f"rule assert policy(n) :- on {self.rng.choice(KINDS)}{{m: n}}.",
            "rule assert seen(v) :- on put{mix: values}, v in values.",
            f"rule retract seen(v) :- on {self.rng.choice(KINDS)}{{j: v}}.",
        ]
        if self.rng.random() < 0.3:
            self.lines.append(
                "rule retract policy(n) :- on cut{ok: true}, policy(n).\n"
                "rule assert policy(n) :- on cut{items: several}, n in several."
            )

    def stored_rules(self, relation):
        for kind in ["put", *self.rng.choices([*KINDS, "tool.result"], k=self.rng.randint(0, 1))]:
            body = self.body(effects=True)
            body.pattern(kind, relation.sorts + self.rng.choices(COLUMN_SORTS, k=self.rng.randint(0, 1)), 0.05)
            body.extend(sources=[0, 0, 0, 1], steps=[0, 0, 1])
            self.lines.append(f"rule assert {body.head(relation)} :- on {body}.")
        for kind in ["drop", *self.rng.choices([*KINDS, "put", "tool.result"], k=self.rng.randint(0, 1))]:
            body = self.body(effects=True)
            if body.chance(0.25):
                body.pattern(kind, relation.sorts, 0)
                head = body.head(relation)
            else:
                body.pattern(kind, relation.sorts[: self.rng.randint(0, 1)], 0)
                terms = [body.term(s) if i == 0 and body.scope else body.fresh(s) for i, s in enumerate(relation.sorts)]
                head = f"{relation.name}({', '.join(terms)})"
                body.conditions.append(head)
            body.extend(sources=[0], steps=[0, 0, 1])
            self.lines.append(f"rule retract {head} :- on {body}.")

    def general_body(self, effects=False):
        body = self.body(effects)
        body.start()
        body.extend(sources=[0, 0, 0, 1, 1, 2], steps=[0, 1, 1, 1, 2])
        return body

    def derived(self):
        bodies = [self.general_body() for _ in range(self.rng.choice([1, 1, 2]))]
        first = bodies[0]
        names = list(dict.fromkeys(list(first.scope)[-1:] + first.some(2)))
        relation = self.declare([first.scope[name] for name in names])
        self.lines.append(f"rule {relation.name}({', '.join(names)}) :- {first}.")
        self.lines += [f"rule {body.head(relation)} :- {body}." for body in bodies[1:]]

    def constant(self):
        """A relation that may have rows at head 0."""
        body = _Body(self.rng, list(self.relations), risk=0)
        self.rng.choice([body.aggregate, body.aggregate, body.negation, body.item])()
        relation = self.declare(list(body.scope.values()), starts_empty=False)
        self.lines.append(f"rule {relation.name}({', '.join(body.scope)}) :- {body}.")
        if body.chance(0.3):
            self.lines.append(f"rule {relation.name}({', '.join(map(body.literal, relation.sorts))}).")

    def closure(self):
        """The well-known recursions over the graph, perhaps with one more condition."""
        extra = self.body()
        extra.scope |= {"a": "text", "b": "text", "c": "text"}
        extra.extend(sources=[0], steps=[0, 0, 1])
        more = "".join(f", {condition}" for condition in extra.conditions)
        shape = self.rng.choice(["left", "right", "double", "mutual", "distance"])
        path = self.declare(["text", "text", "int"] if shape == "distance" else ["text", "text"]).name
        if shape == "distance":
            self.lines.append(f"rule {path}(a, b, 1) :- edge(a, b).")
            self.lines.append(f"rule {path}(a, c, d + 1) :- {path}(a, b, d), edge(b, c), d < 3{more}.")
            return
        left, right = {"right": ("edge", path), "double": (path, path)}.get(shape, (path, "edge"))
        if shape == "mutual":
            left = self.declare(["text", "text"]).name
            self.lines.append(f"rule {left}(a, c) :- {path}(a, b), edge(b, c).")
        self.lines.append(f"rule {path}(a, b) :- edge(a, b).")
        self.lines.append(f"rule {path}(a, c) :- {left}(a, b), {right}(b, c){more}.")

    def recursive(self):
        """Relations that read each other at random. Their heads make no new values, so the recursion ends."""
        lower = list(self.relations)
        sorts = ["text", "text", "int", "int", "json"]
        group = [self.declare(self.rng.choices(sorts, k=self.rng.randint(1, 2))) for _ in range(self.rng.randint(1, 2))]
        base = _Body(self.rng, lower, self.risk)
        base.start()
        self.lines.append(f"rule {base.head(group[0])} :- {base}.")
        for position, relation in enumerate(group):
            body = _Body(self.rng, lower, self.risk)
            body.read(group[position - 1], share=0)
            body.read(self.rng.choice([self.edge, *group, *lower]))
            terms = [body.term(sort) for sort in relation.sorts]
            if relation.sorts[-1] == "int" and body.chance(0.5):
                terms[-1] = f"({terms[-1]} + 1) % 4"
            body.extend(sources=[0], steps=[0, 0, 1])
            self.lines.append(f"rule {relation.name}({', '.join(terms)}) :- {body}.")

    def intent(self, tool):
        body = self.body()
        changeable = self.relations[:3]  # Rows that come back are the interesting ones.
        body.read(self.rng.choice(changeable + [r for r in self.relations if r.starts_empty]), share=0)
        names = body.bound("text", "int", "bool", "json")
        names = self.rng.sample(names, min(len(names), self.rng.choice([0, 1, 1, 1, 1, 2])))
        sorts = [body.scope[name] for name in names]
        body.extend(sources=[0], steps=[0, 0, 1])
        effect = self.rng.choice(["", " effect write", " effect external_mutation", " effect read", " effect model"])
        self.declare(sorts, f"intent.{tool}", self.rng.choice([effect, effect, effect, " effect none"]))
        self.lines.append(f"rule intent.{tool}({', '.join(names)}) :- {body}.")
        self.tools.append((tool, sorts))
        self.effects.append(_Relation(f"effect.{tool}", [*sorts, "status"]))

    def constraint(self, name):
        body = self.body(effects=True)
        body.start()
        body.extend(sources=[0, 0, 0, 1], steps=[0, 1])
        # Most states have to pass, or the world would never grow.
        if body.scope and body.chance(0.7):
            variable = body.some(1)[0]
            body.conditions.append(f"{variable} == {body.literal(body.scope[variable])}")
        else:
            body.conditions += ["crowd = count { edge(_, _) }", f"crowd > {self.rng.randint(1, 3)}"]
        names = body.some(2)[: self.rng.randint(0, 2)]
        self.lines.append(f"{self.rng.choice(['guard', 'invariant'])} {name}({', '.join(names)}) never {body}.")

    def query(self, name):
        body = self.body(effects=True)
        params = [body.fresh(self.rng.choice(["text", "int", "json"])) for _ in range(self.rng.choice([0, 1, 1]))]
        body.source(share=0.8)
        body.extend(sources=[0, 0, 1], steps=[0, 1, 2])
        body.assignment()
        names = [variable for variable in body.scope if variable not in params][-3:]
        sorts = {variable: "text" if sort == "status" else sort for variable, sort in body.scope.items()}
        given, returned = (_columns(part, [sorts[variable] for variable in part]) for part in (params, names))
        self.lines.append(f"query {name}({given}) -> ({returned}) :- {body}.")
