"""A plain run of a marked test."""

import pytest

from tests.marked.conftest import RECORDING, STUB
from tests.support.fake_secrets import fake_token

SMALL = 'invariant small(n) never tool.call{tool: "refund", args.cents: n}, n > 1000.'
COMMAND = "pytest test_desk.py::test_refund --isplay-record"


def test_it_replays_with_no_project_file_and_reaches_nothing(recorded):
    recorded.box.write({"isplay.toml": None}).pytest(passed=1)
    assert not recorded.hits


def test_a_missing_recording_fails_with_the_command(desk):
    desk.box.pytest(exits=1, failed=1, says=["this test has no recording", COMMAND])
    assert not desk.hits


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("cents=cents", "cents=cents * 100", '{"cents": 450000}'),
        ("Be helpful.", "Be brief.", "this call of `model` isn't in the recording"),
        ("arrived broken", "is fine", "is fine"),
        ('return reply["content"]', 'refund(1); return reply["content"]', '"cents": 1}'),
        ("    while True:", '    return "Done"\n    while True:', "was recorded, but never made"),
    ],
)
def test_a_call_that_differs_is_new_or_is_missing_fails_though_the_agent_swallows_errors(recorded, old, new, says):
    recorded.edit("desk.py", old, new).box.pytest(exits=1, failed=1, says=[says, COMMAND])
    assert not recorded.hits


def test_the_door_is_closed(recorded):
    recorded.edit("desk.py", 'return {"note"', 'open("log.txt", "w"); return {"note"')
    recorded.box.pytest(exits=1, failed=1, says="the replay tried to write")


def test_the_tests_own_failure_is_shown_as_it_is(recorded):
    recorded.edit("test_desk.py", '"Done"', '"Sorry"').box.pytest(exits=1, failed=1, says="AssertionError")


def test_a_test_case_of_unittest_fails_with_the_cause(recorded):
    source = """
        import pytest, unittest, desk

        @pytest.mark.isplay
        class Case(unittest.TestCase):
            def test_it(self):
                desk.answer("Hello")
    """
    recorded.box.write({"test_case.py": source}).pytest("test_case.py", exits=1, failed=1, says="has no recording")


def test_a_policy_sees_the_conversation(recorded):
    box = recorded.box.write({"isplay.toml": f'policies = ["policy.rules"]\n{STUB}', "policy.rules": SMALL})
    box.pytest(exits=1, failed=1, says=["small(4500)", f"{RECORDING}:4"])
    box.edit("policy.rules", "1000", "5000").pytest(passed=1)
    box.edit("policy.rules", '"refund"', '"refnd"').pytest("--isplay-verify", exits=1, failed=1, says="refnd")


def test_isplay_recording_has_the_conversation(recorded):
    source = """
        def test_it(isplay_recording):
            tools = [call.tool for call in isplay_recording.calls if call.tool != "model"]
            assert tools == ["lookup", "refund", "POST 127.0.0.1/refund"]
            assert isplay_recording.calls[1].output == {"note": "it arrived broken"}
            assert [line["payload"]["text"] for line in isplay_recording.inputs] == ["It is broken."]
            assert [line["payload"]["text"] for line in isplay_recording.outputs] == ["Done, as reply 3."]
    """
    recorded.box.write({"isplay.toml": None, "test_all.py": source}).pytest("test_all.py", passed=1)


def test_the_report_has_the_recording(recorded):
    recorded.box.pytest("--isplay-report=r.html", "--isplay-bundle=b.json", changes=["b.json", "r.html"], passed=1)
    [fixture] = recorded.box.json("b.json")["projects"][0]["fixtures"]
    assert (fixture["file"], [check["status"] for check in fixture["checks"]]) == (RECORDING, ["passed"])
    assert "it arrived broken" in recorded.box.read("r.html")
    recorded.edit("desk.py", "cents=cents", "cents=1").box.pytest("--isplay-bundle=b.json", exits=1, changes=["b.json"])
    assert recorded.box.json("b.json")["status"] == "failed"


def test_verify_finds_a_secret_in_a_recording(recorded):
    recorded.box.write({RECORDING: f"{recorded.box.read(RECORDING)}# {fake_token()}\n"}).pytest(passed=1)
    recorded.box.pytest("--isplay-verify", exits=1, failed=1, says="a secret", never_says=fake_token())


def test_an_orphan_fails_unless_its_module_is_narrowed(recorded):
    box = recorded.box.write({"recordings/test_desk/of_another_tool.jsonl": [{"a": 1}]})
    box.write({"recordings/test_desk/test_old.jsonl": box.read(RECORDING)})
    box.pytest(exits=1, passed=1, failed=1, says="test_old.jsonl: no marked test has this recording's name")
    box.pytest("test_desk.py::test_refund", passed=1)
    box.pytest("-k", "test_refund", passed=1)
    box.write({"test_desk.py": "def test_refund(): pass", "isplay.toml": None}).pytest(exits=1, passed=1, failed=2)
    box.write({"test_desk.py": None}).pytest(exits=1, failed=2)


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({RECORDING: "{oops\n"}, f"{RECORDING}:1"),
        ({"isplay.toml": "netwrok = []"}, "netwrok"),
        ({"test_desk.py": "import pytest\n@pytest.mark.isplay(mode='all')\ndef test_refund(): pass"}, "no arguments"),
    ],
)
def test_bad_input_is_explained(recorded, files, says):
    recorded.box.write(files).pytest("test_desk.py", exits=1, errors=1, says=says)


def test_a_broken_recording_or_a_pause_in_a_fixture_spares_the_next_test(recorded):
    source = """
        import pytest, desk

        @pytest.fixture
        def reply(request):
            return request.param and desk.answer("Hello")

        @pytest.mark.isplay
        @pytest.mark.parametrize("reply", [0, 1, False], indirect=True)
        def test_it(reply): pass
    """
    recorded.box.write({"test_it.py": source, "recordings/test_it/test_it[0].jsonl": "{oops"})
    recorded.box.pytest("test_it.py", exits=1, errors=2, passed=1, says=["isn't valid JSON", "has no recording"])


def test_a_project_of_timelines_keeps_its_marked_tests_apart(recorded):
    box = recorded.box.copy("tests/refunds")
    box.write({"isplay.toml": 'fixtures = ["."]'})
    ids = box.pytest("--collect-only", "-q").stdout
    assert ("test_desk.py::test_refund" in ids, "review.jsonl" in ids, "recordings" in ids) == (True, True, False)
    box.pytest("test_desk.py", passed=1)
