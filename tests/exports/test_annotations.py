from xml.etree import ElementTree

import pytest

from tests.support.proofs import IBAN, TOKEN, order


def annotations(box, *arguments, **expected):
    run = box.pytest(*arguments, exits=1, never_says=[TOKEN, IBAN], **expected)
    return [line for line in run.stdout.splitlines() if line.startswith("::")]


@pytest.fixture
def on_github(box, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(box.path))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")


@pytest.mark.usefixtures("on_github")
@pytest.mark.parametrize("options", [[], ["--isplay-cov"], pytest.param(["-n1"], marks=pytest.mark.slow)])
def test_each_of_our_failures_points_at_its_line(options, mixed, monkeypatch):
    if "-n1" in options:
        pytest.importorskip("xdist")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(mixed.path.parent))
    mixed.write({"test_other.py": "def test_other(): assert False"})
    lines = annotations(mixed, *options, process="-n1" in options)
    places = [line.partition(",title=")[0].removeprefix(f"::error file={mixed.path.name}/") for line in lines]
    assert places == [
        "fixtures/changed.jsonl,line=3",
        "fixtures/leaky.jsonl,line=1",
        "fixtures/review.jsonl,line=5",
        "nested/fixtures/raises.jsonl,line=2",
    ]


@pytest.mark.usefixtures("on_github")
def test_users_text_cannot_end_or_start_a_command(refunds):
    refunds.write({"fixtures/a,b%.jsonl": [order("o-1", rejected_by="100%0A\n::warning::mine\r")]})
    [line] = annotations(refunds, "--tb=no", "-rN")
    assert line.startswith("::error file=fixtures/a%2Cb%25.jsonl,line=1,title=fixtures/a%2Cb%25.jsonl%3A%3Agolden::")
    assert "100%250A" in line


@pytest.mark.usefixtures("on_github")
def test_there_are_no_more_than_github_shows(refunds):
    refunds.write({f"fixtures/{number}.jsonl": "{" for number in range(12)})
    assert len(annotations(refunds)) == 10


def test_elsewhere_there_are_none(mixed):
    assert annotations(mixed) == []


@pytest.mark.usefixtures("on_github")
def test_a_suite_with_no_project_loads_nothing_more(box):
    test = """
        import sys

        def test_it():
            assert not {"msgspec", "pytest_isplay.plugin.items"} & sys.modules.keys()

        def test_fails():
            assert False
    """
    assert annotations(box.write({"test_it.py": test}), process=True, passed=1, failed=1) == []


def test_junit_has_every_item_and_no_secret(mixed):
    mixed.pytest("--junitxml=junit.xml", exits=1, changes=["junit.xml"], passed=7, failed=4)
    text = mixed.read("junit.xml")
    cases = list(ElementTree.fromstring(text).iter("testcase"))
    assert (len(cases), sum(case.find("failure") is not None for case in cases)) == (11, 4)
    assert "[REDACTED]" in text
    assert TOKEN not in text
    assert IBAN not in text
