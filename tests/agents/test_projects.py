"""`agent =`: the `::agent` item, recomputed branches, and the way from a pause to a tool fixture."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.support.fake_secrets import noise
from tests.support.harness import line

RUN = "fixtures/lost_parcel.jsonl"
BRANCHES = "fixtures/lost_parcel.branches.json"
EXPECTED = "fixtures/lost_parcel@delivered.expected.json"
CHEAPER = {"head": 5, "patch": [{"op": "replace", "path": "/output/cents", "value": 100}]}


@pytest.fixture
def support(box):
    yield box.copy("example_project/agent").write({"output.json": {"receipt": "r-new"}})
    sys.modules.pop("support", None)


@pytest.fixture
def base(support):
    return support.write({BRANCHES: None, EXPECTED: None})


def branch(*interventions, **settings):
    return {"branches": [{"name": "b", "interventions": interventions, **settings}]}


def record(box, name, text):
    done = subprocess.run([sys.executable, "-B", "support.py", name, text], capture_output=True, check=False)
    assert (box.path / f"fixtures/{name}.jsonl").is_file(), done.stderr


def run_printed_command(box, run):
    words = shlex.split(re.search(r"isplay (fixtures add .*)", run.out)[1])
    box.isplay(*words, changes=..., says="wrote tool-fixtures/")


def test_the_example_verifies_and_pays_nothing(support):
    support.pytest("-s", "--isplay-verify", never_says=["paying", "failed"])
    assert support.json(EXPECTED)["agent"][-1]["payload"] == {"text": "A colleague will look into this."}
    support.isplay("analyze", f"{RUN}::delivered", changes=..., says="Supported", never_says="not recomputed")


def test_a_recorded_exception_takes_the_same_path(base):
    record(base, "unknown", "Where is o-9?")
    assert '"type": "KeyError"' in base.read("fixtures/unknown.jsonl")
    base.pytest(passed=2)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (
            "order.cents)[",
            "order.cents + 1)[",
            [f"{RUN}:6: ", 'it has {"cents": 4500}, and the call has {"cents": 4501}'],
        ),
        ("LIMIT_CENTS = 10_000", "LIMIT_CENTS = 10", [f"{RUN}:6: this call of `refund` was recorded, but never made"]),
        ("Refunded.", "Done.", [f"{RUN}:8: this `assistant.message` differs", "Done. Your receipt"]),
        ("['receipt']", "['number']", ["`support:handle` raised KeyError", "support.py"]),
        ("def handle(run)", "def handle()", ["raised TypeError", "Mend the agent"]),
    ],
)
def test_changed_code_fails_and_bless_doesnt_help(base, old, new, says):
    base.edit("support.py", old, new).pytest("--bless", "--all", exits=1, failed=1, says=says, never_says="paying")


def test_the_failure_has_its_code(base):
    base.write({"conftest.py": "def pytest_isplay_result(result):\n    print('code', result.code)"})
    base.edit("support.py", "Refunded.", "Done.").pytest("-s", exits=1, says="code agent_diverged")


def test_an_agent_that_doesnt_load(base):
    base.edit("isplay.toml", "handle", "handel").pytest(exits=1, failed=1, says=["isplay.toml:2", "`handle`?"])


@pytest.mark.slow
def test_a_run_that_crashed_is_exact_only_while_it_crashes_alike(base):
    base.write({RUN: None}).edit("support.py", "except KeyError", "except OSError")
    record(base, "crash", "Where is o-9?")
    assert "agent.error" in base.read("fixtures/crash.jsonl")
    base.pytest(passed=1)
    base.edit("support.py", "except OSError", "except LookupError").pytest(process=True, exits=1, says="agent.error")


def test_a_recording_that_was_cut_short_fails(base):
    base.write({RUN: "".join(base.read(RUN).splitlines(keepends=True)[:4])})
    base.pytest("--isplay-verify", "-k", "agent", exits=1, failed=1, says="`lookup_order` stays open")


def test_an_imported_log_drives_an_async_agent(box):
    call = {"tool": "double", "args": {"n": 2}, "call_id": "x"}
    timeline = [line("user.message", text="2"), line("tool.call", **call), line("tool.result", **call, output=4)]
    agent = """
        import pytest_isplay as isplay

        @isplay.tool
        async def double(n): ...

        async def handle(run):
            run.emit("assistant.message", {"text": str(await double(int(run.inputs[-1]["payload"]["text"])))})
    """
    files = {"isplay.toml": 'agent = "app:handle"', "app.py": agent}
    box.write({**files, "fixtures/a.jsonl": [*timeline, line("assistant.message", text="4")]}).pytest(passed=1)


def test_the_base_replays_requirement_reaches_fixtures_add(base):
    base.edit("support.py", "order.cents)[", "order.cents + 1)[")
    assert base.isplay("fixtures", "required", RUN, "--json", exits=1).json["requirements"][0]["args"]["cents"] == 4501
    run_printed_command(base, base.pytest(exits=1))
    base.isplay("replay", "diff", RUN, says="Your receipt is r-new")
    base.pytest(exits=1, says="this call of `refund` differs from the recorded one", never_says="paused")
    add = ("fixtures", "add", RUN, "--tool", "refund", "--file", "output.json")
    base.isplay(*add, "--variant", "v", exits=2, says="need a branch")


def test_a_branch_pauses_resumes_and_is_frozen(base):
    base.write({BRANCHES: branch(CHEAPER)}).edit("support.py", "def answer(text: str) -> str:", NOISY)
    run_printed_command(base, base.pytest(exits=1, passed=1, failed=1, says="refund (external_mutation)"))
    found = base.isplay("replay", "metrics", f"{RUN}::b", "--json").json
    assert (found["comparability"], list(found["metrics"].values())) == ("aligned", [4, 0, 1, 1])
    base.pytest("--bless", changes=[frozen := "fixtures/lost_parcel@b.expected.json"])
    assert base.json(frozen)["agent"][2] == {"call": "refund", "args": {"cents": 100, "order_id": "o-1"}}
    base.pytest(passed=2)


NOISY = 'def answer(text: str) -> str:\n    print("thinking")'


def test_a_change_that_only_a_branch_reaches_fails_that_branch(support):
    support.edit("support.py", "A colleague", "Somebody").pytest(exits=1, passed=1, failed=1, says="Somebody will")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "says"),
    [
        ("__import__('uuid').uuid4()", ["/agent/2/payload/text", "in the same process"]),
        ("str(__import__('datetime').date.today())", ["/agent/2/payload/text", "days ahead"]),
        ("''.join(set('abcdefgh'))", ["/agent/2/payload/text", "hash seed"]),
    ],
)
@pytest.mark.fresh_processes
def test_bless_refuses_a_flaky_agent(support, reply, says):
    support.write({EXPECTED: None}).edit("support.py", '"A colleague will look into this."', reply)
    support.pytest("--bless", exits=1, says=["refused: nondeterministic", *says])


def test_a_new_calls_secret_is_masked_in_the_expected_file(base):
    secret = noise(20)
    base.edit("support.py", "refund(order_id: str, cents: int)", "refund(order_id: str, cents: int, password=None)")
    base.edit("support.py", "order.cents)[", f"order.cents, '{secret}')[").write({BRANCHES: branch(CHEAPER)})
    run_printed_command(base, base.pytest("-k", "branch", exits=1, never_says=secret))
    base.pytest("-k", "branch", "--bless", changes=[frozen := "fixtures/lost_parcel@b.expected.json"])
    assert base.json(frozen)["agent"][2]["args"]["password"] == "[REDACTED:1]"


def test_variants_each_drive_the_agent(base):
    base.write({BRANCHES: branch({"head": 7, "substitute": True}), "other.json": {"receipt": "r-other"}})
    for name in ("output", "other"):
        base.isplay(
            "fixtures", "add", f"{RUN}::b", "--tool=refund", f"--file={name}.json", "--variant", name, changes=...
        )
    base.isplay("replay", "diff", f"{RUN}::b", says=["Your receipt is r-new", "Your receipt is r-other"])
    base.write({"test_it.py": OWN_TEST.format(path=RUN, branch="b")})
    base.pytest("test_it.py", exits=1, says='branch="NAME#other"')
    base.write({"test_it.py": OWN_TEST.format(path=RUN, branch="b#output")}).pytest("test_it.py", passed=1)


OWN_TEST = """
    import pytest_isplay as isplay
    import support

    def test_it():
        with isplay.replay({path!r}, {branch!r}) as run:
            support.handle(run)
        assert run.outputs[-1]["payload"]["text"].endswith("r-new.")
"""


@pytest.mark.parametrize("name", [None, "b"])
def test_an_ordinary_tests_requirement_reaches_fixtures_add(base, name):
    files = {"runs/a.jsonl": base.read(RUN), "runs/a.branches.json": branch(CHEAPER), "isplay.toml": ""}
    base.write({**files, "test_it.py": OWN_TEST.format(path="runs/a.jsonl", branch=name), "a.rules": ""})
    base.edit("support.py", "order.cents)[", "order.cents + 1)[")
    run_printed_command(
        base, base.pytest("test_it.py", exits=1, failed=1, says=["Paused", "support.py:"], never_says="contextlib")
    )
    base.pytest("test_it.py", exits=0 if name else 1, never_says="is paused")  # Only a branch may differ.


def test_a_pause_on_a_worker_thread_names_its_call_in_the_command(base):
    threaded = "ThreadPoolExecutor().submit(refund, order.id, 1).result()["
    base.edit("support.py", "import sys", "import sys\nfrom concurrent.futures import ThreadPoolExecutor")
    base.edit("support.py", "refund(order.id, order.cents)[", threaded)
    run_printed_command(base, base.pytest(exits=1, says="--args-hash"))
    base.pytest(exits=1, never_says="paused")


@pytest.fixture
def live(base, monkeypatch):
    """Resumes a branch that looks up another order, with `lookup_order` run live as `call` says."""

    def resume(call, **expected):
        other = {"head": 3, "patch": [{"op": "replace", "path": "/output", "value": "o-2"}]}
        settings = f'{base.read("isplay.toml")}[tools.lookup_order]\neffect = "read"\ncall = "support:{call}"'
        base.write({BRANCHES: branch(other, policy="live-readonly"), "isplay.toml": settings})
        with monkeypatch.context() as outside:
            outside.delenv("PYTEST_CURRENT_TEST")
            outside.delenv("PYTEST_VERSION", raising=False)
            base.isplay("replay", "resume", f"{RUN}::b", "--live", never_says="paying", **expected)

    return resume


def test_a_wrapped_harmless_tool_runs_live(live):
    live("lookup_order", changes=..., says=["ran lookup_order", "::b: ok"])


@pytest.mark.parametrize(
    "code",
    [
        "@isplay.tool(effect='write')\ndef sly(order_id):\n    print('paying')",
        "@isplay.tool(effect='write')\nasync def sly(order_id):\n    print('paying')",
        "def sly(order_id):\n    try:\n        refund(order_id, 1)\n    except BaseException:\n        return {}",
        "@isplay.tool\ndef bare():\n    print('paying')\n@isplay.tool\ndef sly(order_id):\n    bare()",
        "def sly(order_id):\n    with isplay.record('inner.jsonl'):\n        refund(order_id, 1)",
    ],
)
def test_a_tool_that_says_it_mutates_never_runs_live(base, live, code):
    base.edit("support.py", "def handle(", f"{code}\n\ndef handle(")
    live("sly", exits=1, says="a mutating tool is never run")


def test_a_live_result_is_saved_as_a_recording_would_have_it(base, live):
    code = "@isplay.tool(encode=lambda cents: {'id': 'o-2', 'cents': cents, 'delivered': True})\ndef coded(order_id):"
    base.edit("support.py", "def handle(", f"{code}\n    return 20.0\n\ndef handle(")
    live("coded", changes=..., says="::b: ok")
    events = base.isplay("replay", "events", f"{RUN}::b", "--json").json["events"]
    [result] = (event["observation"]["payload"] for event in events if event["tool_fixture"])
    assert (result["output"]["cents"], result["floats"]) == (20, [["cents"]])


def test_a_live_tool_that_takes_other_arguments_says_what_it_got(live):
    live("answer", exits=1, says=["raised TypeError", 'called with {"order_id": "o-2"}', "--status error"])


def test_a_change_of_code_isnt_put_down_to_the_intervention(support):
    support.edit("support.py", "LIMIT_CENTS = 10_000", "LIMIT_CENTS = 10")
    analysis = support.isplay("analyze", f"{RUN}::delivered", "--json", changes=...).json["analysis"]
    assert {effect["status"] for effect in analysis["effects"]} == {"inconclusive"}
    assert "even with no intervention" in analysis["conclusion"]
    assert "confirmed_by_replay" not in analysis["labels"]
