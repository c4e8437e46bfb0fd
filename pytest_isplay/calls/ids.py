"""Replay ids: `fixtures/x.jsonl::branch`, then `#2` for a later trial and `#name` for each variant."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class ReplayId:
    timeline: str
    """From the project's folder."""
    branch: str = ""
    """Empty when the timeline is replayed as it is."""
    trial: int = 1
    variants: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        timeline, colons, rest = text.rpartition("::")
        if not colons:
            return cls(text)
        branch, *marks = rest.split("#")
        if branch.startswith("branch[") and branch.endswith("]"):  # As pytest names the item.
            branch = branch[len("branch[") : -1]
        numbered = marks and marks[0].isdecimal() and len(marks[0]) < 10
        return cls(timeline, branch, int(marks.pop(0)) if numbered else 1, tuple(marks))

    @property
    def suffix(self) -> str:
        marks = ([str(self.trial)] if self.trial != 1 else []) + list(self.variants)
        return "#".join([f"::{self.branch}", *marks]) if self.branch else ""

    def __str__(self) -> str:
        return self.timeline + self.suffix

    def fork(self, variant: str) -> Self:
        return replace(self, variants=(*self.variants, variant))

    def descends_from(self, other: "ReplayId") -> bool:
        """Whether it is that replay, or one of the variants into which that replay splits."""
        return replace(self, variants=self.variants[: len(other.variants)]) == other
