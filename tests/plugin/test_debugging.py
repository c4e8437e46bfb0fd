import subprocess
import sys

import pytest

from tests.support.harness import line

pytestmark = pytest.mark.slow
APP = """
    class It:
        def __init__(self):
            self.started = "in the factory"
        def append(self, o):
            local = "in append"
            {}
        def snapshot(self): return {{"ok": True}}
"""


def debugged(box, statement, typed, *options):
    box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": APP.format(statement), "fixtures/a.jsonl": [line("x")]})
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.run(command, input=typed, capture_output=True, text=True, check=False, timeout=120).stdout


def test_pdb_stops_in_the_users_frame(box):
    assert "'IN APPEND'" in debugged(box, "1 / 0", "p local.upper()\nc\n", "--pdb")


def test_trace_stops_in_the_users_first_line(box):
    output = debugged(box, "pass", "n\np self.started.upper()\nc\n", "--trace")
    assert "'IN THE FACTORY'" in output
    assert "this expected file is missing" in output


def test_a_breakpoint_stops_in_this_process_alone_and_can_be_quit(box):
    output = debugged(box, "breakpoint(); pass", "p local.upper()\nc\nc\n", "--bless")
    assert "'IN APPEND'" in output
    assert "1 file written" in output
    assert "Quitting debugger" in debugged(box, "breakpoint(); pass", "q\ny\n")
