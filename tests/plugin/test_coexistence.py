"""Installing the plugin changes nothing in a suite that has no project, and takes no one's options."""

import pytest

EXPECTED = "fixtures/review.expected.json"
THEIRS = """
def pytest_addoption(parser):
    parser.addoption("--all", action="store_true")
    parser.addoption("--bless", action="store_true")
"""


def test_a_suite_with_stray_data_and_its_own_options_is_unaffected(box):
    test = """
        import sys
        def test_it(request):
            assert request.config.getoption("--all") and request.config.getoption("--bless")
            assert not {"lark", "msgspec", "orjson", "click", "pytest_isplay.plugin.state"} & set(sys.modules)
    """
    box.write(
        {"conftest.py": THEIRS, "test_it.py": test, "pyproject.toml": "[project]\ndependencies = ['pytest-isplay']"}
    )
    box.write({"fixtures/data.jsonl": "not even JSON", "fixtures/other.expected.json": "{}"})
    box.pytest("--all", "--bless", process=True, passed=1, never_says="= isplay =")


@pytest.mark.parametrize("flag", ["--bless", "--all", "--cross-engines"])
def test_without_a_project_the_short_flags_stay_unknown(box, flag):
    box.pytest(flag, exits=4, says=f"unrecognized arguments: {flag}")


def test_where_the_short_flags_are_taken_the_long_ones_work_and_are_printed(refunds):
    refunds.write({"conftest.py": THEIRS}).edit(EXPECTED, "5000", "1")
    refunds.pytest("--bless", "--all", exits=1, says="pytest --isplay-bless fixtures/review.jsonl")
    refunds.pytest("--isplay-bless", "--isplay-all", changes=[EXPECTED])


def test_options_that_need_bless_say_so(refunds):
    refunds.pytest("--refresh-recorded-digests", exits=4, says="goes with --bless")
    refunds.pytest("--isplay-all", exits=4, says="goes with --bless")


@pytest.mark.slow
def test_beside_other_plugins(box, monkeypatch):
    """Every one that is installed loads, in the fresh processes too."""
    options = {
        "pytest_cov": ["--cov=.", "--cov-report="],
        "pytest_randomly": ["--randomly-seed=1"],
        "pytest_asyncio": ["--asyncio-mode=auto", "-o", "asyncio_default_fixture_loop_scope=function"],
        "pytest_timeout": ["--timeout=300"],
    }
    args = [word for module, words in options.items() if pytest.importorskip(module) for word in words]
    monkeypatch.setenv("PYTEST_ADDOPTS", "")
    box.copy("example_project").write({"fixtures/happy_path.expected.json": None})
    box.pytest("-W", "error", "--bless", "-k", "happy or transfers or claims", *args, process=True, changes=...)
    assert (box.path / "fixtures/happy_path.expected.json").exists()


@pytest.mark.parametrize(("tests", "is_spared"), [({}, True), ({"test_a.py": "def test_a(): ..."}, False)])
def test_the_collector_is_left_as_it_is_for_ordinary_tests(refunds, tests, is_spared):
    conftest = "import gc\ndef pytest_unconfigure(): print('spared:', gc.get_freeze_count() > 1000, gc.isenabled())"
    refunds.write({"conftest.py": conftest, **tests}).pytest(process=True, says=f"spared: {is_spared} True")


@pytest.mark.parametrize(
    ("setting", "holds"),
    [
        ("pass", "gc.isenabled() and gc.get_threshold()[0] > 0"),
        ("gc.disable()", "not gc.isenabled()"),
        ("gc.set_threshold(1234)", "gc.get_threshold()[0] == 1234"),
    ],
)
def test_a_test_finds_the_collector_as_its_conftest_left_it(box, setting, holds):
    evaluator = "class Counter:\n    def append(self, line): ...\n    def snapshot(self): return {}"
    box.write({"isplay.toml": 'evaluator = "counter:Counter"', "counter.py": evaluator})
    box.write({"conftest.py": f"import gc\n{setting}", "test_a.py": f"import gc\ndef test_a(): assert {holds}"})
    box.pytest("test_a.py", process=True, says="1 passed")


def test_a_file_that_was_left_open_is_flushed_at_the_exit(refunds):
    conftest = "class Journal:  # A class is in a cycle.\n    def __del__(self): self.file.close()\n"
    conftest += "Journal.it = Journal(); Journal.it.file = open('journal', 'w'); Journal.it.file.write('kept')\n"
    conftest += "import atexit, gc; atexit.unregister(gc.freeze)  # Which the tests' own setup has asked for."
    refunds.write({"conftest.py": conftest}).pytest(process=True, changes=["journal"])
    assert refunds.read("journal") == "kept"
