"""Every change to a text can be seen, and users' text stays text in logs and in printed commands."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from pytest_isplay.model.texts import changed_lines
from pytest_isplay.report.text.terminal import Terminal, shell_command
from tests.support.fake_secrets import fake_token
from tests.support.harness import line

TIMELINE, EXPECTED = "fixtures/a.jsonl", "fixtures/a.expected.json"
ECHO = """
    class It:
        def append(self, o):
            if "error" in o["payload"]:
                raise ValueError(o["payload"]["error"])
            return o["payload"]["text"]
        def snapshot(self): return 1
"""
ODD = "\x1b[31m\n  ::warning::odd ##[error]odd"
posix = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="it needs odd names, and bash")


@pytest.fixture
def echo(box):
    return box.write({"isplay.toml": "evaluator = 'app:It'", "app.py": ECHO})


def clauses(changed=(), separator="\n"):
    return separator.join(f"Clause {n} {'is void' if n in changed else 'applies'}." for n in range(300))


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_failure_shows_every_change_to_a_long_text(echo, separator):
    echo.write({TIMELINE: [line("a", text=clauses((), separator))]}).pytest("--bless", changes=[EXPECTED])
    changed = range(0, 300, 4)
    echo.write({TIMELINE: [line("a", text=clauses(changed, separator))]})
    shown = echo.pytest(exits=1).out
    assert "".join(re.findall(r'\+ \d+: (?:\.\.\. )?"(.*)"', shown)).count("is void") == len(changed)


@pytest.mark.slow
def test_a_review_shows_every_changed_line(echo):
    echo.write({TIMELINE: [line("a", text=clauses())]}).pytest("--bless", changes=[EXPECTED])
    echo.write({TIMELINE: [line("a", text=clauses([100, 200]))]})
    echo.isplay("review", exits=1, says=['+ 101: "Clause 100 is void.\\n"', '- 201: "Clause 200 applies.\\n"'])


def test_two_compared_values_show_every_changed_line_once_they_are_masked():
    old, new = (json.dumps({"prompt": text}) for text in (clauses(), f"{clauses([100, 200])} {fake_token()}"))
    shown = Terminal().text(f"  it has:       {old}\n  the call has: {new}")
    assert '+ 201: "Clause 200 is void.\\n"' in shown
    assert fake_token()[4:12] not in shown


@pytest.mark.parametrize("seed", range(20))
def test_the_changed_lines_turn_one_text_into_the_other(seed):
    rng = random.Random(seed)
    old, new = ([f"line {rng.randrange(6)}\n" for _ in range(rng.randrange(20, 40))] for _ in range(2))
    edits = [re.fullmatch(r"(.) (\d+): (.*)", each).groups() for each in changed_lines("".join(old), "".join(new))]
    rebuilt = [text for number, text in enumerate(old, 1) if ("-", str(number), json.dumps(text)) not in edits]
    for _, number, text in (edit for edit in edits if edit[0] == "+"):
        rebuilt.insert(int(number) - 1, json.loads(text))
    assert rebuilt == new


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("5 EUR", "5\xa0EUR", r"5\u00a0EUR"),
        ("ab", "a\u200bb", r"a\u200bb"),
        ("ab", "ab\ufe0f", r"ab\ufe0f"),
        ("ab", "ab\U000e0041", r"ab\udb40\udc41"),
        ("caf\xe9", "cafe\u0301", r"cafe\u0301"),
        ("pay", "p\u0430y", r"p\u0430y"),
        (clauses(), clauses().replace("7 applies.\n", "7 applies. \r\n", 1), r'applies. \r\n"'),
        ("Tokyo", "東京", '"東京"'),
    ],
    ids=range(8),
)
def test_a_change_that_cannot_be_seen_is_spelt_out(echo, old, new, says):
    echo.write({TIMELINE: [line("a", text=old)]}).pytest("--bless", changes=[EXPECTED])
    echo.write({TIMELINE: [line("a", text=new)]}).pytest(exits=1, says=says)


@posix
@pytest.mark.parametrize(("name", "error"), [(f"a{ODD}", "plain"), (f"in{ODD}/a", "plain"), ("a", ODD)], ids=range(3))
def test_a_name_or_an_exception_commands_neither_the_terminal_nor_github(echo, monkeypatch, name, error):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    echo.write({f"fixtures/{name}.jsonl": [line("a", error=error)]})
    out = echo.pytest("--junitxml=j.xml", exits=1, says="::error file=", changes=["j.xml"]).out
    out += echo.pytest("-v", "--tb=line", exits=1).out + echo.pytest("--collect-only").out
    assert not re.search(r"(?m)^\s*::warning|\x1b|##\[", out)
    assert "odd" in ElementTree.parse(echo.path / "j.xml").find(".//failure").text


@posix
def test_a_shell_reads_each_word_of_a_command_as_it_was_meant():
    words = ["a\nb", "it's \x1b1", "5\xa0$HOME `x` \\n !", "::x", "##[x]", "tab\t", os.fsdecode(b"\xff"), "é" * 500]
    command = Terminal().text("    " + Terminal().command(["pytest", *words])).removeprefix("    pytest")
    assert "\n" not in command
    done = subprocess.run(["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True, check=True)
    assert os.fsdecode(done.stdout).split("\0")[:-1] == words


@pytest.mark.stand_in
@posix
@pytest.mark.slow
@pytest.mark.parametrize("name", ["br[1] x", "co::lon", "both::[x]", "two\nlines"], ids=range(4))
def test_a_printed_command_blesses_its_timeline(echo, name):
    echo.write({f"fixtures/{name}.jsonl": [line("a", text="x")]})
    words = re.search(r"(?m)^ +pytest (--bless.*)$", echo.pytest(exits=1).out)[1]
    subprocess.run(["bash", "-c", f"{shell_command([sys.executable])} -m pytest {words}"], check=True)
    echo.pytest(f"fixtures/{name}.jsonl::golden", passed=1)
