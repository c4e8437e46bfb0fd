import re
import subprocess
import sys

import pytest

from tests.support.harness import REPOSITORY

pytest.importorskip("mutmut")


def test_the_manuals_recipe_lets_query_checks_kill_and_leaves_pytest_as_it_was(box):
    page = (REPOSITORY / "docs/corpus.md").read_text(encoding="utf-8")
    box.copy("example_project/ledger").write({"pyproject.toml": re.search(r"\[tool\.mutmut\][^`]*", page)[0]})

    def mutmut(*words):
        return subprocess.check_output([sys.executable, "-m", "mutmut", *words], encoding="utf-8")

    mutmut("run", "--max-children", "1", "*query__mutmut_[1-7]")
    verdicts = re.findall(r"query__mutmut_[1-7]: (\w+)", mutmut("results", "--all", "true"))
    # The survivors change the denial of an unknown query, which no check asks for.
    assert sorted(verdicts) == ["killed"] * 4 + ["survived"] * 3
    box.pytest(passed=3)
