"""The stated limits, which a project may raise under `[limits]`."""

import sys
from typing import Annotated, ClassVar

import msgspec

from pytest_isplay.model.diagnostics import InputError


class Limits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    line_bytes: Annotated[int, msgspec.Meta(ge=1)] = 16 * 2**20
    nesting: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 200
    rows_per_observation: Annotated[int, msgspec.Meta(ge=1)] = 1_000_000
    reread_bytes: Annotated[int, msgspec.Meta(ge=1)] = 100_000_000
    hang_seconds: Annotated[float, msgspec.Meta(gt=0)] = 30
    long_integers: ClassVar[bool] = False

    def exceeded(self, name: str, what: str, advice: str = "") -> "LimitError":
        cause = f"{what} exceeds the limit `{name}` ({getattr(self, name):,})"
        remedy = f"If that is intended, raise `{name}` under [limits] in the project file."
        return LimitError.of(cause, f"{remedy} {advice}".rstrip())


class PythonLimits(Limits, frozen=True):
    """The limits for a user's evaluator, whose integers aren't bound to 64 bits as those of rules are."""

    long_integers: ClassVar[bool] = True


class LimitError(InputError):
    """Input went past a stated limit."""


DEFAULT_LIMITS = Limits()


def integer_too_long() -> LimitError:
    cause = f"an integer exceeds Python's limit of {sys.get_int_max_str_digits():,} digits"
    return LimitError.of(cause, "Raise that with the environment variable PYTHONINTMAXSTRDIGITS.")


def integer_too_big(digits: str) -> LimitError:
    cause = f"the integer {digits} exceeds the limit of signed 64 bits"
    return LimitError.of(cause, "It would be rounded, so write it as text, in quotes.")
