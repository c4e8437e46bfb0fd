"""An id's name depends on where it stands, and never on its own text or on who looked."""

import random
import uuid
from urllib.parse import quote

import pytest

from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Bag
from pytest_isplay.world.id_finder import IdSettings
from pytest_isplay.world.ids import Ids
from pytest_isplay.world.precedent import Precedent
from pytest_isplay.world.state_settings import settled


def ids_for(*entries, **precedent):
    return Ids(IdSettings(entries), Precedent(**precedent))


def shown(ids, value):
    return settled(ids.number([(("state",), value)])[0], ids.named)


def named(story, seed):
    """What each value of a story becomes, with other ids for each seed."""
    rng, ids, seen = random.Random(seed), ids_for("uuid"), []
    made = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(12)]
    for value in story(*made):
        seen.append(shown(ids, to_json(value, bags=True)))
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
    ids = ids_for(r"ord_\d+")
    assert ids.real({"id": "ord_7"}) == {"id": "ord_7"}
    assert shown(ids, ["ord_7", Bag(["ord_8", "ord_9"])]) == ["ord_7", ["[ID:1]", "[ID:2]"]]
    assert ids.real({"[ID:2]": "see [ID:2]"}) == {"ord_9": "see ord_9"}
    shown(ids, ["ord_9", "ord_8"])
    assert ids.named("ord_9") == "[ID:2]"
    with pytest.raises(InputError, match=r"(?s)\[ID:3\] names no generated id yet.*last so far is \[ID:2\]"):
        ids.real("[ID:3]")


def test_a_uuid_has_one_name_however_it_is_spelt():
    id_, digest = uuid.uuid4(), uuid.uuid4().hex
    value = [f"Note{id_}a", quote(f"/p/{id_}/", safe=""), id_.hex, str(id_).upper(), digest]
    ids = ids_for("uuid")
    assert shown(ids, value) == ["Note[ID:1]a", "%2Fp%2F[ID:1]%2F", "[ID:1]", "[ID:1]", digest]
    assert ids.real("[ID:1]") == str(id_)


def test_what_a_pointer_finds_is_named_everywhere_and_in_every_encoding():
    code, ids = "k+3/x&9=", ids_for("/state/code")
    value = {"a": f"?next={quote(code, safe='')}", "b": {code: "<a href='k+3/x&amp;9='>"}, "code": code}
    assert shown(ids, value) == {"a": "?next=[ID:1]", "b": {"[ID:1]": "<a href='[ID:1]'>"}, "code": "[ID:1]"}
    assert shown(ids, [f"later {code}"]) == ["later [ID:1]"]
    assert ids.real("/x/[ID:1]") == f"/x/{code}"


def test_a_number_keeps_its_type_and_a_short_one_counts_only_where_it_is_pointed_at():
    ids = ids_for("/state/*/id")
    value = [{"id": 7, "count": 7}, {"id": 81234, "url": "/o/81234?n=812345"}, {"id": None, "of": 81234}]
    assert shown(ids, value) == [
        {"id": "[ID:1]", "count": 7},
        {"id": "[ID:2]", "url": "/o/[ID:2]?n=812345"},
        {"id": None, "of": "[ID:2]"},
    ]
    assert ids.real(["[ID:1]", "/o/[ID:2]"]) == [7, "/o/81234"]


def test_a_constant_is_shown_as_it_is_and_takes_chance_out_of_a_tie():
    for other in ("id_1", "id_9"):
        ids = ids_for(r"id_\d", "/state/n", constants=("id_5", "3"))
        assert shown(ids, {"a": Bag(sorted([other, "id_5"])), "n": 3}) == {"a": ["[ID:1]", "id_5"], "n": 3}
        assert ids.real("[ID:2]") == "id_5"


@pytest.mark.parametrize(
    ("now", "names"),
    [
        ({"a": "x3", "id": "x1", "all": ["x1"], "rows": ["x2"]}, {"x1": 1, "x2": 2, "x3": 3}),
        ({"key": "x1", "all": ["x1"], "rows": ["x2"]}, {"x1": 1, "x2": 2}),
        ({"rows": ["x2"]}, {"x2": 2}),
        ({"id": "x1", "all": ["x1"], "rows": ["x3", "x2"]}, {"x1": 1, "x3": 3, "x2": 4}),
        ({"id": "x1", "all": ["x3"], "rows": ["x2"]}, {"x3": 3, "x1": 4, "x2": 2}),
    ],
    ids=["a new one", "a renamed field", "one is gone", "two for one", "one became two"],
)
def test_an_id_keeps_its_stored_name_unless_that_would_take_a_guess(now, names):
    shown(before := ids_for(r"x\d"), {"id": "x1", "all": ["x1"], "rows": ["x2"]})
    first = shown(after := ids_for(r"x\d", origins=tuple(before.origins)), now)
    assert after.texts == {f"[ID:{number}]": id_ for id_, number in names.items()}
    assert shown(ids_for(r"x\d", origins=tuple(after.origins)), now) == first
