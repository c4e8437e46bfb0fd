"""Whether a replay has drawn from `random` anything that may be a coin's toss."""

import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.user_code import owner_of

_NONCES: dict[str, Callable[[Any], bool]] = {
    "getrandbits": lambda bits: bits >= 32,
    "randrange": lambda stop: stop >= 2**32,
    "choice": lambda items: type(items) is str and len(set(items)) >= 10,
}
"""By function: whether its one argument asks for a wide number, or for a character of a code."""


class Draws:
    """Sets aside the nonces that libraries draw, such as a mail's id.

    If one of those reaches the output, any two replays differ. Every other draw, seen or not, leaves the generator in
    a state that they don't explain.
    """

    def __init__(self) -> None:
        self._explained = random.getstate()
        self.watching = Patches(*(Patch("random", name, partial(self._noting, name)) for name in _NONCES))

    @property
    def may_hold_a_toss(self) -> bool:
        return random.getstate() != self._explained

    def _noting(self, name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        def draw(*args: Any, **kwargs: Any) -> Any:
            is_explained, drawn = not self.may_hold_a_toss, plain(*args, **kwargs)
            is_nonce = len(args) == 1 and not kwargs and _NONCES[name](args[0])
            if is_explained and is_nonce and owner_of(sys._getframe(1).f_code.co_filename) != "user":
                self._explained = random.getstate()
            return drawn

        return draw
