"""Worlds from rule text, with no project around them."""

import textwrap

from pytest_isplay.model.limits import Limits
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld


def world_of(rules, *observations, mappers=(), **limits):
    world = RulesWorld(Rulebook({"x.rules": textwrap.dedent(rules)}, mappers, limits=Limits(**limits)))
    for observation in observations:
        world.append(observation)
    return world


def rows(world, relation):
    return [tuple(row.values()) for row in world.facts(relation)]
