"""Importing what real libraries write of the support agent, against what reached the scripted model and shop."""

import gzip
import json
import os
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.frameworks.support_agent import mock_server
from tests.frameworks.test_capture import Support, sdks  # noqa: F401
from tests.support.harness import REPOSITORY
from tests.support.live import Server

LIBRARIES = ("vcr", "openinference", "opentelemetry.instrumentation.openai", "agents", "langgraph", "anthropic")
TOOLS = {"/shop/lookup": "lookup_order", "/shop/refund": "refund", "/shop/email": "send_email"}
CLIENTS = ["openai_agent:answer", "openai_agent:answer_streaming", "agents_sdk_agent:answer"]
ANTHROPIC = ["anthropic_agent:answer", "anthropic_agent:answer_streaming"]
WRITTEN = {
    "vcr": [*CLIENTS, *ANTHROPIC, "agents_sdk_agent:answer_streaming"],
    "openinference": [*CLIENTS, *ANTHROPIC],
    "openllmetry": CLIENTS,
    "agents": ["agents_sdk_agent:answer", "log_writers:on_chat_completions"],
    "langsmith": ["other_agents:langgraph"],
}
LOGS = [f"{writer}-{entry_point}" for writer, entry_points in WRITTEN.items() for entry_point in entry_points]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """In one other process, since instrumentation patches the SDKs. Each log has the server's counts beside it."""
    if not all(find_spec(name.partition(".")[0]) and find_spec(name) for name in LIBRARIES):
        pytest.skip("run `tox -e slow`")
    folder, agents = tmp_path_factory.mktemp("logs"), REPOSITORY / "tests/frameworks/support_agent"
    own = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OTEL_", "LANG", "OPENAI_", "PYTHONDONTWRITE"))
    }
    done = subprocess.run(
        [sys.executable, agents / "log_writers.py", *LOGS],
        cwd=folder,
        env=own,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return folder


def stem(log):
    return log.replace(":", "-")


def imported(box, logs, log, *options):
    summary = box.isplay(
        "import",
        logs / f"{stem(log)}.log",
        "-o",
        "fixtures",
        "--json",
        *options,
        changes=[f"fixtures/{stem(log)}.jsonl"],
    )
    return summary.json["logs"][0], list(map(json.loads, box.read(f"fixtures/{stem(log)}.jsonl").splitlines()))


def payloads(observations, kind):
    return [observation["payload"] for observation in observations if observation["kind"] == kind]


@pytest.mark.parametrize("log", LOGS)
def test_calls_and_messages_are_those_that_the_server_counted(box, logs, log):
    served = json.loads((logs / f"{stem(log)}.served").read_text())
    summary, seen = imported(box, logs, log)
    ran = Counter({TOOLS[path]: count for path, count in served["hits"].items() if path in TOOLS})
    has_messages = log != "agents-agents_sdk_agent:answer"  # The SDK doesn't export those of the Responses API.
    ran["transfer_to_refunds"] = int("agents_sdk_agent" in log and has_messages)
    for kind in ("tool.call", "tool.result"):
        assert Counter(payload["tool"] for payload in payloads(seen, kind)) == ran
    assert {"order_id": "A-1", "cents": 4500} in [payload["args"] for payload in payloads(seen, "tool.call")]
    said = [payload["text"] for role in ("user", "assistant") for payload in payloads(seen, f"{role}.message")]
    assert said == ["Order A-1 arrived broken.", "Order A-1 is refunded."] * has_messages
    assert any("messages of a response span" in each["what"] for each in summary["left_out"]) != has_messages
    assert summary["model_calls"] == len(served["input_tokens"])


@pytest.mark.parametrize("log", LOGS)
def test_usage_is_what_the_server_charged(box, logs, log):
    served = json.loads((logs / f"{stem(log)}.served").read_text())
    _, seen = imported(box, logs, log, "--model-calls")
    usages = [payload["output"]["usage"] for payload in payloads(seen, "tool.result") if payload["tool"] == "model"]
    assert usages == [{"input_tokens": count, "output_tokens": 20} for count in served["input_tokens"]]


@pytest.mark.parametrize(
    "log", [log for log in LOGS if log.startswith("vcr") or (log.startswith("openinference") and "stream" not in log)]
)
def test_whole_requests_and_replies_drive_the_agent(sdks, box, logs, log, monkeypatch):  # noqa: F811
    server = Server(mock_server.Handler)
    server.stop()
    monkeypatch.setenv("MOCK_URL", server.url)
    support = Support(box, server).written(log.partition("-")[2])
    imported(box, logs, log, "--model-calls")
    box.pytest("fixtures", passed=1)
    support.edit_prompt()
    box.pytest("fixtures", exits=1, failed=1, says="this call of `model` diverges")


def test_a_cassette_with_compressed_bodies_or_cut_off_anywhere(box, logs):
    yaml = pytest.importorskip("yaml")
    text = (logs / "vcr-openai_agent-answer.log").read_text()
    cassette = yaml.safe_load(text)
    bodies = [interaction["response"]["body"] for interaction in cassette["interactions"]]
    for body in bodies:
        body["string"] = gzip.compress(body["string"].encode())
    box.write({"plain.yaml": text.encode(), "packed.yaml": yaml.dump(cassette | {"version": (1,)}).encode("utf-16")})
    box.isplay("import", "plain.yaml", "packed.yaml", "-o", ".", changes=["plain.jsonl", "packed.jsonl"])
    assert box.read("packed.jsonl") == box.read("plain.jsonl")
    bodies[0]["string"] = bodies[0]["string"][:-9]
    Path("packed.yaml").write_text(yaml.dump(cassette))
    box.isplay("import", "packed.yaml", "-o", "new", exits=1, says=["interaction 1", "decode_compressed_response"])
    for end in range(50, len(text) - 12, 701):
        box.write({"cut.yaml": text[:end].encode()}).isplay("import", "cut.yaml", "-o", "new", exits=1, says="cut off")
    box.write({"bad.yaml": text.replace("  response:", "   response:").encode()})
    box.isplay("import", "bad.yaml", "-o", "new", exits=1, says="this cassette isn't valid YAML")
