"""`isplay review` with no terminal."""

import pytest

from tests.support.harness import line
from tests.support.shop import BUGGY, add_bug, add_currency, expected_files, shop

pytestmark = pytest.mark.slow


def listed(box, *paths):
    return box.isplay("review", "--json", *paths, process=True, exits=1).json["changes"]


def accepting(changes):
    return [f"--accept={change['id']}" for change in changes]


@pytest.mark.stand_in
def test_it_lists_and_writes_only_files_whose_changes_are_all_accepted(box):
    shop(box, 3).isplay("review", says="nothing has changed")
    add_bug(add_currency(box)).write({"pytest.ini": "[pytest]\naddopts = -x --isplay-bless --isplay-all"})
    rare, common = listed(box)
    assert (rare["files"], common["files"]) == ([BUGGY], expected_files(3))
    box.isplay("review", "--accept", common["id"], "--accept", "0123", exits=2, says="no change has the id `0123`")
    says = [f"left {BUGGY} as it was: not all", f"{rare['id']}  /state/orders/0/total 900 to 901"]
    box.isplay("review", *accepting([common]), exits=1, says=says, changes=expected_files(2))
    done = box.isplay("review", "--json", BUGGY, *accepting([rare, common]), changes=[BUGGY]).json
    assert (done["ok"], done["written"], done["changes"]) == (True, [BUGGY], [])


def test_the_gate_has_pytests_fixtures_marks_and_added_checks(box):
    conftest = """
        import pytest

        @pytest.fixture
        def unit():
            return "EUR"

        def pytest_isplay_checks():
            return {"few": lambda world: world.head == 1}
    """
    add_currency(shop(box, 4), "self.unit").edit("shop.py", "(self):\n ", "(self, unit):\n        self.unit = unit\n ")
    box.edit("shop.py", "snapshot(self, unit):\n        self.unit = unit", "snapshot(self):")
    box.write({"conftest.py": conftest}).edit(
        "fixtures/order_002.jsonl", '{"kind": "order', '#@mark xfail\n{"kind": "order'
    )
    (change,) = listed(box)
    assert BUGGY not in change["files"]
    says = ["refused: check_failed", "1 file written, 2 refused"]
    box.isplay("review", *accepting([change]), exits=1, says=says, changes=expected_files(1))


@pytest.mark.stand_in
def test_a_renamed_timeline_takes_all_of_its_sidecars_along(box):
    box.copy("example_project", "app").write({"app/fixtures/unrelated.expected.json": {"format": 1}})
    old, new = "app/fixtures/stale_provider_data", "app/fixtures/pinned/stale"
    (box.path / f"{old}.jsonl").rename(box.path / f"{new}.jsonl")
    rename, orphan = listed(box, "app")
    rests = [".expected.json", ".branches.json", "@clinic-stays-silent.expected.json", "@newer-reference.expected.json"]
    assert (rename["kind"], rename["files"]) == ("renamed", [old + rest for rest in rests])
    moved = [stem + rest for stem in (old, new) for rest in rests]
    box.isplay("review", "app", *accepting([rename]), exits=1, says="4 moved, 1 left", changes=moved)
    says = "it is for `fixtures/stale_provider_data.jsonl::newer-reference`"  # A tool fixture isn't a sidecar.
    deleted = ["app/fixtures/unrelated.expected.json"]
    box.isplay("review", "app", *accepting([orphan]), exits=1, says=says, changes=deleted)


@pytest.mark.stand_in
def test_a_new_timeline_is_not_taken_for_a_deleted_one(box):
    shop(box, 2).write(
        {"fixtures/order_000.jsonl": None, "fixtures/new.jsonl": [line("order.placed", id="o", cents=5)]}
    )
    created, orphan = listed(box)
    assert (created["kind"], orphan["kind"]) == ("created", "orphaned")
    box.isplay("review", *accepting([created]), exits=1, changes=["fixtures/new.expected.json"])
    box.edit("fixtures/order_000.expected.json", "1000", "7").isplay("review", *accepting([orphan]), exits=2)


@pytest.mark.stand_in
def test_a_branchs_file_is_reviewed_and_written_like_any_other(box):
    file = "fixtures/stale_provider_data@clinic-stays-silent.expected.json"
    model = box.copy("example_project").read(file)
    changes = listed(box.edit(file, '"observations": 6', '"observations": 60'), file)
    box.isplay("review", file, *accepting(changes), changes=[file])
    assert box.read(file) == model


@pytest.mark.stand_in
def test_a_secret_is_neither_shown_nor_written(box):
    secret = "hunter2-" + "x9Kq" * 3
    add_currency(shop(box, 1), f'"EUR", "password": "{secret}"')
    changes = box.isplay("review", "--json", exits=1, says="[REDACTED]", never_says=secret).json["changes"]
    box.isplay("review", *accepting(changes), exits=1, says="refused: secret_found", never_says=secret)


def test_what_it_cannot_settle_is_reported(box):
    box.isplay("review", exits=2, says="no project is here")
    shop(box, 1).isplay("review", "nowhere", exits=2, says="does not exist")
    box.write({"fixtures/order_000.jsonl": "{"})
    box.isplay("review", exits=1, says=["1 failure that no review can settle", "fixtures/order_000.jsonl:1:"])
    box.write({"conftest.py": "import nothing_of_the_kind"})
    box.isplay("review", process=True, exits=1, says=["pytest didn't finish", "nothing_of_the_kind"])


@pytest.mark.stand_in
def test_it_works_with_xdist_in_addopts(box):
    add_currency(shop(box, 2)).write({"pytest.ini": "[pytest]\naddopts = -n 1 --tb=line"})
    box.pytest(process=True, exits=1, says="fixtures/order_000.jsonl:1: /state/orders/0/currency added")
    box.isplay("review", *accepting(listed(box)), changes=expected_files(2))
