"""What a stored expected file settles for the next replay of its timeline."""

from typing import Annotated

import msgspec

from pytest_isplay.model.values import JsonObject


class Origin(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where an id first appeared: at these places, on the `nth` line of its `kind`. At head 0 there is no line.

    If `nth` is -1 the line isn't known, and this only keeps the number from being used again.
    """

    id: Annotated[str, msgspec.Meta(pattern=r"^\[ID:[1-9][0-9]{0,8}\]$")]
    head: int
    kind: str
    nth: int
    at: tuple[str, ...]

    @property
    def line(self) -> tuple[str, int]:
        return self.kind, self.nth

    @property
    def number(self) -> int:
        return int(self.id[len("[ID:") : -1])


class Precedent(msgspec.Struct, frozen=True):
    """The default is that of a timeline with no expected file."""

    origins: tuple[Origin, ...] = ()
    constants: tuple[str, ...] = ()
    """What looks like a generated id, but is the same in every replay."""
    lacks_ids: bool = False
    """The file has no `ids`. Its names went to all that matched, and a UUID had to stand apart to match."""
    lacks_steps: bool = False
    every_head_to: int = 0
    """The state was read after each line up to this head."""
    is_thinned: bool = False
    """Whether it was read less often after that."""
    is_branch: bool = False
    """Then a line's `$expect` doesn't hold, and its `$answers` needn't be used."""
    is_generated: bool = False
    """Then a `$save` that finds nothing is no error until a line needs its value."""

    def id_rows(self) -> list[JsonObject]:
        """Return the `ids` of an expected file."""
        origins = [msgspec.structs.asdict(origin) | {"at": list(origin.at)} for origin in self.origins]
        return [*origins, *({"constant": text} for text in self.constants)]
