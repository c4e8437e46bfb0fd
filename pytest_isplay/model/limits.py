"""The stated limits, which a project may raise under `[limits]`."""

from typing import Annotated

import msgspec

from pytest_isplay.model.diagnostics import InputError


class Limits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    line_bytes: Annotated[int, msgspec.Meta(ge=1)] = 16 * 2**20
    nesting: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 200
    rows_per_observation: Annotated[int, msgspec.Meta(ge=1)] = 1_000_000
    hang_seconds: Annotated[float, msgspec.Meta(gt=0)] = 30

    def exceeded(self, name: str, what: str) -> "LimitError":
        cause = f"{what} exceeds the limit `{name}` ({getattr(self, name):,})"
        remedy = f"If that is intended, raise `{name}` under [limits] in the project file."
        return LimitError.of(cause, remedy)


class LimitError(InputError):
    """Input went past a stated limit."""


DEFAULT_LIMITS = Limits()


def integer_too_big(digits: str) -> LimitError:
    cause = f"the integer {digits} exceeds the limit of signed 64 bits"
    return LimitError.of(cause, "It would be rounded, so write it as text, in quotes.")
