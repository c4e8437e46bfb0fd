"""`#@include` and `#@mark`."""

import json

import pytest

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.project.directives import marks_in
from pytest_isplay.project.project import find_project
from tests.support.harness import line

EXPECTED = "fixtures/a.expected.json"
COUNTER = """
class It:
    n = 0
    def append(self, o): self.n += o["payload"].get("n", 0)
    def snapshot(self): return self.n
    def query(self, name, params, caller): return [self.n]
"""


def text(*lines):
    return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in lines)


@pytest.fixture
def counter(box):
    return box.write(
        {
            "isplay.toml": 'evaluator = "app:It"\nsteps = true',
            "app.py": COUNTER,
            "parts/start.jsonl": text("# The usual start.", line("add", n=1)),
            "fixtures/a.jsonl": text("#@include ../parts/start.jsonl", line("add", n=2)),
        }
    )


def read(box):
    return find_project().read_timeline(box.path / "fixtures/a.jsonl")


@pytest.mark.slow
@pytest.mark.fresh_processes
def test_included_lines_are_replayed_and_named_by_their_own_file(counter):
    counter.pytest("--bless", changes=[EXPECTED])
    assert counter.json(EXPECTED)["state"] == 3
    counter.isplay("replay", "fixtures/a.jsonl", says="head 1 (parts/start.jsonl:2)")
    counter.edit("parts/start.jsonl", '"n": 1', '"n": 5').pytest(exits=1, says="differs is parts/start.jsonl:2")


def test_includes_nest_and_repeat_however_they_are_typed(counter):
    twice = '  #@include  "start.jsonl" \r\n#@include\t..\\parts\\start.jsonl\r\n'
    counter.write(
        {"parts/twice.txt": twice.encode("utf-16"), "fixtures/a.jsonl": text("#", "#@include ../parts/twice.txt")}
    )
    timeline = read(counter)
    assert [str(timeline.where(head)) for head in (1, 2)] == ["parts/start.jsonl:2"] * 2
    assert (timeline.line_numbers, json.loads(timeline.text_at(2))) == ([2, 2], line("add", n=1))


@pytest.mark.parametrize(
    ("included", "message"),
    [
        ("{oops", r"parts/start.jsonl:2:2: isn't valid JSON"),
        ("#@include ../fixtures/a.jsonl", "circle: fixtures/a.jsonl:1 -> parts/start.jsonl:2 -> fixtures/a.jsonl"),
        ("#@include ../../x.jsonl", "parts/start.jsonl:2: `../../x.jsonl` is outside the project"),
        ("#@include link/x.jsonl", "is outside the project"),
        ("#@include none.jsonl", "parts/start.jsonl:2: there is no file `parts/none.jsonl`"),
        ("#@include", "needs a path"),
        ("#@include empty\n" * 1000, "1,000 includes in all"),
    ],
    ids=range(7),
)
def test_a_faulty_include_is_named(counter, included, message):
    counter.write({"parts/start.jsonl": text("#", included), "parts/empty": ""})
    (counter.path / "parts/link").symlink_to(counter.path.parent)
    with pytest.raises(InputError, match=message):
        read(counter)


def test_secrets_in_an_included_file_are_refused_and_masked_alike(counter):
    one, other = "hunter" + "2-one", "hunter" + "2-other"
    counter.write(
        {
            "parts/start.jsonl": text(f"# password={other}", line("add", password=one)),
            "fixtures/a.jsonl": text("#@include ../parts/start.jsonl", line("add", said=one)),
        }
    )
    counter.pytest("--bless", exits=1, says=["start.jsonl:1", "start.jsonl:2", "isplay redact"], never_says="hunter2")
    counter.isplay("redact", "fixtures/a.jsonl", changes=["fixtures/a.jsonl", "parts/start.jsonl"])
    first, second = read(counter).observations
    assert first["payload"]["password"] == second["payload"]["said"] == "[REDACTED:1]"
    counter.pytest("--bless", changes=[EXPECTED])


def test_a_refresh_edits_only_the_timelines_own_lines(counter):
    result = line("query.result", request_id="q", head=0, rows=[0], query_digest="", result_digest="")
    recorded = [line("query.request", request_id="q", query="n"), result]
    counter.write({"fixtures/a.jsonl": text("#@include ../parts/start.jsonl", *recorded)})
    counter.pytest("--bless", "--refresh-recorded-digests", changes=[EXPECTED, "fixtures/a.jsonl"])
    assert counter.read("fixtures/a.jsonl").startswith("#@include")
    counter.write({"parts/start.jsonl": text(*recorded)})
    counter.pytest("--bless", "--refresh-recorded-digests", exits=1, says=["start.jsonl:2", "doesn't edit an included"])


def test_an_exported_observation_is_known_by_its_own_file(counter):
    exported = counter.isplay("export", "observations").json["timelines"][0]["observations"]
    assert [(each["id"], each["line"]) for each in exported] == [("parts/start.jsonl:2", 1), ("fixtures/a.jsonl:2", 2)]


@pytest.mark.parametrize(
    "slip",
    [
        "#@inlcude ",
        "#@Include ",
        "#@include:",
        "#@includes ",
        "#@import ",
        "#@ include ",
        "# @include ",
        "#include ",
        "//@include ",
    ],
)
def test_a_misspelt_include_is_an_error(counter, slip):
    counter.edit("fixtures/a.jsonl", "#@include ", slip)
    with pytest.raises(InputError, match=r"fixtures/a.jsonl:1: this is nearly `#@include`"):
        read(counter)


def test_a_misspelt_mark_is_refused(counter):
    counter.write({"fixtures/a.jsonl": text("#@mrak skip", line("add"))})
    counter.pytest("--bless", exits=1, says="a.jsonl:1: this is nearly `#@mark`")


@pytest.mark.parametrize(
    "comment", ["#@todo more", "# #@include x.jsonl", "# include a refund", "# see b.jsonl", "# @mark"]
)
def test_any_other_comment_stays_one(counter, comment):
    counter.write({"fixtures/a.jsonl": text(comment, line("add"))})
    assert read(counter).observations == [line("add")]


def test_marks_are_listed_and_never_raise(box):
    box.write(
        {
            "a.jsonl": "\ufeff#@mark slow\r\n{\r\n #@mark xfail not  yet \r\n#@mark\r\n#@marker x".encode(),
            "b": b"#@\xff",
        }
    )
    assert marks_in(box.path / "a.jsonl") == [("slow", "", 1), ("xfail", "not  yet", 3)]
    assert marks_in(box.path / "b") == marks_in(box.path / "none") == marks_in(box.path) == []


def test_the_kind_may_lie_within_the_payload(box):
    event = {"schema": {"type": "struct"}, "payload": {"op": "c", "before": None, "after": {"id": 1}}}
    rules = "relation item(id: int)\nrule item(i) :- c{after.id: i}."
    box.write({"isplay.toml": 'kind_field = "payload.op"', "a.rules": rules, "fixtures/a.jsonl": [event]})
    box.pytest("--bless", changes=["fixtures/a.expected.json"])
    assert box.json("fixtures/a.expected.json")["facts"] == {"item": [{"id": 1}]}
