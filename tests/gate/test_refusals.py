"""A refusal comes soon, gives every cause, and advises only what helps."""

import pytest

from pytest_isplay.gate.determinism import processes
from tests.support.fake_secrets import noise
from tests.support.harness import line
from tests.support.trials import write_trials


@pytest.fixture
def started(box, monkeypatch):
    """The fresh processes that were started."""
    found, plain = [], processes._Process
    monkeypatch.setattr(processes, "_Process", lambda varied, *rest: found.append(varied) or plain(varied, *rest))
    return found


def refusal(box, statement, settings="", top="", **expected):
    write_trials(box, {"a": statement}, f"import datetime, uuid\n{top}", settings)
    return box.write({"fixtures/a.expected.json": None}).pytest("--bless", exits=1, **expected)


def test_a_secret_in_the_timeline_starts_no_process_and_hides_no_other_cause(box, started):
    write_trials(box, {"a": "self.value = str(__import__('uuid').uuid4()); print('replayed')"})
    box.write({"fixtures/a.jsonl": [line("a", password=(password := noise(12)))], "fixtures/a.expected.json": None})
    run = box.pytest("--bless", exits=1, says=['generated_ids = ["uuid"]', "isplay redact"], never_says=password)
    assert (started, run.stdout.count("replayed\n")) == ([], 2)


def test_a_cause_that_pytests_own_replays_show_starts_no_further_process(box, started):
    statement, top = "self.value = str(uuid.uuid4())", "def never(state): return False"
    refusal(box, statement, "invariants = ['app:never']", top, says=["generated_ids", "`app:never`"])
    assert len(started) == 1


@pytest.mark.fresh_processes
def test_a_clock_that_is_set_is_not_advised(box):
    says, top = "read outside the timeline's clock", "OPENED = datetime.datetime.now()"
    refusal(box, "self.value = OPENED", "clock = 'at'", top, says=says, never_says="clock = ")


def test_a_further_kind_of_id_is_advised_beside_those_that_are_set(box):
    says = 'generated_ids = ["ord_[0-9]{8}", "uuid"]'
    refusal(box, "self.value = str(uuid.uuid4())", "generated_ids = ['ord_[0-9]{8}']", says=says)


def test_a_status_that_an_earlier_replay_changed_is_not_to_be_masked(box):
    statement = "self.value = {'status': 400 if USERS else 201, 'request': uuid.uuid4().hex}; USERS.append(1)"
    says = "/state/value/status: an earlier replay may have left something"
    refusal(box, statement, top="USERS = []", says=says, never_says='["/state/value/status"]')


@pytest.mark.parametrize(
    ("draw", "replays"),
    [
        ("email.utils.make_msgid(domain='a')", 3),
        ("email.utils.make_msgid(domain='a'), random.random()", 19),
        ("random.random(), email.utils.make_msgid(domain='a')", 19),
        ("random.getrandbits(64)", 19),
        ("library.code()", 3),
        ("library.toss()", 19),
    ],
)
def test_only_what_may_be_a_toss_costs_further_replays(box, draw, replays):
    library = "import random\ndef code(): return random.choice('0123456789')\ndef toss(): return random.choice('ab')"
    box.write({"site-packages/library.py": library}).pytester.syspathinsert(box.path / "site-packages")
    top = "import email.utils, library, random\ndef never(state): return False"
    run = refusal(box, f"{draw}; print('replayed')", "invariants = ['app:never']", top)
    assert run.stdout.count("replayed\n") == replays
