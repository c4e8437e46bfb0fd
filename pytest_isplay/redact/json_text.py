"""Masking JSON text in place: its spacing, its numbers and its escapes stay as they are written."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pytest_isplay.model.pointers import in_context
from pytest_isplay.model.values import FieldPath, Json
from pytest_isplay.redact.splicing import Replacement, respelt

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]|[^\s\ufeff,:"\[\]{}]+')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\?.", re.DOTALL)


class _Node(NamedTuple):
    start: int
    end: int
    children: list["_Node"]
    """An object's are its keys and values in turn."""


def with_masks(text: str, masked: Json, mask: Callable[[Json], Json] = lambda value: value) -> str:
    """Valid JSON text, edited to hold the masked form of its value.

    The first value of a repeated key is in the text, though no reader sees it. `mask` is for those.
    """
    parts, reached = [], 0
    for start, end, new in sorted(_Editor(text, mask).edits(_tree(text), masked, ())):
        parts += [text[reached:start], new]
        reached = end
    return "".join(parts) + text[reached:]


def _tree(text: str) -> _Node:
    unclosed = [_Node(0, 0, [])]
    for token in _TOKEN.finditer(text):
        if token[0] in ("[", "{"):
            unclosed.append(_Node(*token.span(), []))
        else:
            node = unclosed.pop()._replace(end=token.end()) if token[0] in ("]", "}") else _Node(*token.span(), [])
            unclosed[-1].children.append(node)
    return unclosed[0].children[0]


class _Editor:
    def __init__(self, text: str, mask: Callable[[Json], Json]) -> None:
        self._text, self._mask = text, mask
        self._encode = json.JSONEncoder(ensure_ascii=text.isascii()).encode

    def edits(self, node: _Node, masked: Json, path: FieldPath) -> Iterator[Replacement]:
        opening = self._text[node.start]
        if opening == "{" and isinstance(masked, dict):
            yield from self._members(node, masked, path)
        elif opening == "[" and isinstance(masked, list) and len(masked) == len(node.children):
            for index, child in enumerate(node.children):
                yield from self.edits(child, masked[index], (*path, str(index)))
        elif opening == '"' and isinstance(masked, str):
            if self._value(node) != masked:
                yield Replacement(node.start + 1, node.end - 1, self._string(node, masked))
        elif opening in '{["' or isinstance(masked, str):
            yield Replacement(node.start, node.end, self._encode(masked))

    def _members(self, node: _Node, masked: dict[str, Json], path: FieldPath) -> Iterator[Replacement]:
        pairs = zip(node.children[::2], node.children[1::2], strict=True)
        members = [(self._value(key), key, item) for key, item in pairs]
        visible = {name: key for name, key, _ in members}
        has_moved = any(new != old and new in visible for old, new in zip(visible, masked, strict=False))
        if has_moved or len(visible) != len(masked):  # A stream's columns may come and go.
            yield Replacement(node.start, node.end, self._encode(masked))
            return
        masked_members = dict(zip(visible, masked.items(), strict=True))
        for name, key, item in members:
            masked_name, masked_item = masked_members[name]
            if visible[name] is not key:
                masked_item = self._hidden(item, (*path, name))
            yield from self.edits(key, masked_name, path)
            yield from self.edits(item, masked_item, (*path, name))

    def _hidden(self, node: _Node, path: FieldPath) -> Json:
        masked = self._mask(in_context(path, self._value(node)))
        for _ in path:  # A key on the way may be masked too.
            (masked,) = masked.values()
        return masked

    def _value(self, node: _Node) -> Json:
        return json.loads(self._text[node.start : node.end])

    def _string(self, node: _Node, masked: str) -> str:
        units = _CHARACTER.findall(self._text, node.start + 1, node.end - 1)
        return respelt(units, masked, lambda unit: json.loads(f'"{unit}"'), lambda new: self._encode(new)[1:-1])
