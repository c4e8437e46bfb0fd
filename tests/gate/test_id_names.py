"""Only what differs between replays is named, and a name keeps its meaning when the code changes."""

import json
import uuid

import pytest

from tests.support.harness import line

EXPECTED = "fixtures/a.expected.json"
FREE, PRO = (str(uuid.uuid5(uuid.NAMESPACE_OID, name)) for name in ("free", "pro"))
APP = f"""
import uuid
PLANS, BOOT = {{"free": "{FREE}", "pro": "{PRO}"}}, str(uuid.uuid4())

class App:
    def __init__(self):
        self.users, self.docs = {{}}, {{}}

    def append(self, observation):
        kind, asked, new = observation["kind"], observation["payload"], str(uuid.uuid4())
        if kind == "signup":
            self.users[new] = PLANS[asked.get("plan", "free")]
            return {{"id": new}}
        if asked["user"] not in self.users:
            return 401
        if kind == "create":
            self.docs[new] = asked["user"]
            return 201
        return 200 if self.docs.get(asked["doc"]) == asked["user"] else 404

    def snapshot(self):
        return {{"users": self.users, "docs": self.docs}}

    def query(self, name, params, caller):
        return [PLANS["pro"]]
"""
# The constant takes [ID:2].
LINES = [
    line("signup"),
    line("signup"),
    line("create", user="[ID:1]"),
    line("read", user="[ID:3]", doc="[ID:4]"),
    line("read", user="[ID:1]", doc="[ID:4]"),
]
STATUSES = [201, 404, 200]
NEW_FIELD = "app.py", '{"id": new}', '{"id": new, "audit_id": str(uuid.uuid4())}'


@pytest.fixture
def app(box):
    settings = 'evaluator = "app:App"\ngenerated_ids = ["uuid"]\n'
    return box.write({"isplay.toml": settings, "app.py": APP, "fixtures/a.jsonl": LINES})


@pytest.fixture
def blessed(app):
    app.pytest("--bless", changes=[EXPECTED])
    return app


def statuses(box, name=EXPECTED):
    return [output["value"] for output in box.json(name)["outputs"][2:]]


def as_first_released(box, *, steps):
    """The file had no `ids`, and a constant had a name like any other id."""
    content = json.loads(box.read(EXPECTED).replace(FREE, "[ID:2]"))
    return box.write({EXPECTED: {key: content[key] for key in content if key != "ids" and (steps or key != "steps")}})


def test_a_constant_keeps_its_text_so_the_wrong_one_fails(blessed):
    assert blessed.json(EXPECTED)["state"]["users"] == {"[ID:1]": FREE, "[ID:3]": FREE}
    blessed.pytest()
    blessed.edit("app.py", '"plan", "free"', '"plan", "pro"').pytest(exits=1, says=f'expected "{FREE}", got "{PRO}"')


def test_a_passing_run_replays_once(blessed):
    blessed.edit("app.py", "self.users, self.docs = ", "print('replayed'); self.users, self.docs = ")
    assert blessed.pytest("-s").out.count("replayed") == 1


def test_verify_fails_an_id_that_has_become_a_constant(app):
    app.write({"fixtures/a.jsonl": LINES[:1]}).pytest("--bless", changes=[EXPECTED])
    app.edit("app.py", '["payload"], str(uuid.uuid4())', '["payload"], PLANS["pro"]')
    app.pytest("--isplay-verify", "-k", "golden", exits=1, says=PRO)


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_an_id_that_is_constant_only_within_a_process_is_named(app):
    app.edit("app.py", '"docs": self.docs', '"docs": self.docs, "boot": BOOT').write({"fixtures/a.jsonl": LINES[:1]})
    app.pytest("--bless", process=True, changes=[EXPECTED])
    assert app.json(EXPECTED)["state"] == {"boot": "[ID:1]", "docs": {}, "users": {"[ID:2]": FREE}}
    app.pytest(process=True)


def test_a_constant_that_is_a_secret_stays_named(app):
    app.edit("app.py", '{"id": new}', '{"id": new, "password": PLANS["pro"]}').write({"fixtures/a.jsonl": LINES[:1]})
    app.pytest("--bless", changes=[EXPECTED])
    assert FREE in app.read(EXPECTED)
    assert PRO not in app.read(EXPECTED)


def test_a_constant_in_a_query_or_a_branch_keeps_its_text(blessed):
    patch = {"head": 2, "patch": [{"op": "add", "path": "/plan", "value": "pro"}]}
    branch, queries = "fixtures/a@pro.expected.json", "fixtures/a.queries.json"
    blessed.write({queries: {"checks": [{"name": "q", "query": "q"}]}})
    blessed.write({"fixtures/a.branches.json": {"branches": [{"name": "pro", "interventions": [patch]}]}})
    blessed.pytest("--bless", changes=[EXPECTED, queries, branch])
    assert blessed.json(queries)["checks"][0]["rows"] == [PRO]
    assert blessed.json(branch)["state"]["users"] == {"[ID:1]": FREE, "[ID:3]": PRO}
    blessed.pytest(passed=3)
    blessed.edit("app.py", PRO, str(uuid.uuid4())).pytest(exits=1, passed=1, failed=2)


def test_a_constant_in_an_ordinary_tests_snapshot_keeps_its_text(app):
    test = """
        def test_it(isplay_replay, isplay_snapshot):
            assert isplay_replay([{"kind": "signup", "payload": {}}]) == isplay_snapshot
    """
    stored = "__snapshots__/test_it/test_it.json"
    app.write({"test_it.py": test}).pytest("test_it.py", "--snapshot-update", changes=[stored])
    assert app.json(stored)["state"]["users"] == {"[ID:1]": FREE}
    app.pytest("test_it.py", passed=1)
    app.edit("app.py", '"plan", "free"', '"plan", "pro"').pytest("test_it.py", exits=1, says=FREE)


@pytest.mark.slow
@pytest.mark.stand_in
def test_a_new_id_is_one_change_and_moves_no_name(blessed):
    (change,) = blessed.edit(*NEW_FIELD).isplay("review", "--json", exits=1).json["changes"]
    assert change["pointer"] == "/outputs/*/value/audit_id"
    blessed.isplay("review", "--accept", change["id"], changes=[EXPECTED])
    assert statuses(blessed) == STATUSES
    blessed.pytest()
    blessed.edit("app.py", '== asked["user"] else', "else").pytest(exits=1, says="expected 404, got 200")


@pytest.mark.slow
def test_names_hold_when_the_timeline_is_edited_copied_or_renamed(blessed):
    blessed.edit(*NEW_FIELD).pytest("--bless", "--all", changes=[EXPECTED])
    blessed.write({"fixtures/b.jsonl": LINES[:4]}).pytest("--bless", changes=["fixtures/b.expected.json"])
    assert statuses(blessed, "fixtures/b.expected.json") == STATUSES[:2]
    blessed.write({"fixtures/b.jsonl": [*LINES[:2], line("signup"), *LINES[2:]]})
    blessed.pytest("--bless", "--all", changes=["fixtures/b.expected.json"])
    assert statuses(blessed, "fixtures/b.expected.json")[1:] == STATUSES
    blessed.write({"fixtures/a.jsonl": None, "fixtures/c.jsonl": LINES})
    blessed.isplay("review", exits=1, says="renamed")


def test_names_hold_when_a_kind_is_renamed(blessed):
    blessed.edit("app.py", '"create"', '"add"').edit("fixtures/a.jsonl", '"create"', '"add"').pytest()


def test_a_name_whose_id_cannot_be_told_is_refused_with_the_choices(blessed):
    blessed.edit("app.py", "self.docs[new] = ", 'self.docs[str(uuid.uuid4())] = "nobody"; self.docs[new] = ')
    says = ["a.jsonl:4", "[ID:4] has lost its meaning", "now: [ID:6] comes at head 3, in /state/docs/*"]
    blessed.pytest("--bless", "--all", exits=1, says=says)
    blessed.edit("fixtures/a.jsonl", "[ID:4]", "[ID:5]").pytest("--bless", "--all", changes=[EXPECTED])
    assert statuses(blessed) == STATUSES


@pytest.mark.parametrize("steps", [True, False])
def test_a_file_without_ids_passes_as_it_is_and_gains_them_with_its_names(blessed, steps):
    as_first_released(blessed, steps=steps).pytest()
    blessed.pytest("--bless", "--all", says="0 files written")
    blessed.edit("app.py", "201", "202").pytest("--bless", "--all", changes=[EXPECTED])
    assert statuses(blessed) == [202, *STATUSES[1:]]
    assert {"constant": FREE} in blessed.json(EXPECTED)["ids"]


def test_a_file_without_ids_keeps_the_names_that_it_shows_and_refuses_the_others(blessed):
    stored = blessed.read(EXPECTED)
    as_first_released(blessed, steps=True).edit(*NEW_FIELD).pytest("--bless", "--all", changes=[EXPECTED])
    assert statuses(blessed) == STATUSES
    as_first_released(blessed.write({EXPECTED: stored}), steps=False)
    blessed.pytest("--bless", "--all", exits=1, says=["a.jsonl:4", "[ID:4] "])


def test_a_name_that_a_file_without_ids_never_shows_is_not_given_to_a_new_id(app):
    app.edit("app.py", 'self.docs.get(asked["doc"])', 'self.docs.pop(asked["doc"], None)')
    app.write({"fixtures/a.jsonl": [LINES[0], LINES[2], line("read", user="[ID:1]", doc="[ID:3]")]})
    app.pytest("--bless", changes=[EXPECTED])
    as_first_released(app, steps=False).edit("app.py", "return 201", 'return {"trace": str(uuid.uuid4())}')
    app.pytest("--bless", "--all", exits=1, says=["[ID:3] names no", "[ID:103] comes at head 2, in /state/docs/*"])
    app.edit("fixtures/a.jsonl", "[ID:3]", "[ID:103]").pytest("--bless", "--all", changes=[EXPECTED])
    assert statuses(app) == [200]


def test_a_file_without_ids_may_hold_a_constant_that_is_glued_to_a_word(app):
    app.edit("app.py", 'PLANS[asked.get("plan", "free")]', '"Note" + PLANS["free"]')
    outputs = [{"head": 1, "value": {"id": "[ID:1]"}}]
    state = {"docs": {}, "users": {"[ID:1]": f"Note{FREE}"}}
    stored = {"format": 1, "observations": 1, "state": state, "outputs": outputs, "violations": []}
    app.write({"fixtures/a.jsonl": LINES[:1], EXPECTED: stored}).pytest(passed=1)


@pytest.mark.parametrize("ids", [3, [{"id": "x"}], [{"constant": 1}]])
def test_damaged_ids_are_an_error(blessed, ids):
    blessed.write({EXPECTED: blessed.json(EXPECTED) | {"ids": ids}})
    blessed.pytest(exits=1, says=[EXPECTED, "the `ids` of this expected file are damaged"])


def test_a_pointer_names_what_no_pattern_can(app):
    app.edit("isplay.toml", '"uuid"', '"/outputs/*/value/id", "/state/users/*"')
    app.edit("app.py", '["payload"], str(uuid.uuid4())', '["payload"], uuid.uuid4().hex[:9]')
    app.edit("app.py", "self.docs[new] = ", "self.docs['d'] = ")
    app.write({"fixtures/a.jsonl": LINES[:3]}).pytest("--bless", changes=[EXPECTED])
    assert app.json(EXPECTED)["state"] == {"docs": {"d": "[ID:1]"}, "users": {"[ID:1]": FREE, "[ID:3]": FREE}}
    app.pytest()
