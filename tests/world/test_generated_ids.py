"""An id's name depends on where it stands, and never on its own text or on who looked."""

import random
import uuid

import pytest

from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Bag
from pytest_isplay.world.ids import Ids, id_pattern
from pytest_isplay.world.state_settings import settled


def named(story, seed):
    """What each value of a story becomes, with other ids for each seed."""
    rng, ids, seen = random.Random(seed), Ids(id_pattern(["uuid"])), []
    made = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(12)]
    for value in story(*made):
        ids.number(value := to_json(value, bags=True))
        seen.append(settled(value, ids.named))
    return seen


def by_key(members):
    return dict(sorted(members.items()))


STORIES = {
    "keys with other values": lambda a, b, c, *_: [by_key({a: 3, b: 1, c: 2})],
    "told apart elsewhere": lambda a, b, *_: [{"a": by_key({a: 0, b: 0}), "z": {"ada": a, "bob": b}}],
    "told apart by a neighbour": lambda a, b, c, d, *_: [{"links": {(a, c), (b, d)}, "tags": {(c, 1), (d, 2)}}],
    "a chain": lambda a, b, c, d, e, *_: [{(a, b), (b, c), (c, d), (d, e)}],
    "a ring": lambda a, b, c, d, e, *_: [{(a, b), (b, c), (c, d), (d, e), (e, a)}],
    "mirrored pairs": lambda a, b, c, d, e, f, *_: [{(a, b), (b, a), (c, d), (d, c), (e, f), (f, e)}],
    "sets in sets": lambda a, b, c, d, *_: [{frozenset([a, b]), frozenset([c, d])}],
    "told apart later": lambda a, b, c, *_: [{a, b, c}, {a, b, c}, [b, {a, c}], [c, {a}]],
    "rows told apart later": lambda a, b, c, d, e, f, *_: [{(a, b), (c, d), (e, f)}, [d], [e, a], [a, b, c, d, e, f]],
    "one goes": lambda a, b, c, *_: [{a, b, c}, {a, c}, [a, b, c]],
    "joined later": lambda a, b, c, d, *_: [{a, b}, {(a, c), (b, d)}, [d], [a, b, c, d]],
}


@pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)
def test_names_do_not_depend_on_the_random_text(story):
    first = named(story, 0)
    assert "-" not in repr(first)
    assert all(named(story, seed) == first for seed in range(1, 25))


def test_names_that_swap_later_leave_what_was_shown_true():
    for seed in range(10):
        rows, _, _, last = named(STORIES["rows told apart later"], seed)
        assert sorted([last[:2], last[2:4], last[4:]]) == rows


def test_random_values_get_the_same_names_whatever_their_ids():
    def story_of(shape):
        def story(*made):
            rng = random.Random(shape)

            def part(depth):
                kind, size = rng.randrange(4) if depth else 0, rng.randint(1, 3)
                if kind == 0:
                    return rng.choice([*made[:7], 0])
                if kind == 1:
                    return by_key({rng.choice(made[:7]): part(depth - 1) for _ in range(size)})
                return tuple(part(depth - 1) for _ in range(size)) if kind == 2 else set(rng.sample(made[:7], size))

            return [part(2) for _ in range(3)]

        return story

    differing = [
        shape for shape in range(150) if len({repr(sorted_keys(named(story_of(shape), s))) for s in range(4)}) > 1
    ]
    assert differing == []


def sorted_keys(value):
    if isinstance(value, dict):
        return sorted((key, sorted_keys(item)) for key, item in value.items())
    return list(map(sorted_keys, value)) if isinstance(value, list) else value


def test_a_list_is_numbered_in_its_order_in_values_keys_and_text():
    story = lambda a, b, c, *_: [[f"/orders/{b}?x", a, {c: b}]]  # noqa: E731
    assert named(story, 0) == [["/orders/[ID:1]?x", "[ID:2]", {"[ID:3]": "[ID:1]"}]]


def test_the_timeline_gives_its_own_ids_and_names_generated_ones():
    ids = Ids(id_pattern([r"ord_\d+"]))
    assert ids.real({"id": "ord_7"}) == {"id": "ord_7"}
    ids.number(value := ["ord_7", Bag(["ord_8", "ord_9"])])
    assert settled(value, ids.named) == ["ord_7", ["[ID:1]", "[ID:2]"]]
    assert ids.real({"[ID:2]": "see [ID:2]"}) == {"ord_9": "see ord_9"}
    ids.number(["ord_9", "ord_8"])
    assert ids.named("ord_9") == "[ID:2]"
    with pytest.raises(InputError, match=r"(?s)\[ID:3\] names no generated id yet.*last so far is \[ID:2\]"):
        ids.real("[ID:3]")
