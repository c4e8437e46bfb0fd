"""A pause ends a producer that hands on only `Exception`s, and its consumer goes on waiting."""

import pytest

from pytest_isplay.sandbox import watchdog
from tests.support.plugins import options_for

WAITING = """
    import asyncio, queue, threading, desk

    def on_a_thread():
        replies = queue.Queue()
        def produce():
            try:
                replies.put(desk.post("/v1/chat/completions", model="m", messages=[]))
            except BaseException:
                pass
        threading.Thread(target=produce).start()
        return replies.get()

    async def in_a_task():
        replies = asyncio.Queue()
        async def produce():
            replies.put_nowait(desk.post("/pay"))
        task = asyncio.create_task(produce())
        return await replies.get()
"""


@pytest.fixture
def waiting(desk, monkeypatch):
    monkeypatch.setattr(watchdog, "_GRACE_SECONDS", 0.5)
    return desk.box.write({"waiting.py": WAITING})


@pytest.mark.parametrize("wait", ["waiting.on_a_thread()", "asyncio.run(waiting.in_a_task())"])
def test_a_marked_test_that_waits_after_a_pause_fails(waiting, wait):
    test = f"import asyncio, pytest, waiting\n@pytest.mark.isplay\ndef test_it(): {wait}\ndef test_next(): pass"
    waiting.write({"test_desk.py": test}).pytest(exits=1, failed=1, passed=1, says="this test has no recording")


@pytest.mark.slow
def test_a_live_run_that_waits_after_a_pause_fails(waiting):
    test = "import asyncio, pytest, waiting\n@pytest.mark.isplay\ndef test_it(): asyncio.run(waiting.in_a_task())"
    waiting.write({"test_desk.py": test}).pytest("--isplay-record", exits=1, says='[tools."POST 127.0.0.1/pay"]')


def test_an_evaluator_that_waits_after_a_pause_fails(waiting):
    evaluator = """
        import asyncio, pytest_isplay as isplay

        @isplay.tool
        async def pay(): ...

        class It:
            async def append(self, line):
                self.task = asyncio.create_task(pay())
                await asyncio.Event().wait()
            def snapshot(self): return {}
    """
    waiting.write({"isplay.toml": 'evaluator = "it:It"', "it.py": evaluator, "fixtures/a.jsonl": [{"kind": "a"}]})
    waiting.pytest("fixtures", exits=1, says="a.jsonl:1: the replay is paused")


@pytest.mark.slow
@pytest.mark.parametrize("plugin", ["anyio", "asyncio"])
def test_async_tests_survive_each_others_waits(waiting, monkeypatch, plugin):
    fixture = pytest.importorskip("pytest_asyncio") and {"anyio": "pytest", "asyncio": "pytest_asyncio"}[plugin]
    monkeypatch.setenv("PYTEST_ADDOPTS", options_for(plugin))
    source = f"""
        import asyncio, pytest, {fixture}, pytest_isplay as isplay, waiting

        pytestmark = pytest.mark.{plugin}

        @pytest.fixture(scope="session")
        def anyio_backend():
            return "asyncio"

        @{fixture}.fixture(scope="session", autouse=True)
        async def pool():
            yield

        @pytest.mark.isplay
        async def test_marked():
            await waiting.in_a_task()

        async def test_block():
            with pytest.raises(isplay.Paused), isplay.replay("empty.jsonl"):
                await waiting.in_a_task()

        async def test_next():
            await asyncio.sleep(0.2)
            assert not asyncio.current_task().cancelling()
    """
    waiting.write({"test_desk.py": source, "empty.jsonl": [{"kind": "user.message", "payload": {}}]})
    waiting.pytest("test_desk.py", process=True, exits=1, passed=2, failed=1, says="this test has no recording")


@pytest.mark.slow
def test_a_task_that_a_pause_has_ended_prints_nothing_at_the_exit(waiting):
    test = "import asyncio, pytest, waiting\n@pytest.mark.isplay\ndef test_it(): asyncio.run(waiting.in_a_task())"
    waiting.write({"test_desk.py": test}).pytest(process=True, exits=1, never_says=["never retrieved", "args_hash"])
