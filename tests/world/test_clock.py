"""What else follows the timeline's clock, and what can't."""

import pytest

EXPECTED = "fixtures/a.expected.json"


@pytest.fixture
def timed(box):
    def write(body, takes="", conftest=""):
        source = f"import time\nclass App:\n def __init__(self, {takes}): self.given = [{takes}]\n"
        source += f" def snapshot(self): return 1\n def append(self, line):\n  {body}"
        settings = 'evaluator = "app:App"\nclock = "at"\n[limits]\nhang_seconds = 1'
        lines = [{"kind": "go", "at": "2020-03-02T09:00:00Z"}]
        return box.write(
            {"app.py": source, "isplay.toml": settings, "conftest.py": conftest, "fixtures/a.jsonl": lines}
        )

    return write


def test_only_a_function_scoped_fixture_is_set_up_at_the_first_lines_time(timed):
    conftest = """
        import time, pytest

        @pytest.fixture(scope="session")
        def wide(): return time.time() > 1.7e9

        @pytest.fixture
        def narrow(wide): return [wide, time.time()]
    """
    box = timed("return self.given[0]", "narrow", conftest)
    box.pytest("--bless", changes=[EXPECTED])
    assert box.json(EXPECTED)["outputs"][0]["value"] == [True, 1583139600]


@pytest.mark.stand_in
def test_pydantics_tenses_follow_it_in_a_replay_and_nowhere_else(timed):
    models = """
        import pydantic

        kinds = pydantic.FutureDate, pydantic.PastDate, pydantic.FutureDatetime, pydantic.PastDatetime
        adapters = list(map(pydantic.TypeAdapter, kinds))

        def faults(day):
            for adapter in adapters:
                try:
                    adapter.validate_python(day)
                except pydantic.ValidationError as error:
                    yield error.errors()[0]["type"]
    """
    test = "import models\ndef test_it(): assert [*models.faults('2020-04-01')] == ['date_future', 'datetime_future']"
    box = timed("import models; return models.faults('2020-04-01')", conftest="import models")
    box.write({"models.py": models, "test_it.py": test}).edit("isplay.toml", "= 1", "= 30")
    box.pytest("--bless", process=True, changes=[EXPECTED])
    assert box.json(EXPECTED)["outputs"][0]["value"] == ["date_past", "datetime_past"]


def test_a_wait_for_the_time_to_pass_ends_and_says_why(timed):
    box = timed("end = time.time() + 0.2\n  while time.time() < end: time.sleep(0.05)")
    box.pytest(exits=1, says=["fixtures/a.jsonl:1", "while time.time() < end", "`clock` has stopped it"])
