import datetime
import random

import pytest

import pytest_isplay as isplay


class Money:
    def __init__(self, cents):
        self.cents = cents


@isplay.tool(effect="read")
def note(what):
    return "noted"


@pytest.fixture
def till():
    yield
    note("closed")


@pytest.mark.isplay
def test_sale(till):
    assert note([Money(4500), b"bill", datetime.datetime.now(), random.random()]) == "noted"
