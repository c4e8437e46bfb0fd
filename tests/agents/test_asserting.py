"""`run.calls`, `run.usage`, `isplay_recording`, and what a miss says."""

import pytest

import pytest_isplay as isplay
from tests.support.harness import line


@isplay.tool(effect="model")
def model(**request):
    return {"text": "hi", "usage": {"input_tokens": 7, "output_tokens": 2}}


@isplay.tool
def broken():
    raise KeyError("x")


def test_calls_and_usage_are_the_same_in_a_recording_and_its_replay(tape):
    def agent(run):
        model(n=1), model(n=2)
        with pytest.raises(KeyError):
            broken()
        return run

    recorded, replayed = tape.record(agent), tape.replay(agent)
    assert recorded.calls == replayed.calls == tape.run.calls
    assert [(call.tool, call.args, call.status) for call in recorded.calls][1:] == [
        ("model", {"n": 2}, "ok"),
        ("broken", {}, "error"),
    ]
    assert (recorded.calls[0].output["text"], recorded.usage.total_tokens, replayed.usage.input_tokens) == (
        "hi",
        18,
        14,
    )


TEST = """
    import pytest_isplay as isplay

    def test_pays_little(isplay_recording):
        isplay.replay(isplay_recording)
        assert isplay_recording.inputs[0]["kind"] == "order"
        assert [call.args["cents"] < 10 for call in isplay_recording.calls] == [True]
"""


def test_a_test_runs_once_for_each_recording(box):
    box.write({"isplay.toml": 'agent = "a:b"', "test_all.py": TEST, "fixtures/inputs.jsonl": [line("order")]})
    box.pytest("test_all.py", exits=1, errors=1, says="isplay_recording has nothing to give")
    for name, cents in {"small": 5, "large": 50}.items():
        box.write({f"fixtures/{name}.jsonl": [line("order"), line("tool.call", tool="pay", args={"cents": cents})]})
    box.write({"fixtures/torn.jsonl": "{"})
    says = ["FAILED test_all.py::test_pays_little[fixtures/large.jsonl]", "fixtures/torn.jsonl:1"]
    box.pytest("test_all.py", exits=1, passed=1, failed=1, errors=1, says=says)


def miss(tape, old, new):
    tape.record(lambda _: model(**old))
    with pytest.raises(isplay.Paused) as pause:
        tape.replay(lambda _: model(**new))
    return str(pause.value).partition("missed on arguments")[2]


@pytest.mark.parametrize("before", [0, 9, 14, 30, 300])
def test_a_miss_shows_the_words_that_differ(tape, before):
    old, new = (
        "Be brief and kind. " * before + f"Today is {day}. " + "Never guess. " * 40 for day in ("Monday", "Friday")
    )
    said = miss(tape, {"prompt": old}, {"prompt": new})
    assert "Today is Monday" in said
    assert "Today is Friday" in said


def test_an_inserted_tool_is_the_only_difference(tape):
    said = miss(tape, *({"tools": [{"name": name} for name in names]} for names in ("bcd", "abcd")))
    assert said.splitlines()[0] == ': only the call has {"tools": {"0": {"name": "a"}}}'


def test_only_a_misspelt_capture_or_mark_is_an_error(box):
    with pytest.raises(isplay.IsplayError, match="Did you mean `http`"):
        isplay.record("run.jsonl", capture=["https"])
    box.write({"run.jsonl": [line("tool.call", tool="t") | {"captured": {"what": ["http"], "at": "noon"}}]})
    with pytest.raises(isplay.IsplayError, match=r"run\.jsonl:1: `captured` can't be read"):
        isplay.replay("run.jsonl")
