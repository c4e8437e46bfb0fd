import pytest

from tests.support.harness import line

COMMANDS = [f"replay {name}" for name in ("get", "events", "diff", "metrics", "requirements", "resume")]
COMMANDS += ["fixtures required", "effects replay", "analyze"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("status", ["ok", "paused", "error"])
def test_each_command_has_two_forms_and_one_exit_code(shop, command, status):
    shop.branch(
        {"ok": {"head": 3, "drop": True}, "paused": shop.other_item, "error": {"head": 9, "drop": True}}[status]
    )
    expected = {"exits": int(status != "ok"), "changes": ... if command == "analyze" else ()}
    shop.box.isplay(*command.split(), shop.id, says=f"{shop.id}: {status}", **expected)
    data = shop.box.isplay(*command.split(), shop.id, "--json", **expected).json
    assert (data["ok"], data["status"], bool(data["problems"])) == (status == "ok", status, status != "ok")


def test_the_report_is_saved_and_keeps_its_order(shop):
    saved = [".isplay/reports/fixtures/t@b.txt", ".isplay/reports/fixtures/t@b.json"]
    shop.branch({"head": 3, "drop": True}).box.isplay("analyze", shop.id, changes=[*saved, ".isplay/.gitignore"])
    titles = [row for row in shop.box.read(saved[0]).splitlines()[1:] if not row.startswith(" ")]
    assert titles == [
        "In short",
        "Policy",
        "Intervention",
        "First divergence",
        "Diffs",
        "Metrics",
        "Top effect",
        "Labels",
        "Conclusion",
    ]
    assert str(shop.box.path) not in shop.box.read(saved[1])
    shop.box.isplay("analyze", shop.id)


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ("fixtures/t.jsonl", "fixtures/t.jsonl::b"),
        ("fixtures/t.jsonl::c", "no branch is named `c`"),
        ("fixtures/u.jsonl::b", "Did you mean `fixtures/t.jsonl`?"),
        ("fixtures/t.jsonl::b#2", "has no replay"),
        ("fixtures/t.jsonl::b#../../../x", "has no replay"),
        ("../t.jsonl::b", "isn't a timeline"),
        ("::", "isn't a timeline"),
        ("x" * 300 + "/t.jsonl::b", "isn't a timeline"),
    ],
)
def test_a_wrong_id_is_misuse(shop, wrong, says):
    shop.branch().box.isplay("analyze", wrong, exits=2, says=says)


def test_printed_commands_work_from_the_users_folder(shop, monkeypatch):
    shop.branch(shop.other_item).box.write({"fixtures/output.json": {"units": 0}})
    monkeypatch.chdir("fixtures")
    command = "isplay fixtures add t.jsonl::b --tool lookup --file output.json"
    shop.box.isplay("replay", "t.jsonl::branch[b]", exits=1, says=command)
    shop.box.isplay(*command.split()[1:], says="isplay replay resume t.jsonl::b", changes=...)
    shop.get()


def test_long_lists_are_bounded_around_the_divergence(shop):
    timeline = [line("note", n=n) for n in range(600)]
    record = shop.branch({"head": 300, "insert": [line("noise")] * 250}, timeline=timeline).record()
    assert (record["events"][0]["step"], len(record["events"]), record["diffs_left_out"]) == (279, 200, {"trace": 50})
    assert len(shop.box.isplay("replay", "events", shop.id, "--full", "--json").json["events"]) == 850


def test_a_payload_cannot_redraw_the_terminal(shop):
    shop.branch({"id": "\x1b[2J", "head": 4, "insert": [line("\x1b[2J")]})
    for command in ("replay events", "analyze"):
        shop.box.isplay(*command.split(), shop.id, never_says="\x1b", changes=...)


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"rules": ["new.rules"]}, '"interventions": [{"rules": ['),
        ({"interventions": [{"rules": "new.rules"}]}, '"interventions": [{"rules": ['),
        ({"interventions": [{"head": 2, "substitute": {"units": 1}}]}, '"substitute": true'),
        ({"interventions": [{"head": 1, "patch": {"id": "z"}}]}, '"patch": [{"op"'),
        ({"interventions": [{"kind": "order", "where": {"payload": {}}, "drop": True}]}, "inside the payload"),
        ({"policy": "live"}, "live-readonly"),
    ],
)
def test_a_mistaken_branch_is_told_what_to_write(shop, keys, hint):
    shop.branch(**keys).get(exits=1, says=hint)


def test_a_field_that_only_its_path_marks_as_secret_is_never_shown_or_saved(shop):
    old, new, answered = pins = ["#a1", "#b2", "#c3"]  # Too short to be recognised out of their place.
    call = {"tool": "unlock", "args": {"pin": old}}
    timeline = [line("tool.call", **call), line("tool.result", **call, output={"code": answered})]
    patch = {"head": 1, "patch": [{"op": "replace", "path": "/args/pin", "value": new}]}
    shop.branch(patch, {"head": 2, "insert": [line("memo", args={"pin": old})]}, timeline=timeline)
    shop.box.write({"isplay.toml": '[redact]\nfields = ["payload.args.pin", "payload.output.code"]'})
    for options in ([], ["--json"]):
        shop.box.isplay("analyze", shop.id, *options, exits=1, changes=..., never_says=pins)
    saved = shop.add("unlock", {}, "--json", never_says=pins).json["file"]
    assert new not in shop.box.read(saved)
    for options in ([], ["--json"]):
        shop.box.isplay("analyze", shop.id, *options, changes=..., never_says=pins)
