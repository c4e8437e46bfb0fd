import itertools

import pytest

from pytest_isplay.model.canonical import row_order, show
from pytest_isplay.model.evaluator import Event
from pytest_isplay.rules.package import load_package
from pytest_isplay.shadow.evaluator import Shadow


class Driven(Shadow):
    """A shadow that takes observations, and shows rows as text, in which `true` can't pass for `1`."""

    def __init__(self, rules, **options):
        super().__init__(load_package({"test.rules": rules}), **options)
        self.heads = itertools.count(1)

    def see(self, kind, /, **payload):
        return self.step(Event(next(self.heads), kind, payload, {"kind": kind, "source": "desk"}, [(kind, payload)]))

    def shown(self, relation):
        return [", ".join(map(show, row)) for row in sorted(self.rows(relation), key=row_order)]


@pytest.fixture
def shadow_of(request):
    def make(rules, **options):
        shadow = Driven(rules, **options)
        request.addfinalizer(shadow.close)
        return shadow

    return make
