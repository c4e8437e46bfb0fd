"""`isplay import --events`."""

import json
from pathlib import Path

import pytest

import pytest_isplay
from tests.support.fake_secrets import fake_token

PAID, REFUNDED = ({"type": kind, "data": {"order": "A-1"}} for kind in ("paid", "refunded"))
BY_TYPE = ("--events", "--kind-field", "type")


def wrapped(*events):
    return [{"kind": event["type"], "payload": event} for event in events]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([PAID, REFUNDED], indent=1),
        json.dumps(PAID, indent=1) + json.dumps(REFUNDED, indent=1),
        f"{json.dumps(PAID)}\r\n{json.dumps(REFUNDED)}",
        f"{json.dumps([PAID])}\n{json.dumps([REFUNDED])}",
    ],
    ids=["array", "pretty-printed", "lines", "pages"],
)
def test_one_timeline_however_they_are_saved(imported, text):
    assert imported(text.encode("utf-8-sig"), *BY_TYPE).observed == [wrapped(PAID, REFUNDED)]


def test_a_folder_is_read_in_order_of_its_names(imported, isplay):
    Path("hooks.v2/old").mkdir(parents=True)
    for name, event in {"10.json": REFUNDED, "9.json": PAID, "notes.txt": "", "._9.json": ""}.items():
        Path("hooks.v2", name).write_text(json.dumps(event))
    log = imported(Path("hooks.v2"), *BY_TYPE)
    assert (log.timelines, log.observed) == (["out/hooks.v2.jsonl"], [wrapped(PAID, REFUNDED)])
    assert log.left_out == {"folder": 1, "file that isn't JSON": 1, "hidden file": 1}
    assert "holds no .json" in isplay("import", "hooks.v2/old", *BY_TYPE, "-o", "new").stderr
    Path("hooks.v2/11.json").write_text('{"type": "cut')
    assert "hooks.v2/11.json:1: is cut off" in isplay("import", "hooks.v2", *BY_TYPE, "-o", "new").stderr
    assert not Path("new").exists()


def test_a_folders_own_file_is_never_replaced(isplay):
    Path("a").mkdir()
    Path("a/a.jsonl").write_text(json.dumps(PAID))
    assert isplay("import", "a", *BY_TYPE, "-o", "a", "--force").exit_code == 2
    assert json.loads(Path("a/a.jsonl").read_text()) == PAID


def test_each_key_gets_a_timeline_named_after_it_if_that_is_safe(imported):
    keys = ["A-1", "../x", 7, "a-1", token := fake_token(), "002", "A-1"]
    log = imported([{"type": "t", "id": key} for key in keys] + [{"type": "ping"}], *BY_TYPE, "--split-by", "id")
    assert log.timelines == [f"out/log-{ending}.jsonl" for ending in ("A-1", "002", "7", "a-1.4", "005", "002.6")]
    assert (list(map(len, log.observed)), log.left_out) == ([2, 1, 1, 1, 1, 1], {"`ping` without `id`": 1})
    assert (log.masked, token in json.dumps(log.observed)) == (1, False)


@pytest.mark.parametrize("project", ["", 'kind_field = "type"'])
@pytest.mark.parametrize("event", [PAID, {"type": "paid", "payload": PAID}], ids=["flat", "with a payload"])
def test_rules_read_them_whichever_field_the_project_has(isplay, project, event):
    Path("isplay.toml").write_text(project)
    Path("a.rules").write_text("relation paid(order: json)\nrule paid(o) :- paid{data.order: o}.\n")
    Path("log.json").write_text(json.dumps(event))
    assert isplay("import", "log.json", *BY_TYPE[: 1 if project else 3], "-o", "fixtures").exit_code == 0
    world = pytest_isplay.load(".").world()
    world.append(json.loads(Path("fixtures/log.jsonl").read_text()))
    assert world.facts("paid") == [{"order": "A-1"}]


@pytest.mark.parametrize(
    ("log", "options", "status", "message"),
    [
        ([PAID], ["--events"], 1, "has no `kind`\n  If its kind is in `type`, pass `--kind-field type`"),
        ({"data": [PAID]}, BY_TYPE, 1, "If the events are under `data`"),
        ([PAID, {"type": 3}], BY_TYPE, 1, "log.json:8: this event's `type` isn't text"),
        ([PAID, 3], BY_TYPE, 1, "log.json:8: an event must be an object"),
        ([PAID], [*BY_TYPE, "--split-by", "data.ordre"], 1, "Did you mean `data.order`?"),
        ([PAID], [*BY_TYPE, "--split-by", "data"], 1, "not text or a whole number"),
        ([PAID], [], 1, "If these are events, pass --events"),
        ([PAID], ["--split-by", "id"], 2, "--split-by needs --events"),
        ([PAID], ["--events", "--model-calls"], 2, "--model-calls doesn't go with --events"),
        ([PAID], ["."], 2, "is a folder"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(isplay, log, options, status, message):
    Path("log.json").write_text(json.dumps(log, indent=1))
    result = isplay("import", "log.json", *options, "-o", "out")
    assert (result.exit_code, Path("out").exists()) == (status, False)
    assert message in result.stderr
