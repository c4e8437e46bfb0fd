"""Wrapped tools under an evaluator."""

import shlex

from tests.support.harness import line
from tests.support.trials import EXPECTED, assert_all_fail, assert_all_pass, write_trials

TOOLS = """
    def ran(): raise AssertionError("the body ran")
    @isplay.tool(effect="external_mutation")
    def refund(cents): ran()
    @isplay.tool(effect="read")
    async def price(item): ran()
    @isplay.tool
    def unclassed(): return "ok"
    @isplay.tool(effect="none")
    def total(): return refund(1)
"""


def test_a_call_with_no_answer_pauses_the_replay(box):
    cases = {
        "plain": ("refund(5)", "`refund` isn't run", "[tools.refund]", "app.py:"),
        "swallowed": ("with contextlib.suppress(BaseException): refund(5)", "`refund` isn't run"),
        "harmless": ("return price('mug')", "`price` isn't run"),
        "unclassed": ("unclassed()", 'effect = "none"'),
        "inside_one_that_runs": ("total()", "`refund` isn't run"),
        "thread": ("concurrent.futures.ThreadPoolExecutor().submit(refund, 5)", "`refund` isn't run"),
    }
    assert_all_fail(box, cases, top=TOOLS, never_says="the body ran")


def test_a_stub_answers_and_class_none_runs(box):
    statements = {
        "stub": "self.value = refund(5)",
        "inside": "self.value = total()",
        "classed": "self.value = unclassed()",
        "recording_itself": "with isplay.record('run.jsonl'): self.value = refund(5)",
    }
    assert_all_pass(box, statements, top=TOOLS, settings="tools = {refund.stub = 'ok', unclassed.effect = 'none'}")


def test_the_timelines_own_result_comes_before_the_stub(box):
    write_trials(box, {"a": "self.value = refund(5)"}, TOOLS, "tools.refund.stub = 'stubbed'")
    result = line("tool.result", tool="refund", args={"cents": 5}, output="ok")
    box.edit("app.py", "getattr(self, event['kind'])", "getattr(self, event['kind'], lambda: None)")
    box.write({"fixtures/a.jsonl": [line("a"), result], "fixtures/a.expected.json": EXPECTED | {"observations": 2}})
    box.pytest(passed=1)


def test_the_printed_command_adds_a_tool_fixture_that_answers(box):
    run = write_trials(box, {"a": "self.value = refund(5)"}, TOOLS).write({"output.json": '"ok"'}).pytest(exits=1)
    command = next(text for text in run.stdout.splitlines() if "isplay fixtures add" in text)
    box.isplay(*shlex.split(command)[1:], says="wrote tool-fixtures/refund-", changes=...)
    box.pytest(passed=1)
