"""A conversation's history is stored once. A line's `repeats` says which of its `args` are those of an earlier call.

    "repeats": {"call_id": "call-1", "args": {"tools": true, "messages": 2}}

takes that call's `tools`, and puts its first two `messages` before this line's own. `"args": true` takes them all.
"""

from collections import deque
from typing import Final

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import Json, JsonObject, follow, same

REPEATS: Final = "repeats"
_CONVERSATIONS: Final = 8
"""How many may take turns, as those of parallel agents do."""
_SHORTEST: Final = 60


class Shortener:
    def __init__(self) -> None:
        self._recent: deque[JsonObject] = deque(maxlen=_CONVERSATIONS)

    def shortened(self, observation: JsonObject) -> JsonObject:
        """Shorten a `tool.call` or a `tool.result`. They must come in the order in which they are written."""
        payload = observation["payload"]
        if "status" in payload:
            own = {key: value for key, value in payload.items() if key != "args"}
            return observation | {"payload": own, REPEATS: {"call_id": payload["call_id"], "args": True}}
        if type(args := payload["args"]) is not dict:
            return observation
        options = [(earlier["call_id"], _shared(earlier["args"], args)) for earlier in reversed(self._recent)]
        self._recent.append(payload)
        call_id, shared = max(options, key=lambda option: sum(option[1].values()), default=("", {}))
        if not shared:
            return observation
        own = {
            key: value[shared[key] :] if key in shared else value
            for key, value in args.items()
            if shared.get(key) is not True
        }
        return observation | {"payload": payload | {"args": own}, REPEATS: {"call_id": call_id, "args": shared}}


def _shared(earlier: JsonObject, args: JsonObject) -> dict[str, int]:
    shared: dict[str, int] = {}
    for key in (key for key in args if key in earlier):
        old, new = earlier[key], args[key]
        if same(old, new):
            shared |= {key: True} if len(one_line(new)) > _SHORTEST else {}
        elif type(old) is list and type(new) is list:
            pairs = enumerate(zip(old, new, strict=False))
            count = next((at for at, pair in pairs if not same(*pair)), min(len(old), len(new)))
            shared |= {key: count} if count else {}
    return shared


class Expander:
    """The reader's expander of repeated arguments, so that nothing after it meets a shortened line."""

    def __init__(self) -> None:
        self._indexed = 0
        self._args: dict[str, Json] = {}

    def expand(self, observation: JsonObject, earlier: list[JsonObject]) -> None:
        repeats, payload = observation[REPEATS], observation.get("payload")
        is_ours = type(repeats) is dict and repeats.keys() == {"call_id", "args"} and type(payload) is dict
        if not (is_ours and "call_id" in observation["payload"]):
            return
        source, shared = self._args_of(repeats["call_id"], earlier), repeats["args"]
        own = observation["payload"].get("args", {})
        if source is None or not (shared is True or _fits(shared, source, own)):
            cause = f"this line repeats arguments of `{repeats['call_id']}`, which no earlier line holds"
            raise InputError.of(cause, "Restore that call's line, or remove this one too.")
        if shared is not True:
            taken = {
                key: source[key] if count is True else source[key][:count] + own[key] for key, count in shared.items()
            }
            source = own | taken
        observation["payload"]["args"] = source
        del observation[REPEATS]

    def _args_of(self, call_id: Json, earlier: list[JsonObject]) -> Json:
        for observation in earlier[self._indexed :]:
            payload = observation.get("payload")
            if type(payload) is dict and type(payload.get("call_id")) is str and "args" in payload:
                self._args[payload["call_id"]] = payload["args"]
        self._indexed = len(earlier)
        return self._args.get(call_id) if type(call_id) is str else None


def _fits(shared: Json, source: Json, own: Json) -> bool:
    if not type(shared) is type(source) is type(own) is dict:
        return False
    return all(
        key in source
        if count is True
        else type(count) is int
        and type(follow(source, (key,))) is type(own.get(key)) is list
        and 0 <= count <= len(source[key])
        for key, count in shared.items()
    )
