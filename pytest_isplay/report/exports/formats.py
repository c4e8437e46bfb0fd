"""The shape of each export. The shipped JSON Schemas are generated from these, docstrings included."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from pytest_isplay.project.branch_sidecar import Count, Ordinal
from pytest_isplay.project.config import EffectClass
from pytest_isplay.proofs.proof import Kind
from pytest_isplay.rules.tree import RuleKind

Digest = Annotated[str, Meta(pattern="^sha256:[0-9a-f]{64}$")]


class Shape(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Export(Shape, frozen=True, tag_field="export"):
    format: Literal[1]


class Identity(Shape, frozen=True):
    """What decides a replay. `digest` covers the other three, and is null if the project doesn't load."""

    digest: Digest | None
    rules: Digest | None
    modules: dict[str, Digest]
    settings: Digest


class Column(Shape, frozen=True):
    name: str
    type: Literal["text", "int", "float", "bool", "json"]


class Relation(Shape, frozen=True):
    name: str
    columns: list[Column]
    key: list[str] | None
    stored: bool
    effect: EffectClass | None
    escalation: bool


class Rule(Shape, frozen=True):
    """A rule, guard, invariant or query. Its id is `file:line`, as in proofs."""

    id: str
    kind: RuleKind
    name: str
    source: str
    reads: list[str]
    matches: list[str]


class Query(Shape, frozen=True):
    name: str
    params: list[Column]
    columns: list[Column]
    allow: list[str] | None
    digest: Digest


class PackageExport(Export, frozen=True, tag="package"):
    """A project's declarations. With your own evaluator, the lists are empty."""

    name: str | None
    package: Identity
    evaluator: str | None
    mappers: dict[str, list[str]]
    untrusted: list[str]
    relations: list[Relation]
    rules: list[Rule]
    queries: list[Query]


class OfTimeline(Shape, frozen=True):
    file: str
    timeline_digest: Digest


class Observation(Shape, frozen=True):
    """One line of a timeline. Its id is `file:line`."""

    id: str
    head: Ordinal
    line: Ordinal
    observation: dict[str, Any]
    rejected_by: list[str]


class Observations(OfTimeline, frozen=True):
    observations: list[Observation]


class ObservationsExport(Export, frozen=True, tag="observations"):
    """Timelines as they are read."""

    timelines: list[Observations]


class Fact(Shape, frozen=True):
    id: str
    relation: str
    row: dict[str, Any]


class Facts(OfTimeline, frozen=True):
    """Rules give `facts`, and your own evaluator gives `state`."""

    head: Count
    output_digest: Digest
    facts: list[Fact]
    state: Any


class FactsExport(Export, frozen=True, tag="facts"):
    """What holds after each timeline."""

    package: Identity
    timelines: list[Facts]


class Projection(Shape, frozen=True):
    """One answer: `rows` with their `digest`, or else the denial."""

    query: str
    params: dict[str, Any]
    caller: str | None
    head: int
    rows: Any
    digest: Digest | None
    denied: str | None


class Projections(OfTimeline, frozen=True):
    """The export of queries' answers. `incomplete` says, by query, why some of its answers may be missing."""

    projections: list[Projection]
    incomplete: dict[str, str]


class ProjectionsExport(Export, frozen=True, tag="projections"):
    """The results of the declared queries."""

    package: Identity
    timelines: list[Projections]


class Node(Shape, frozen=True):
    """One step of a proof. `premises` are the ids of the steps that it rests on."""

    id: str
    kind: Kind
    text: str
    fact: str | None
    head: Count
    line: Ordinal | None
    rule: str | None
    values: dict[str, Any]
    premises: list[str]


class Graph(OfTimeline, frozen=True):
    """The export of proofs as one graph. `roots` are the nodes of the final facts, and of every violation."""

    roots: list[str]
    nodes: list[Node]


class GraphExport(Export, frozen=True, tag="graph"):
    """The provenance graph of each timeline."""

    package: Identity
    timelines: list[Graph]


class Agent(Shape, frozen=True):
    name: str
    rules: list[str]
    defines: list[str]
    exports: list[str]
    sources: list[str]


class CrossRead(Shape, frozen=True):
    """One agent's rule reads another's relation."""

    reader: str
    owner: str
    relation: str
    exported: bool
    through: list[Literal["aggregate", "negation"]]
    rule: str
    file: str
    line: Ordinal


class Conflict(Shape, frozen=True):
    relation: str
    agents: list[str]


class CompositionExport(Export, frozen=True, tag="composition"):
    """How agents share a package. With no agents configured, the lists are empty."""

    package: Identity
    agents: list[Agent]
    commute: list[str]
    reads: list[CrossRead]
    conflicts: list[Conflict]
