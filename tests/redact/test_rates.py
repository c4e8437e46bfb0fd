"""The rates that docs/secrets.md publishes. The lists are model-labelled."""

import pytest

from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor
from tests.redact.lists import eighth, fifth, fourth, second, seventh, sixth, third
from tests.redact.lists.material import Material

LISTS = pytest.mark.parametrize(
    "lists", [second, third, fourth, fifth, sixth, seventh, eighth], ids=lambda lists: lists.__name__.rpartition(".")[2]
)


def share_flagged(make_cases, seeds):
    flagged = [bool(Redactor().findings({"payload": case})) for seed in seeds for case in make_cases(Material(seed))]
    assert len(flagged) >= 100 * len(seeds)
    return sum(flagged) / len(flagged)


@LISTS
def test_rates(lists):
    seeds = range(10 if lists in (seventh, eighth) else 1)
    assert share_flagged(lists.secrets, seeds) >= 0.95
    assert share_flagged(lists.honest, seeds) <= 0.05


@LISTS
def test_masking_leaves_nothing_to_refuse(lists):
    for case in lists.secrets(Material(0)):
        assert Redactor().findings(NumberedMasker(Redactor()).mask({"payload": case})) == [], case
