"""The base's calls and results, each to be claimed once and in order."""

from pytest_isplay.calls.events import Exchange, Trace
from pytest_isplay.calls.tools import Call
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.values import Json, same
from pytest_isplay.redact.encodings import fully_decoded
from pytest_isplay.redact.spans import MASK


class Pool:
    def __init__(self, base: Trace) -> None:
        self.base = base
        self.spent: set[Exchange] = set()
        self._queues: dict[tuple[str, str], list[Exchange]] = {}
        self._masked: dict[str, list[Exchange]] = {}
        # A result that had no call serves only once the recorded calls are used up.
        for exchange in sorted(base.exchanges, key=lambda exchange: exchange.made_by is None):
            self._queues.setdefault(exchange.call.key, []).append(exchange)

    def claim(self, call: Call) -> Exchange | None:
        if exchange := self.peek(call):
            self.spent.add(exchange)
        return exchange

    def peek(self, call: Call) -> Exchange | None:
        queue = self._queues.get(call.key)
        while queue and queue[0] in self.spent:
            queue.pop(0)
        return queue[0] if queue else self._behind_masks(call)

    def _behind_masks(self, call: Call) -> Exchange | None:
        tool, identifying = call.tool, self.base.tools.identifying
        if tool not in self._masked:
            own = (exchange for exchange in self.base.exchanges if exchange.call.tool == tool)
            self._masked[tool] = [exchange for exchange in own if has_mask(exchange.call.args)]
        while self._masked[tool] and self._masked[tool][0] in self.spent:
            self._masked[tool].pop(0)
        args = identifying(tool, call.args)
        unspent = (exchange for exchange in self._masked[tool] if exchange not in self.spent)
        return next((other for other in unspent if fits_masks(identifying(tool, other.call.args), args)), None)


def has_mask(value: Json) -> bool:
    return MASK.search(fully_decoded(canonical(value))) is not None


def fits_masks(recorded: Json, actual: Json) -> bool:
    """Equality, but a mask in the recorded value stands for anything."""
    if type(recorded) is dict and type(actual) is dict:
        if recorded.keys() != actual.keys():  # A key may be masked too.
            return fits_masks([*map(list, recorded.items())], [*map(list, actual.items())])
        return all(fits_masks(recorded[key], actual[key]) for key in recorded)
    if type(recorded) is list and type(actual) is list:
        return len(recorded) == len(actual) and all(map(fits_masks, recorded, actual))
    if type(recorded) is not str or not has_mask(recorded):
        return same(recorded, actual)
    if type(actual) is not str:
        return bool(MASK.fullmatch(recorded))
    return _fits_text(recorded, actual) or _fits_text(fully_decoded(recorded), fully_decoded(actual))


def masked_like(recorded: Json, actual: Json) -> Json:
    """The actual value with the recorded masks wherever they fit, so that only real differences remain."""
    if type(recorded) is dict and type(actual) is dict:
        return {key: masked_like(recorded[key], item) if key in recorded else item for key, item in actual.items()}
    if type(recorded) is list and type(actual) is list:
        return [*map(masked_like, recorded, actual), *actual[len(recorded) :]]
    return recorded if fits_masks(recorded, actual) else actual


def _fits_text(recorded: str, actual: str) -> bool:
    if not MASK.search(recorded):
        return False
    first, *middle, last = MASK.split(recorded)[:: MASK.groups + 1]
    position = len(first)
    for piece in middle:
        if (found := actual.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return actual.startswith(first) and actual[position:].endswith(last)
