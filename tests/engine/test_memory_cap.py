"""At their default values, the limits are met before memory runs out."""

import subprocess
import sys

import pytest

from tests.support.harness import line

pytestmark = pytest.mark.slow

CAPPED = "import resource, sys, pytest; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)); sys.exit(pytest.main())"


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize(
    ("rule", "timeline", "limit"),
    [
        ("rule r(n + 1) :- r(n).", [line("k")], "rows_per_observation"),
        ("rule s(x) :- k{xs: xs}, x in xs. rule r(a) :- s(a), s(b), s(c).", [line("k", xs=[*range(999)])], "rows_per"),
        (
            "rule r(n) :- k{xs: xs}, n = count { a in xs, b in xs, c in xs }.",
            [line("k", xs=[*range(999)])],
            "rows_per",
        ),
        ('rule s("") :- k{}. rule s(concat(t, "a")) :- s(t).', [line("k")], "line_bytes"),
        ("rule r([x, x]) :- r(x).", [line("k")], "line_bytes"),
        ("", b"[" * 2**25, "line_bytes"),
        ("", b"[" * 2**23, "nesting"),
    ],
    ids=["recursion", "join", "aggregate", "text", "list", "line", "nesting"],
)
def test_a_limit_is_refused_within_one_gigabyte(box, rule, timeline, limit):
    rules = f"relation r(x: json) relation s(x: json) rule r(0) :- k{{}}. {rule}"
    box.write({"isplay.toml": "", "x.rules": rules, "fixtures/a.jsonl": timeline})
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "fixtures/a.jsonl:1: " in done.stdout
    assert f"exceeds the limit `{limit}" in done.stdout
