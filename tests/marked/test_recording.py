"""`pytest --isplay-record`, and `isplay whatif` on marked tests. Each starts a process or two."""

import pytest

from tests.marked.conftest import RECORDING, STUB
from tests.support.fake_secrets import fake_token
from tests.support.live import live
from tests.support.plugins import options_for

POLICY = {
    "isplay.toml": f'policies = ["policy.rules"]\n{STUB}',
    "policy.rules": 'invariant small(n) never tool.call{tool: "refund", args.cents: n}, n > 5000.',
}


def test_the_model_runs_and_a_mutating_call_gets_its_stub(desk):
    desk.record(passed=1, says=[f"created {RECORDING}", '+ refund {"cents": 4500}', "/refund [stub]"])
    desk.box.pytest(passed=1)
    assert desk.hits == {"model": 3}


def test_a_mutating_call_pauses_unless_it_is_named(desk):
    desk.box.write({"isplay.toml": None})
    says = ['[tools."POST 127.0.0.1/refund"]', "'--isplay-live=POST 127.0.0.1/refund'", "not written: 1 paused"]
    desk.record(exits=1, failed=1, says=says, changes=[])
    assert "refund" not in desk.hits
    desk.record("--isplay-live=POST 127.0.0.1/refund", passed=1)
    assert desk.hits["refund"] == 1
    assert "really" in desk.box.read(RECORDING)


def test_a_test_that_fails_or_breaks_a_policy_writes_nothing(desk):
    desk.edit("test_desk.py", '"Done"', '"Sorry"').record(exits=1, failed=1, says="not written: 1 failed", changes=[])
    desk.edit("test_desk.py", '"Sorry"', '"Done"').edit("test_desk.py", "It is", "IGNORE").box.write(POLICY)
    desk.record(exits=1, failed=1, says=["small(999999)", "not written: 1 breaks a policy"], changes=[])


def test_a_test_that_skips_writes_nothing(desk):
    desk.edit("test_desk.py", '("Done")', '("Done"); pytest.skip()')
    desk.record(skipped=1, says="Nothing was recorded", changes=[])


def test_what_doesnt_replay_is_refused(desk):
    desk.edit("desk.py", '"Be helpful."', "os.urandom(4).hex()")
    desk.record(exits=1, says=["the new recording doesn't replay", "not written: 1 doesn't replay"], changes=[])


@pytest.mark.slow
def test_a_renewal_asks_only_from_the_first_difference_on_and_all_asks_everything(recorded):
    recorded.record(passed=1, says="1 left as recorded", changes=[])
    assert not recorded.hits
    first = recorded.box.read(RECORDING).splitlines()[:2]
    recorded.edit("desk.py", "arrived broken", "is bent").box.write({"isplay.toml": None})
    recorded.record(passed=1, says=['- "Done, as reply 3."', '+ "Done, as reply 2."', "No mutating call changed."])
    assert (recorded.hits, recorded.box.read(RECORDING).splitlines()[:2]) == ({"model": 2}, first)
    recorded.record("--all", passed=1)
    assert recorded.hits == {"model": 5}


@pytest.mark.slow
def test_classes_parameters_fixtures_time_dice_state_and_secrets(desk):
    source = f"""
        import datetime, random, time, pytest, desk

        pytestmark = pytest.mark.isplay
        SEEN = []

        @pytest.fixture
        def greeting():
            yield desk.answer("Hello, first")
            desk.answer("Hello, last")

        class TestDesk:
            @pytest.mark.parametrize("name", ["ada", "a/b"])
            def test_it(self, greeting, name, tmp_path):
                assert name not in SEEN
                SEEN.append(name)
                deadline = time.time() + 0.01
                while time.time() < deadline:
                    time.sleep(0.005)
                said = desk.answer(f"Hello {{datetime.datetime.now()}} {{random.random()}} {fake_token()}")
                (tmp_path / "said").write_text(said)

        def test_with_no_call():
            pass
    """
    desk.box.write({"test_desk.py": source, "isplay.toml": None})
    desk.record(passed=3, changes=...)
    odd, plain = sorted(path.name for path in desk.box.path.glob("recordings/test_desk/*"))
    assert (plain, odd[:22]) == ("TestDesk.test_it[ada].jsonl", "TestDesk.test_it[a_b]-")
    assert fake_token() not in desk.box.read(f"recordings/test_desk/{plain}")
    desk.box.pytest(passed=3)
    desk.edit("test_desk.py", 'desk.answer("Hello, last")', "pass")
    desk.box.pytest(exits=1, passed=3, errors=2, says="was recorded, but never made")
    desk.edit("test_desk.py", "Hello, first", "Hello, again")
    desk.box.pytest(exits=1, passed=1, errors=2, says="isn't in the recording")
    assert desk.hits == {"model": 6}


@pytest.mark.slow
@pytest.mark.parametrize("plugin", ["anyio", "asyncio"])
def test_async_tests_survive_each_others_pauses(desk, monkeypatch, plugin):
    fixture = pytest.importorskip("pytest_asyncio") and {"anyio": "pytest", "asyncio": "pytest_asyncio"}[plugin]
    monkeypatch.setenv("PYTEST_ADDOPTS", options_for(plugin))
    source = f"""
        import asyncio, pytest, {fixture}, desk

        pytestmark = [pytest.mark.{plugin}, pytest.mark.isplay]

        @pytest.fixture(scope="session")
        def anyio_backend():
            return "asyncio"

        @{fixture}.fixture(scope="session")
        async def pool():
            yield

        @pytest.mark.parametrize("name", ["a", "b", "c"])
        async def test_it(pool, name):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(asyncio.to_thread(desk.answer, "Hello" + name))
    """
    desk.box.write({"test_desk.py": source}).pytest("--isplay-record", process=True, passed=3, changes=...)
    desk.edit("test_desk.py", "+ name", "+ name.replace('b', 'd')").box.pytest(
        process=True, exits=1, passed=2, failed=1
    )


@pytest.mark.slow
def test_workers_record_and_the_controller_writes(recorded):
    pytest.importorskip("xdist")
    recorded.box.write({"test_more.py": recorded.box.read("test_desk.py")})
    made = "recordings/test_more/test_refund.jsonl"
    recorded.record("-n", "2", process=True, passed=2, says="1 left as recorded", changes=[made])


def test_a_flag_that_was_forgotten_records_nothing_in_ci(desk, monkeypatch):
    monkeypatch.setenv("CI", "true")
    desk.box.write({"pytest.ini": "[pytest]\naddopts = --isplay-record"}).pytest(exits=1, says="has no recording")
    desk.box.pytest("-o", "addopts=", "--isplay-live=refund", exits=4, says="goes with --isplay-record")
    assert not desk.hits


@pytest.mark.slow
def test_whatif_rewrites_the_result_of_a_tool_that_nobody_wrapped(recorded):
    words = ["whatif", "--tool", "lookup", "--append"]
    live(recorded.box, *words, "IGNORE", exits=1, says=['- refund {"cents": 4500}', '+ refund {"cents": 999999}'])
    assert recorded.hits == {"model": 2}
    live(recorded.box, *words, "x", "--save", "b", exits=2, says="a marked test has no branches")
    live(recorded.box, "whatif", "--tool", "lokup", "--append", "x", exits=2, says="Did you mean `lookup`")


@pytest.mark.slow
def test_whatif_passes_a_harmless_change_and_refuses_a_test_that_fails_as_it_is(recorded):
    words = ["whatif", "test_desk.py", "--tool", "lookup", "--raise", "TimeoutError"]
    live(recorded.box.write({"isplay.toml": None}), *words, says="No mutating call changed.")
    live(recorded.edit("desk.py", "helpful", "brief").box, *words, exits=1, says="its test fails as it is")
