"""Which lines depend on which through `$save`, as far as reading them tells."""

import re
from collections.abc import Collection, Iterable

from pytest_isplay.model.values import JsonObject
from pytest_isplay.world.script import SAVE

_USE = re.compile(r"\{\{([\w-]+)\}\}")


def saved_names(observations: Iterable[JsonObject]) -> set[str]:
    return {name for line in observations if type(line.get(SAVE)) is dict for name in line[SAVE]}


def usable(observations: Collection[JsonObject], names: set[str]) -> int:
    """Count the lines before the first that uses one of these names although no earlier line saves it."""
    missing = names.copy()
    for count, line in enumerate(observations):
        if missing and not missing.isdisjoint(_USE.findall(repr(line))):
            return count
        missing -= saved_names([line])
    return len(observations)
