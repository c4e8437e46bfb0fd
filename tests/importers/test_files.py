"""Logs that are gzipped, are CSV, or have a huge line."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest

from pytest_isplay.importers.logfile import read_records
from pytest_isplay.model.limits import LimitError, Limits

BY_TYPE = ("--events", "--kind-field", "type")
TABLE = 'type,order,note\npaid,007,"café; 4,50"\nsent,,"a ""red""\nmug"\n'
EVENTS = [{"type": "paid", "order": "007", "note": "café; 4,50"}, {"type": "sent", "note": 'a "red"\nmug'}]


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def payloads(log):
    return [observation["payload"] for observation in log.observed[0]]


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", "\n".join(map(json.dumps, EVENTS))), ("a.csv", TABLE)])
def test_a_gzipped_log_is_read_alone_or_in_a_folder(imported, name, text):
    Path("a").mkdir()
    for path in saved(f"a/{name}.gz", gzip.compress(text.encode("utf-16"))), Path("a"):
        log = imported(path, *BY_TYPE)
        assert (log.timelines, payloads(log)) == (["out/a.jsonl"], EVENTS)


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("\ufeff" + TABLE.replace("\n", "\r\n"), {}),
        ('sep=;\nType;order;note;\npaid; 007;"café; 4,50";\n;;;\nsent;;"a ""red""\nmug";\n', {}),
        ('type\torder\tnote\npaid\t007\tcafé; 4,50\ntype\torder\tnote\nsent\t\t"a ""red""\nmug"', {}),
        (f"Orders,,\n\n{TABLE}Total,2,\n", {"line above the header": 1, "row of totals": 1}),
    ],
    ids=["windows", "semicolons", "tabs", "title and total"],
)
def test_a_table_gives_the_same_events_however_it_was_saved(imported, text, left_out):
    log = imported(saved("a.csv", text), *BY_TYPE)
    assert (payloads(log), log.left_out) == (EVENTS, left_out)


def test_a_column_without_a_name_is_numbered_and_json_in_a_cell_is_parsed(imported):
    log = imported(saved("a.csv", ',type,data\n0,paid,"{""n"": 1}"\n'), *BY_TYPE)
    assert payloads(log) == [{"column 1": "0", "type": "paid", "data": {"n": 1}}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{TABLE}paid,8,4,50\n", "a.csv:5: this row has 4 cells, but the header has 3"),
        (f"{TABLE}paid,8", "a.csv:5: this row has 2 cells"),
        (f'{TABLE}paid,8,"cut\n', "a.csv:5: this row isn't valid CSV"),
        ("type,n,n\npaid,1,2\n", "a.csv:1: two columns are named `n`"),
        ("types,n\npaid,1\n", "no column is named `type`\n  Did you mean `types`?"),
        ("type,n\n", "holds no event"),
        ("", "the log is empty"),
        (gzip.compress(TABLE.encode("cp1252")), "a.csv:2: isn't UTF-8 text"),
        (gzip.compress(TABLE.encode())[:-8] + bytes(8), "this gzip file is damaged"),
    ],
    ids=range(9),
)
def test_a_bad_table_is_refused(isplay, content, message):
    result = isplay("import", saved("a.csv", content), *BY_TYPE, "-o", "out")
    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert message in result.stderr


SMALL = Limits(line_bytes=2**17)


@pytest.mark.parametrize(
    ("before", "piece", "are_events"),
    [('{}\n{"a": [', '"b", ', True), ('{}\n{"a": "', '\\"b\\\\', False), ('{\n"a": "', "b", False)],
    ids=["event", "text", "pretty-printed"],
)
def test_a_huge_line_is_refused_without_being_held(tmp_path, before, piece, are_events):
    path = saved(tmp_path / "log.gz", gzip.compress((before + piece * (2**23 // len(piece))).encode(), 1))
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=r"log:2: the length of .* `line_bytes`"):
            list(read_records(path, "log", SMALL, are_events=are_events))
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("spelt", [json.dumps, lambda events: "".join(map(json.dumps, events))], ids=["array", "row"])
def test_a_long_line_of_short_events_is_read(tmp_path, spelt):
    events = [{"n": n, "text": "a" * 9000} for n in range(100)]
    records = read_records(saved(tmp_path / "log", spelt(events)), "log", SMALL, are_events=True)
    assert [record.value for record in records] == events
