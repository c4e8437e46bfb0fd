"""Hashing each password once for a whole search. A hash is slow on purpose, and every scenario signs up again."""

from collections import Counter
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.sandbox.scope import current_guard


def _remembering(plain: Callable[..., Any], *, is_method: bool = False) -> Callable[..., Any]:
    """Give a replay's nth call what the nth equal call of an earlier replay gave, so that its salts still differ."""
    results: dict[tuple[str, int], Any] = {}
    counts: WeakKeyDictionary[object, Counter[str]] = WeakKeyDictionary()

    def remembered(*args: Any, **kwargs: Any) -> Any:
        if (replay := current_guard()) is None:
            return plain(*args, **kwargs)
        hasher = (type(args[0]), getattr(args[0], "_parameters", None)) if is_method else None
        call, made = repr((hasher, args[1:] if is_method else args, kwargs)), counts.setdefault(replay, Counter())
        made[call] += 1
        if (key := (call, made[call])) not in results:
            results[key] = plain(*args, **kwargs)
        return results[key]

    return remembered


def _remembering_method(plain: Callable[..., Any]) -> Callable[..., Any]:
    return _remembering(plain, is_method=True)


HASHING_ONCE = Patches(
    *(Patch("argon2", f"PasswordHasher.{name}", _remembering_method) for name in ("hash", "verify")),
    *(Patch("bcrypt", name, _remembering) for name in ("gensalt", "hashpw", "checkpw")),
    Patch("django.contrib.auth.hashers", "BasePasswordHasher.salt", _remembering_method),
    Patch("django.contrib.auth.hashers", "PBKDF2PasswordHasher.encode", _remembering_method),
)
