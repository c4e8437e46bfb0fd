"""The provenance graph in Graphviz's language."""

import textwrap
from collections.abc import Iterator

from pytest_isplay.report.exports.formats import Graph, GraphExport, Node
from pytest_isplay.report.text.terminal import printable

_WIDTH = 60
_STYLES = {
    "observation": "shape=note",
    "absence": 'style="rounded,dashed"',
    "aggregate": "shape=hexagon",
    "match": "shape=plaintext",
    "violation": "color=red",
}


def dot_text(export: GraphExport) -> str:
    clusters = [line for number, graph in enumerate(export.timelines, 1) for line in _cluster(number, graph)]
    heading = [
        f"// pytest-isplay graph, format {export.format}, package {export.package.digest}",
        "digraph provenance {",
    ]
    return "\n".join([*heading, "  rankdir=LR;", "  node [shape=box, style=rounded];", *clusters, "}", ""])


def _cluster(number: int, graph: Graph) -> Iterator[str]:
    yield f"  subgraph cluster_{number} {{"
    yield f"    label={_label(graph.file)};"
    for node in graph.nodes:
        yield f"    t{number}{node.id} [{', '.join(_attributes(node))}];"
        yield from (f"    t{number}{premise} -> t{number}{node.id};" for premise in node.premises)
    yield "  }"


def _attributes(node: Node) -> Iterator[str]:
    yield f"label={_label(*filter(None, [node.text, node.rule]))}"
    yield from filter(None, [_STYLES.get(node.kind)])


def _label(*texts: str) -> str:
    """Graphviz reads escapes and HTML entities in a quoted label."""
    lines = [line for text in texts for line in textwrap.wrap(printable(text), _WIDTH, break_on_hyphens=False)]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'
