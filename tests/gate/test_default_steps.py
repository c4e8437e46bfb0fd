"""Steps are on by default, leave stored files alone, and thin out on a state that keeps growing."""

import pytest

from tests.gate.test_real_state import EXPECTED, tiny
from tests.support.harness import line

LIMIT = "\n[limits]\nreread_bytes = 500_000"
ROWS = "self.rows = [*getattr(self, 'rows', []), {'id': uuid.uuid4(), 'n': o['payload']['n']}]"


def without(box, *keys):
    return box.write({EXPECTED: {key: value for key, value in box.json(EXPECTED).items() if key not in keys}})


def heads(box):
    return sorted({edit["head"] for edit in box.json(EXPECTED)["steps"]})


def test_a_wrong_state_in_the_middle_fails_unless_steps_are_off(box):
    tiny(box, "", append="self.seen = 14 * o['payload']['n']", lines=[line("a", n=1), line("a", n=0)])
    box.pytest("--bless", changes=[EXPECTED])
    box.edit("app.py", "14", "41").pytest(exits=1, says="the first line that differs is fixtures/a.jsonl:1")
    box.write({"isplay.toml": 'evaluator = "app:It"\nsteps = false'}).pytest("--bless", "--all", changes=[EXPECTED])
    assert "steps" not in box.json(EXPECTED)


@pytest.mark.slow
@pytest.mark.stand_in
def test_a_stored_file_gains_steps_only_when_it_is_written_for_another_reason(box):
    tiny(box, "", append="self.seen += 1", lines=[line("a")] * 2).pytest("--bless", changes=[EXPECTED])
    without(box, "steps").pytest()
    box.pytest("--bless", "--all", says="0 files written")
    box.edit("app.py", "+= 1", "+= 5").pytest(exits=1, says="expected 2, got 10", never_says=["first line", "/steps"])
    (change,) = box.isplay("review", "--json", exits=1).json["changes"]
    box.isplay("review", "--accept", change["id"], changes=[EXPECTED])
    assert heads(box) == [0, 1, 2]


def test_a_state_that_cannot_be_read_midway_passes_as_stored_and_names_the_setting(box):
    tiny(box, "steps = false", "2 // (self.seen - 1)", "self.seen += 1", [line("a")] * 2)
    box.pytest("--bless", changes=[EXPECTED])
    box.edit("isplay.toml", "steps = false", "").pytest()
    box.write({EXPECTED: None}).pytest("--bless", exits=1, says=["a.jsonl:1", "set `steps = false`"])


def test_steps_leave_the_digest_of_the_settings_as_it_was(box):
    def digest(setting):
        return tiny(box, setting).isplay("export", "facts").json["package"]["settings"]

    assert digest("") == digest("steps = false") != digest("steps = true")


@pytest.mark.slow
def test_a_growing_state_is_thinned_and_a_steady_one_is_not(box):
    tiny(box, LIMIT, "['x' * 50, self.seen]", "self.seen += 1", [line("a")] * 401).pytest("--bless", changes=[EXPECTED])
    assert len(heads(box)) == 402
    box.write({EXPECTED: None}).edit("app.py", "'x' * 50", "'x' * self.seen").pytest("--bless", changes=[EXPECTED])
    assert box.json(EXPECTED)["thinned_after"] == 200
    assert heads(box)[200:] == [200, *range(208, 256, 16), *range(256, 401, 32), 401]
    box.pytest()
    box.edit("app.py", "self.seen]", "self.seen % 220]").pytest(exits=1, says="it differs by fixtures/a.jsonl:224")


@pytest.mark.slow
def test_a_stored_file_keeps_its_heads_as_far_as_the_limit_allows(box):
    tiny(box, "", "'x' * self.seen", "self.seen += 1", [line("a")] * 400).pytest("--bless", changes=[EXPECTED])
    box.write({"isplay.toml": 'evaluator = "app:It"' + LIMIT}).pytest()
    box.edit("app.py", "'x' * self.seen", "'x' * self.seen * (self.seen != 333)").pytest(exits=1, says="a.jsonl:333")
    box.edit("app.py", "333", "-1").edit("isplay.toml", "500_000", "10_000").pytest()


@pytest.mark.slow
@pytest.mark.parametrize("named", ["[ID:3]", "[ID:127]"])
def test_ids_that_only_a_thinned_state_holds_are_named_and_keep_their_names(box, named):
    lines = [line("a", n=named if n == 127 else n) for n in range(159)]
    append = f"{ROWS} if o['kind'] == 'a' else 1 // 0"
    tiny(box, 'generated_ids = ["uuid"]' + LIMIT, "getattr(self, 'rows', [])", append, lines)
    box.write({"fixtures/a.jsonl": [*lines, line("b", rejected_by="ZeroDivisionError"), line("a", n=0)]})
    box.pytest("--bless", changes=[EXPECTED])
    before = box.json(EXPECTED)
    assert (before["thinned_after"], before["state"][127]["n"]) == (100, named)
    box.edit("app.py", "{'id'", "{'audit': uuid.uuid4(), 'id'").pytest("--bless", "--all", changes=[EXPECTED])
    assert [{"id": row["id"], "n": row["n"]} for row in box.json(EXPECTED)["state"]] == before["state"]
    box.pytest()


def test_what_varies_only_midway_is_named_by_its_place_in_the_state(box):
    tiny(box, "", "{'lock': random.random() * (self.seen == 1)}", "self.seen += 1", [line("a")] * 2)
    box.pytest("--bless", exits=1, says=["differ at /state/lock", 'volatile = ["/state/lock"]'], never_says="/steps")


@pytest.mark.parametrize(("line", "told"), [("a", "says"), ("b", "never_says")])
def test_the_last_state_is_shown_only_if_it_differs_in_another_way(box, line, told):
    source = """
        class It:
            total = 0
            def append(self, line): self.total += {"a": 1, "b": 10}[line["kind"]]
            def snapshot(self): return {"total": self.total}
    """
    box.write(
        {"isplay.toml": 'evaluator = "it:It"', "it.py": source, "fixtures/x.jsonl": [{"kind": "a"}, {"kind": "b"}]}
    )
    box.pytest("--bless", changes=...)
    box.edit("it.py", f'"{line}": 1', f'"{line}": 77')
    box.pytest(exits=1, changes=..., **{told: "at the end"})
