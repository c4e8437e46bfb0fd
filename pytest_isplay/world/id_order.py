"""An order for ids that depends on where they stand in a value, and never on their own random text.

The keys of an object and the items of a set have no order. So ids, and the members that hold them, are the nodes of
a graph, whose colours are refined until only nodes that nothing tells apart share one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Bag, Json

Bundle: TypeAlias = tuple[str, ...]
"""Ids that belong together, such as those of one row."""
Tie: TypeAlias = list[Bundle]
"""Bundles that could swap places with nothing looking any different."""
Reader: TypeAlias = Callable[[str], tuple[str, Sequence[str]]]
"""Gives a text with blanks for the ids that are to be ordered, and those ids."""

_Place: TypeAlias = tuple[tuple[int, int | str], ...]
_Colours: TypeAlias = dict[Hashable, int]
_INDEX, _KEY, _MEMBER, _TIE = range(4)


class Ordering(NamedTuple):
    ids: list[str]
    ties: list[Tie]


def order_ids(value: Json, read: Reader, earlier: Iterable[Tie], constants: Container[str] = ()) -> Ordering:
    """Order the ids by their first place in a value.

    The `earlier` ties can only be narrowed, and a constant's text breaks a tie.
    """
    graph = _Graph(read)
    for number, tie in enumerate(earlier):
        for bundle in tie:
            graph.add(list(bundle), ((_TIE, number),), graph.node(object(), ((_TIE, number),), None))
    graph.add(value, (), None)
    colours = graph.refined(_ranked({node: sorted(places) for node, places in graph.places.items()}))
    texts: dict[Hashable, str] = {node: node for node in colours if isinstance(node, str) and node in constants}
    if texts:
        colours = graph.refined(_ranked({node: (colours[node], texts.get(node, "")) for node in colours}))
    keys, ties = dict[Hashable, tuple[int, ...]](), defaultdict[tuple[int, ...], Tie](list)
    for number, nodes in enumerate(graph.tied_parts(colours)):
        keys |= {node: (number, rank) for rank, node in enumerate(nodes)}
        if bundle := tuple(node for node in nodes if isinstance(node, str)):
            ties[tuple(map(colours.__getitem__, nodes))].append(bundle)
    ids = sorted((node for node in colours if isinstance(node, str)), key=lambda id_: (colours[id_], keys.get(id_)))
    return Ordering(ids, [tie for tie in ties.values() if len(tie) > 1])


class _Graph:
    def __init__(self, read: Reader) -> None:
        self._read = read
        self.places: defaultdict[Hashable, list[_Place]] = defaultdict(list)
        self._links: defaultdict[Hashable, list[tuple[_Place, Hashable]]] = defaultdict(list)

    def node(self, node: Hashable, place: _Place, holder: Hashable) -> Hashable:
        self.places[node].append(place)
        if holder is not None:
            self._links[node].append((place, holder))
            self._links[holder].append((place, node))
        return node

    def add(self, value: Json, place: _Place, holder: Hashable) -> None:
        if type(value) is str:
            for at, id_ in enumerate(self._read(value)[1]):
                self.node(id_, (*place, (_INDEX, at)), holder)
        elif type(value) is list:
            for at, item in enumerate(value):
                self.add(item, (*place, (_INDEX, at)), holder)
        elif type(value) is Bag:
            for item in value:
                self._add_member(item, place, holder)
        elif type(value) is dict:
            for key, item in value.items():
                text, ids = self._read(key)
                if ids:
                    self._add_member([key, item], place, holder)
                else:
                    self.add(item, (*place, (_KEY, text)), holder)

    def _add_member(self, member: Json, place: _Place, holder: Hashable) -> None:
        if self._holds_an_id(member):
            place = (*place, (_MEMBER, self._shape(member)))
            self.add(member, place, self.node(object(), place, holder))

    def _holds_an_id(self, value: Json) -> bool:
        if isinstance(value, dict | list):
            return any(map(self._holds_an_id, [*value, *value.values()] if isinstance(value, dict) else value))
        return type(value) is str and bool(self._read(value)[1])

    def _shape(self, value: Json) -> str:
        if isinstance(value, dict):
            return (
                "{" + ",".join(sorted(f"{self._shape(key)}:{self._shape(item)}" for key, item in value.items())) + "}"
            )
        if isinstance(value, list):
            shapes = map(self._shape, value)
            return "[" + ",".join(sorted(shapes) if type(value) is Bag else shapes) + "]"
        return canonical(self._read(value)[0] if type(value) is str else value)

    def refined(self, colours: _Colours) -> _Colours:
        """Refine the colours, so that nodes keep sharing one only while their neighbours do."""
        count = 0
        while count < (count := len(set(colours.values()))) < len(colours):
            colours = _ranked({node: (colours[node], self._neighbours(node, colours)) for node in colours})
        return colours

    def _neighbours(self, node: Hashable, colours: _Colours) -> list[tuple[_Place, int]]:
        return sorted((place, colours[other]) for place, other in self._links[node] if other in colours)

    def tied_parts(self, colours: _Colours) -> list[list[Hashable]]:
        """The connected parts among the nodes that share a colour. Alike parts list their nodes in the same order."""
        return sorted((self._in_order(part, colours) for part in self._parts(colours)), key=len)

    def _parts(self, colours: _Colours) -> Iterator[list[Hashable]]:
        counts = Counter(colours.values())
        unseen = {node for node, colour in colours.items() if counts[colour] > 1}
        for first in colours:
            part = [first] if first in unseen else []
            unseen.discard(first)
            for node in part:
                found = dict.fromkeys(other for _, other in self._links[node] if other in unseen)
                unseen.difference_update(found)
                part += found
            if part:
                yield part

    def _in_order(self, part: list[Hashable], colours: _Colours) -> list[Hashable]:
        chosen = min(part, key=colours.__getitem__)
        own = self.refined(_ranked({node: (colours[node], node != chosen) for node in part}))
        ranks = {node: rank for rank, node in enumerate(node for inner in self.tied_parts(own) for node in inner)}
        return sorted(part, key=lambda node: (own[node], ranks.get(node)))


def _ranked(signatures: Mapping[Hashable, Any]) -> _Colours:
    colours: _Colours = dict.fromkeys(signatures, 0)
    colour, last = 0, None
    for node in sorted(signatures, key=signatures.__getitem__):
        colour += signatures[node] != last
        colours[node], last = colour, signatures[node]
    return colours
