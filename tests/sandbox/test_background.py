import time

import pytest

from pytest_isplay.sandbox.background import Background
from tests.support.trials import assert_all_fail, assert_all_pass, write_trials

TOP = """
    POOL = concurrent.futures.ThreadPoolExecutor(1)
    POOL.submit(int).result()
    def late(work, *args): time.sleep(0.05); work(*args)
    def crash(): raise KeyError("in the background")
    async def crash_later(): crash()
    async def leave_a_task(app): app.task = asyncio.create_task(crash_later()); await asyncio.sleep(0)
"""


def test_background_work_is_guarded(box, server):
    stopped, port = "tried to connect", server.port
    cases = {
        "timer": (f"threading.Timer(0.05, connect, [{port}]).start()", "fixtures/timer.jsonl:1", stopped),
        "grandchild": (f"threading.Timer(0.01, threading.Timer(0.01, connect, [{port}]).start).start()", stopped),
        "older_pool": (f"POOL.submit(late, connect, {port})", stopped),
        "thread_pool": (f"with multiprocessing.pool.ThreadPool(1) as pool: pool.map(connect, [{port}])", stopped),
    }
    assert_all_fail(box, cases, top=TOP)
    assert server.hits == 0


def test_background_work_that_goes_wrong_fails_the_replay(box):
    cases = {
        "thread": ("threading.Thread(target=late, args=[crash]).start()", "a thread raised KeyError", "in crash"),
        "job": ("POOL.submit(crash)", "work in the background raised KeyError"),
        "task": ("return leave_a_task(self)", "work in the background raised KeyError"),
        "unawaited": ("crash_later()", "the coroutine `crash_later` was never awaited", "app.py:"),
    }
    assert_all_fail(box, cases, top=TOP)


def test_a_line_waits_for_its_work_and_an_error_that_is_handled_is_none(box):
    statements = {
        "thread": "self.value = ''; threading.Timer(0.05, setattr, [self, 'value', 'ok']).start()",
        "job": "self.value = ''; POOL.submit(late, setattr, self, 'value', 'ok')",
        "handled_job": "assert POOL.submit(crash).exception()",
        "handled_task": """
            async def work(): await asyncio.gather(crash_later(), return_exceptions=True)
            return work()
        """,
        "closed": "crash_later().close()",
    }
    assert_all_pass(box, statements, top=TOP)


def test_all_of_a_lines_threads_share_one_second_and_none_is_waited_for_twice():
    background, waits, clock = Background(), [], iter([0, 0, 0.75, 3])
    for worker in "abc":
        background.started(worker, waits.append)
    background.wait(now=clock.__next__)
    background.wait(now=time.monotonic)
    assert waits == [1, 0.25, 0]


def test_a_thread_stays_guarded_after_its_replay_while_tests_and_their_jobs_are_free(box, server):
    top = f"""
        POOL, GO, THREADS = concurrent.futures.ThreadPoolExecutor(1), threading.Event(), []
        def serve(): GO.wait(); connect({server.port})
    """
    start = "POOL.submit(int); THREADS.append(threading.Thread(target=serve, daemon=True)); THREADS[0].start()"
    test = f"""
        import app
        def test_later():
            app.GO.set(); app.THREADS[0].join()
            app.POOL.submit(app.connect, {server.port}).result()
    """
    write_trials(box, {"start": start}, top).write({"test_later.py": test}).pytest(passed=2)
    assert server.hits == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessings_workers_are_guarded_as_threads_are(box, server, method):
    top = f"""
        CONTEXT = multiprocessing.get_context({method!r})
        POOL = concurrent.futures.ProcessPoolExecutor(1, CONTEXT)
        def write(_): open(ROOT / "out.txt", "w")
        @isplay.tool(effect="none")
        def half(n): return n // 2
        @isplay.tool(effect="external_mutation")
        def refund(): pass
        def quietly():
            with contextlib.suppress(Exception): refund()
    """
    run = "process = CONTEXT.Process(target={}, args={}); process.start(); process.join()"
    cases = {
        "process": (run.format("connect", [server.port]), "tried to connect"),
        "crash": (run.format("int", ["x"]), "a process raised ValueError"),
        "executor": (f"POOL.submit(connect, {server.port}).result()", "tried to connect"),
        "pool": ("with CONTEXT.Pool(1) as pool: pool.map(write, [1])", "write out.txt"),
        "tool": ("POOL.submit(quietly).result()", "can't answer its wrapped calls"),
    }
    test = f"""
        import app
        def test_free(): app.POOL.submit(app.connect, {server.port}).result()
        def test_honest(isplay_replay): isplay_replay([{{"kind": "honest"}}])
    """
    top += """
        def honest(self):
            assert POOL.submit(half, 4).result() == 2
            with CONTEXT.Manager() as manager: assert list(manager.list([1])) == [1]
    """
    box.write({"test_later.py": test, "conftest.py": "import app\napp.App.honest = app.honest"})
    assert_all_fail(box, cases, top=top, process=True, failed=5, passed=2)
    assert server.hits == 1
