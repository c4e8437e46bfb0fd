"""`isplay.replay`: no body runs, chance doesn't count as a change, and a change is never missed."""

import asyncio
import contextvars
import random
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

import pytest

import pytest_isplay as isplay
from tests.support.fake_secrets import fake_token, noise
from tests.support.harness import line

BODIES = []


@isplay.tool(effect="read")
def look(name, **options):
    BODIES.append(name)
    time.sleep(options.get("seconds", 0))
    return f"saw {name}"


@isplay.tool(effect="read")
async def wait(name, seconds=0):
    BODIES.append(name)
    await asyncio.sleep(seconds)
    return name


def doing(*names):
    return lambda run: [run.emit("reply", name) if name.startswith("say") else look(name) for name in names]


def test_no_body_runs_on_a_thread_that_inherited_nothing(tape):
    def agent(_):
        return pool.submit(contextvars.Context().run, look, "a").result()

    with ThreadPoolExecutor(1) as pool:
        tape.record(doing("a"))
        BODIES.clear()
        assert (tape.replay(agent), tape.run.comparability, BODIES) == ("saw a", "exact", [])
    assert (look("a"), BODIES) == ("saw a", ["a"])


def test_no_body_runs_on_a_thread_that_outlives_the_replay(tape):
    tape.record(doing("say"))
    BODIES.clear()
    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        late = tape.replay(lambda run: run.emit("reply", "say") or pool.submit(lambda: go.wait() and look("a")))
        go.set()
    assert (type(late.exception()), BODIES) == (isplay.Paused, [])


def test_no_body_runs_in_a_process_that_the_replay_starts(box, tape):
    def agent(_):
        code = "import pytest_isplay as isplay; isplay.tool(print)('paying')"
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)

    (tape.path.parent / "isplay.toml").write_text("programs = ['python']")
    box.write({"isplay.toml": 'programs = ["python"]'})
    tape.record(lambda run: run.observe("start", {}))
    child = tape.replay(agent)
    assert (child.stdout, "a replay started this process" in child.stderr) == ("", True)
    assert agent(None).stdout == "paying\n"


def test_an_input_that_cant_be_recorded_still_reaches_the_agent(tape):
    given = {"item": "kettle", "connection": object()}
    assert tape.record(lambda run: (run.observe("order", given), run.inputs[0]["payload"])) == (given, given)
    assert tape.payloads("order") == [{"item": "kettle", "connection": "[UNRECORDED:object]"}]
    assert tape.replay(lambda run: run.observe("order", given | {"item": "other"})) == given


def test_a_group_of_exceptions_is_raised_again_with_its_members(tape):
    @isplay.tool
    def gather():
        raise ExceptionGroup("both", [KeyError("a"), ExceptionGroup("inner", [ValueError("b")])])

    def agent(_):
        with pytest.raises(ExceptionGroup) as caught:
            gather()
        return repr(caught.value)

    assert tape.both(agent) == agent(None)


def test_a_secret_that_is_a_key_matches_its_mask(tape):
    secret = fake_token()
    assert tape.both(lambda _: look("a", quotas={secret: 1})) == "saw a"
    with pytest.raises(isplay.Paused):
        tape.replay(lambda _: look("a", quotas={secret: 2}))


def test_a_stray_call_between_two_replays_is_refused(tape):
    tape.record(lambda run: run.observe("start", {}))
    with isplay.replay(tape.path), isplay.replay(tape.path), pytest.raises(isplay.Paused, match="several replays"):
        contextvars.Context().run(look, "a")


def test_code_that_records_itself_is_replayed(box, tape):
    def production(_, text="hello"):
        with isplay.record(tape.path) as run:
            return look(run.observe("user.message", text))

    production(None)
    before = box.files()
    assert tape.replay(lambda run: production(run, "ignored")) == "saw hello"
    assert (tape.run.comparability, box.files()) == ("exact", before)


def test_equal_calls_get_their_results_in_order_and_once(tape):
    counter = isplay.tool(iter(range(9)).__next__, name="count")
    assert tape.both(lambda _: [counter(), counter()]) == [0, 1]
    with pytest.raises(isplay.Paused, match="used up"):
        tape.replay(lambda _: [counter(), counter(), counter()])


@pytest.mark.parametrize("seed", range(6))
def test_parallel_calls_replay_exactly_in_whatever_order_they_start(tape, seed):
    chance = random.Random(seed)
    seconds = {name: chance.choice([0, 0.004, 0.01]) for name in "abcde"}

    def agent(run):
        look("first")
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(lambda name: look(name, seconds=seconds[name]), chance.sample("abcde", 5)))
        asyncio.run(gathered())
        run.emit("reply", look("last"))

    async def gathered():
        await asyncio.gather(*(wait(name, seconds[name]) for name in chance.sample("abcde", 5)))

    tape.both(agent)
    assert len(tape.payloads()) == 12


def test_parallel_calls_finish_in_the_recorded_order(tape):
    async def tasks():
        calls = [wait("slow", 0.05), wait("quick", 0.01)]
        return [await call for call in asyncio.as_completed(calls)]

    def agent(_):
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(look, "slow", seconds=0.2), pool.submit(look, "quick", seconds=0.01)]
            return [job.result() for job in as_completed(jobs)], asyncio.run(tasks())

    recorded = tape.record(agent)
    assert tape.replay(agent) == recorded


def test_a_call_that_timed_out_times_out_again(tape):
    async def impatient():
        with suppress(TimeoutError):
            return await asyncio.wait_for(wait("never", 60), 0.05)
        return await wait("instead")

    assert tape.both(lambda _: asyncio.run(impatient())) == "instead"


@pytest.mark.parametrize(
    ("now", "step", "says"),
    [
        (["a", "say"], 2, "run.jsonl:3: this call of `look` was recorded, but never made"),
        (["a", "b"], 4, "this `reply` was recorded, but never made"),
        ([], 0, "never made"),
        (["b", "a", "say"], 0, "now comes before"),
        (["a", "say", "b"], 2, "this `reply` now comes before this call of `look`"),
        (["a", "b", "say more"], 4, 'now:      reply "say more"'),
        (["a", "say first", "b", "say"], 2, "this `reply` isn't in the recording"),
        (["a", "b", "say", "say"], 5, "this `reply` isn't in the recording"),
    ],
)
def test_a_change_that_needs_no_result_is_a_divergence(tape, now, step, says):
    tape.record(doing("a", "b", "say"))
    with pytest.raises(isplay.Paused, match=re.escape(says)):
        tape.replay(doing(*now))
    assert (tape.run.comparability != "exact", tape.run.metrics.first_divergence_step) == (True, step)
    assert says in tape.run.difference


def test_order_counts_within_a_task(tape):
    async def in_order(*names):
        return [await wait(name) for name in names]

    tape.record(lambda _: asyncio.run(in_order("a", "b")))
    with pytest.raises(isplay.Paused, match="now comes before"):
        tape.replay(lambda _: asyncio.run(in_order("b", "a")))
    assert (tape.run.comparability, tape.run.metrics.tool_argument_changed) == ("aligned", 1)


@pytest.mark.parametrize("swallowed", [Exception, BaseException])
def test_a_pause_survives_being_caught(tape, swallowed):
    def agent(run):
        with suppress(swallowed):
            look("z")
        with suppress(swallowed):
            look("b")
        raise ValueError("a consequence")

    tape.record(doing("a", "b"))
    with pytest.raises(isplay.Paused, match=r'it has \{"name": "\w"\}, and the call has \{"name": "z"\}') as pause:
        tape.replay(agent)
    assert "fixtures add" not in str(pause.value)  # There is no project to hold one.
    assert [(need["args"], need["metadata"]) for need in tape.run.requirements] == [
        ({"name": "z"}, {"sideEffectClass": "read"})
    ]
    assert tape.run.comparability is None


def test_a_pause_in_a_task_group_comes_out_as_itself(tape):
    async def group():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(wait("z"))

    tape.record(doing("a"))
    with pytest.raises(isplay.Paused):
        tape.replay(lambda _: asyncio.run(group()))


def test_a_pause_shows_the_real_difference_and_no_secret(tape):
    password = noise(14)
    tape.record(lambda _: look(fake_token(), password=password, page=1))
    with pytest.raises(isplay.Paused, match=r'it has \{"page": 1\}, and the call has \{"page": 2\}') as pause:
        tape.replay(lambda _: look(fake_token(), password=password, page=2))
    assert password not in str(pause.value)
    assert fake_token() not in str(pause.value)


def test_a_call_that_the_recording_left_open_stops_the_agent(box, tape):
    box.write({"run.jsonl": [line("tool.call", tool="look", args={"name": "a"})]})
    with pytest.raises(isplay.Paused, match=r"run\.jsonl:1: this call of `look` stays open"):
        tape.replay(doing("a"))


def chat(run):
    for message in run.inputs:
        run.emit("reply", [look(message["payload"]["topic"]), message["payload"]["tone"]])


def record_chat(tape):
    with isplay.record(tape.path) as run:
        for topic in "ab":
            run.emit("reply", [look(run.observe("user", {"topic": topic, "tone": "calm"})["topic"]), "calm"])


@pytest.mark.parametrize("checkpoint", [0, 4])
def test_a_branch_changes_the_inputs(tape, checkpoint):
    record_chat(tape)
    louder = {"head": 5, "patch": [{"op": "replace", "path": "/tone", "value": "loud"}]}
    tape.replay(chat, tape.branch(louder, **{"from": checkpoint}))
    assert [output["payload"] for output in tape.run.outputs] == [["saw a", "calm"], ["saw b", "loud"]]
    assert (tape.run.comparability, tape.run.metrics.first_divergence_step) == ("aligned", 4)


def test_nothing_is_compared_up_to_the_checkpoint(tape):
    tape.record(doing("a", "say one", "b", "say two"))
    tape.replay(doing("say 1", "b", "say two"), tape.branch(**{"from": 3}))
    assert tape.run.comparability == "exact", tape.run.difference


def test_a_dropped_input_takes_its_calls_with_it(tape):
    record_chat(tape)
    tape.replay(chat, tape.branch({"head": 1, "drop": True}))
    assert (len(tape.run.inputs), tape.run.metrics.tool_sequence_distance) == (1, 0.5)


def test_what_the_agent_makes_takes_no_intervention(tape):
    record_chat(tape)
    with pytest.raises(isplay.IsplayError, match=r"run\.jsonl:2: .* which the agent makes afresh"):
        tape.replay(chat, tape.branch({"head": 2, "drop": True}))


def test_an_endless_agent_runs_out_of_steps(tape):
    tape.record(doing("say"))
    with pytest.raises(isplay.Paused, match="`max_steps` ran out"):
        tape.replay(doing(*["say"] * 1000))
    assert tape.run.comparability == "non_comparable"


def test_misuse_is_explained(tape):
    tape.record(doing("a"))
    with pytest.raises(isplay.IsplayError, match="has no branches"):
        isplay.replay(tape.path, "b")
    with pytest.raises(isplay.IsplayError, match="can't be read"):
        isplay.replay("absent.jsonl")
    with pytest.raises(isplay.IsplayError, match="after the `with` block"):
        tape.replay(lambda run: run.metrics)
