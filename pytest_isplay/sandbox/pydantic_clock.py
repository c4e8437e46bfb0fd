"""Having pydantic's `FutureDate` and its kin follow a replay's clock. Its compiled core asks the system for the time.

A validator is built when its model is defined, so the patches must be held while the project's modules are imported.
"""

import datetime
import sys
from collections.abc import Callable
from typing import Any

from pytest_isplay.sandbox.patches import Patch, Patches


def _following(plain: Callable[..., Any]) -> Callable[..., Any]:
    def schema_of(*args: Any) -> Any:
        core, schema = sys.modules["pydantic_core"], dict(plain(*args))
        kind, tense = schema["type"], schema.pop("now_op")
        original = core.SchemaValidator({"type": kind, "now_op": tense})

        def validate(value: Any) -> Any:
            from pytest_isplay.sandbox.clock import is_standing

            if not is_standing():
                return original.validate_python(value)
            now = datetime.date.today() if kind == "date" else datetime.datetime.now(value.tzinfo)
            if not (value > now if tense == "future" else value < now):
                raise core.PydanticKnownError(f"{kind}_{tense}")
            return value

        return core.core_schema.no_info_after_validator_function(validate, schema)

    return schema_of


PYDANTIC_CLOCK = Patches(
    *(
        Patch("pydantic.types", f"{name}.__get_pydantic_core_schema__", _following)
        for name in ("FutureDate", "PastDate", "FutureDatetime", "PastDatetime")
    )
)
