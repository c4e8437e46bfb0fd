"""What a recording holds, and that nothing about it reaches production."""

import asyncio
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import pytest_isplay as isplay
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.timeline import read_timeline
from tests.support.fake_secrets import fake_token, noise


@isplay.tool
def echo(value, **options):
    return value


@isplay.tool
async def slow(value):
    await asyncio.sleep(0)
    return value


def payloads(path):
    return [seen["payload"] for seen in read_timeline(path, path.name, "kind", DEFAULT_LIMITS).observations]


def test_each_line_is_there_as_it_happens(tape):
    @isplay.tool
    def peek():
        return [line["kind"] for line in tape.lines]

    def agent(run):
        assert run.observe("user.message", {"pair": (1, 2)}) == {"pair": [1, 2]}
        run.emit("reply", peek())

    tape.record(agent)
    assert tape.lines[-1] == {"kind": "reply", "payload": ["user.message", "tool.call"], "emitted": True}


def test_a_timeline_is_replaced_only_when_asked(tape):
    tape.record(lambda _: echo(1))
    with pytest.raises(isplay.IsplayError, match=r"(?s)exists already.*overwrite=True"):
        tape.record(lambda _: echo(2))
    assert tape.payloads()[0]["args"] == {"value": 1}
    with isplay.record(tape.path, overwrite=True):
        echo(3)
    assert [call["args"] for call in tape.payloads()] == [{"value": 3}]


def test_a_tool_that_calls_another_is_one_call(tape):
    @isplay.tool
    def outer():
        with ThreadPoolExecutor() as pool:
            return echo(1) + pool.submit(echo, 2).result()

    assert tape.both(lambda _: (outer(), echo(4))) == (3, 4)
    assert [call["tool"] for call in tape.payloads()] == ["outer", "echo"]


def test_secrets_get_numbered_masks_which_match_any_value(tape):
    first, second = fake_token(1), fake_token(2)
    tape.record(lambda run: (echo(first), echo(f"use {second}!"), run.emit("reply", first)))
    assert [call["args"]["value"] for call in tape.payloads()] == ["[REDACTED:1]", "use [REDACTED:2]!"]
    assert "ghp_" not in tape.path.read_text(encoding="utf-8")
    tape.replay(lambda run: (echo("other"), echo("use mine!"), run.emit("reply", second)))
    assert tape.run.comparability == "exact"


def test_a_password_seen_first_in_prose_is_masked_as_soon_as_it_is_known(tape):
    password = noise(14)

    def agent(run):
        run.observe("user.message", f"try {password} then")
        echo(1, password=password)
        return tape.path.read_text()

    assert password not in tape.record(agent)
    assert tape.lines[0]["payload"] == "try [REDACTED:1] then"


def test_the_project_says_how_to_mask_and_compare(box, tape):
    settings = 'kind_field = "type"\n[redact]\nfields = ["**.iban"]\n[tools.echo]\nignore_args = ["now"]'
    box.write({"isplay.toml": settings})
    tape.both(lambda _: echo(1, iban="DE02", now=time.time_ns()))
    assert (tape.lines[0]["type"], tape.lines[0]["payload"]["args"]["iban"]) == ("tool.call", "[REDACTED:1]")


class Explosive:
    def model_dump(self):
        raise RuntimeError("no")


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("value", "says", "is_compared"),
    [
        ({"db": threading.Lock()}, "at /db is of type `lock`", False),
        (float("nan"), "is nan", True),
        (2**64, "is too big", True),
        ("\ud800", "surrogate", True),
        (LOOP, "`nesting`", False),
        (Explosive(), "raised RuntimeError: no", True),
    ],
    ids=range(6),
)
def test_a_value_that_cant_be_recorded_says_which_and_breaks_nothing(tape, caplog, value, says, is_compared):
    assert all(returned is value for returned in tape.record(lambda _: (echo(value, kept=1), echo(value))))
    *arguments, result = caplog.messages  # Each once.
    assert len(arguments) == (not is_compared)
    assert all(part in each for each in arguments for part in ("the argument `value` of `echo`", says, "key="))
    assert all(part in result for part in ("the result of `echo`", says, "encode="))
    args = tape.payloads()[0]["args"]
    assert (list(args["value"]), args["kept"]) == ([f"[UNRECORDED:{type(value).__name__}]"], 1)
    with pytest.raises(isplay.Paused, match=r"(?s)run.jsonl:2: the result of `echo` wasn't recorded.*encode="):
        tape.replay(lambda _: echo(value, kept=1))


@pytest.mark.parametrize("option", ["key", "encode"])
def test_a_failing_option_breaks_nothing(tape, caplog, option):
    assert tape.record(lambda _: isplay.tool(abs, **{option: lambda _: 1 / 0})(-1)) == 1
    assert f"the `{option}` of `abs` raised ZeroDivisionError" in caplog.text


def test_a_result_that_wont_come_back_as_it_was_is_pointed_out(tape, caplog):
    tape.record(lambda _: echo({1, 2}))
    assert "`echo` returns a `set`" in caplog.text


@pytest.mark.parametrize(
    ("files", "says"), [({"isplay.toml": "[redact]\nfeilds = []"}, "feilds"), ({"runs": "a file"}, "permissions")]
)
def test_a_recording_that_cant_start_breaks_nothing(box, caplog, files, says):
    box.write(files)
    with isplay.record("runs/run.jsonl"):
        assert echo(1) == 1
    assert "nothing is recorded" in caplog.text
    assert says in caplog.text
    assert sorted(box.files()) == sorted(files)


def test_a_full_disk_leaves_whole_lines_and_breaks_nothing(box):
    pytest.importorskip("resource")
    code = """
import resource, pytest_isplay as isplay
with isplay.record("run.jsonl"):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    print(sum(isplay.tool(abs)(-1) for _ in range(50)))
"""
    done = subprocess.run([sys.executable, "-BWerror", "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout.strip(), done.stderr.count("run.jsonl: the recording ends early")) == ("50", 1)
    assert 5 < len(payloads(box.path / "run.jsonl")) < 20


@pytest.mark.parametrize("size", [10, 300_000])
def test_a_killed_recording_holds_all_that_completed(box, size):
    code = f"""
import itertools, pytest_isplay as isplay
with isplay.record("run.jsonl"):
    for number in itertools.count():
        isplay.tool(lambda number: "\\xe9" * {size}, name="text")(number)
        print(number, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        completed = [int(process.stdout.readline()) for _ in range(3)]
        process.kill()
        completed += map(int, process.stdout.read().split())
    results = [payload for payload in payloads(box.path / "run.jsonl") if "output" in payload]
    assert [result["args"]["number"] for result in results][: len(completed)] == completed
    assert {result["output"] for result in results} == {"\xe9" * size}


def test_a_long_line_cut_anywhere_is_a_comment(tape, monkeypatch):
    """A kill can end a write early, which no test can time. This looks at what is written first."""
    written, plain_open = [], type(tape.path).open

    def spying(path, *args, **kwargs):
        file = plain_open(path, *args, **kwargs)
        plain_write = file.write
        file.write = lambda data: written.append(data) or plain_write(data)
        return file

    with isplay.record(tape.path) as run, monkeypatch.context() as patch:
        patch.setattr(type(tape.path), "open", spying)
        run.emit("reply", "\xe9" * 20_000)
    assert (written[0][:1], written[0].isascii(), written[1:]) == (b"#", True, [b"{"])
    assert payloads(tape.path) == ["\xe9" * 20_000]


def test_concurrent_calls_keep_their_lines_whole(tape):
    with isplay.record(tape.path), ThreadPoolExecutor(8) as pool:
        list(pool.map(echo, [f"{number} " * 3000 for number in range(60)]))
    results = tape.payloads("tool.result")
    assert len({result["call_id"] for result in results}) == len(tape.payloads()) == 60
    assert all(result["output"] == result["args"]["value"] for result in results)


def test_requests_on_threads_dont_mix_even_through_a_shared_pool(box):
    together = threading.Barrier(3)

    def work(name):
        together.wait()
        echo(name)
        shared.submit(echo, name).result()
        (helper := threading.Thread(target=echo, args=[name])).start()
        helper.join()
        together.wait()

    def request(name):
        with isplay.record(f"{name}.jsonl"):
            work(name)

    with ThreadPoolExecutor(1) as shared, ThreadPoolExecutor(3) as server:
        for job in [server.submit(request, "a"), server.submit(request, "b"), server.submit(work, "unrecorded")]:
            job.result()
    for name in "ab":
        assert [payload["args"]["value"] for payload in payloads(box.path / f"{name}.jsonl")] == [name] * 6


def test_requests_as_tasks_dont_mix(box):
    async def request(name):
        with isplay.record(f"{name}.jsonl"):
            await asyncio.gather(slow(name), asyncio.get_running_loop().run_in_executor(None, echo, name))

    async def server():
        await asyncio.gather(request("a"), request("b"), slow("unrecorded"))

    asyncio.run(server())
    for name in "ab":
        assert [payload["args"]["value"] for payload in payloads(box.path / f"{name}.jsonl")] == [name] * 4
