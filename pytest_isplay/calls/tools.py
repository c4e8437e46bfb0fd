"""What identifies a call, and what a tool may do to the world."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.canonical import comparison_key, hex_digest
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.globs import PathGlobs
from pytest_isplay.model.values import Json
from pytest_isplay.project.config import ToolSettings

if TYPE_CHECKING:
    from pytest_isplay.world.rulebook import Rulebook


_REMEMBERED_HASHES = 64


@dataclass(slots=True)
class Call:
    tool: str
    args: Json
    args_hash: str
    call_id: Json = None

    @property
    def key(self) -> tuple[str, str]:
        return self.tool, self.args_hash


class Tools:
    """The project's `[tools]`, with the classes that intents and wrapped functions declare."""

    def __init__(self, settings: Mapping[str, ToolSettings], rulebooks: Iterable[Rulebook | None] = ()) -> None:
        self._ignored = {tool: PathGlobs.dotted(own.ignore_args) for tool, own in settings.items() if own.ignore_args}
        self._classes: dict[str, list[str]] = {tool: [own.effect] for tool, own in settings.items() if own.effect}
        self._hashes: dict[str, str] = {}
        for rulebook in filter(None, rulebooks):
            for relation in rulebook.package.relations.values():
                if relation.tool:
                    self.declare(relation.tool, relation.effect_class)

    def declare(self, tool: str, effect_class: str | None) -> None:
        if effect_class not in (None, "unknown", *self._classes.get(tool, ())):
            self._classes.setdefault(tool, []).append(str(effect_class))

    def effect_class(self, tool: str) -> str:
        """The project file's word comes first, but nothing makes a tool harmless that is anywhere said to mutate."""
        stated = self._classes.get(tool, ["unknown"])
        return next((name for name in stated if name not in HARMLESS_CLASSES), stated[0])

    def only_computes(self, invocation: Invocation) -> bool:
        """Whether this is a wrapped function of class `none`, which runs even in a replay."""
        tool = invocation.tool
        self.declare(tool.name, tool.effect)
        is_wrapped = type(invocation) is Invocation
        return is_wrapped and tool.effect in ("none", "unknown") and self.effect_class(tool.name) == "none"

    def identifying(self, tool: str, args: Json) -> Json:
        """The arguments without the tool's `ignore_args`."""
        return self._ignored[tool].remove(args) if tool in self._ignored else args

    def call(self, tool: str, args: Json, call_id: Json = None) -> Call:
        key = comparison_key(identifying := self.identifying(tool, args))
        # A replay meets the same arguments in the call, its result, the recording and the new trace.
        if (args_hash := self._hashes.get(key)) is None:
            if len(self._hashes) >= _REMEMBERED_HASHES:
                self._hashes.clear()
            args_hash = self._hashes[key] = hex_digest(identifying)
        return Call(tool, args, args_hash, call_id)

    def call_in(self, payload: Json) -> Call | None:
        """The call that the payload of a `tool.call` makes, or that of a `tool.result` repeats."""
        if type(payload) is not dict or type(payload.get("tool")) is not str:
            return None
        return self.call(payload["tool"], payload.get("args", {}), payload.get("call_id"))
