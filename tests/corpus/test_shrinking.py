import random

import pytest

from pytest_isplay.corpus.shrinking import shrink


@pytest.mark.parametrize("seed", range(40))
def test_the_result_is_one_minimal_whatever_the_predicate(seed):
    items = list(range(seed % 14))

    def reproduces(some):
        return some == items or random.Random(f"{seed} {some}").random() < 0.3

    kept = shrink(items, reproduces)
    assert kept == sorted(kept)
    assert reproduces(kept)
    assert not any(reproduces(kept[:at] + kept[at + 1 :]) for at in range(len(kept)))


def test_a_few_among_many_take_few_tries():
    tries = []

    def reproduces(some):
        tries.append(len(some))
        return {7, 5000, 19_000} <= set(some)

    assert shrink(range(20_000), reproduces) == [7, 5000, 19_000]
    assert len(tries) < 120
    assert sum(tries) < 10 * 20_000
