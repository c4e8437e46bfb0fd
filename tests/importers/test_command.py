"""What `isplay import` reads, writes and refuses."""

import gzip
import io
import json
from pathlib import Path

import pytest

import pytest_isplay
from pytest_isplay.importers.logfile import records_in
from pytest_isplay.importers.registry import detect, installed_formats
from tests.support.fake_secrets import fake_token, noise

MESSAGES = [{"role": "user", "content": "Olá"}, {"role": "assistant", "content": "Hi"}]
RUN = [("user", "Olá"), ("assistant", "Hi")]
LINES = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in MESSAGES)


def save(name, value):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
    return name


def names(folder="out"):
    return sorted(path.name for path in Path(folder).glob("*"))


def exchange(args, output):
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": args}]}
    return [call, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": output}]}]


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r\n").encode("utf-16"),
        f"# exported\n\n{LINES}// end".encode(),
        json.dumps(MESSAGES, indent=2).encode(),
        "".join(json.dumps(message, indent=2) for message in MESSAGES).encode(),
        json.dumps([{"messages": MESSAGES}]).encode(),
    ],
    ids=range(7),
)
def test_one_run_however_it_is_saved(imported, content):
    log = imported(content)
    assert (log.runs, log.timelines) == ([RUN], ["out/log.jsonl"])


@pytest.mark.parametrize("run", [MESSAGES, {"id": "../../elsewhere", "messages": MESSAGES}])
@pytest.mark.parametrize("join", [json.dumps, lambda runs: "\n".join(map(json.dumps, runs))])
def test_many_runs_are_numbered(imported, run, join):
    log = imported(join([run, run]).encode())
    assert (log.runs, names()) == ([RUN, RUN], ["log-001.jsonl", "log-002.jsonl"])


def test_an_empty_run_keeps_its_number_and_names_sort_in_order(imported):
    log = imported([MESSAGES, *[[]] * 998, MESSAGES])
    assert (names(), log.left_out) == (["log-0001.jsonl", "log-1000.jsonl"], {"empty run": 998})


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "bad.json:1: the log is empty"),
        ("role,content\nuser,hi\n", [], "bad.json:1:1: isn't JSON or JSON Lines"),
        (f"```json\n{LINES}```", [], "bad.json:1:1: a Markdown code fence isn't JSON"),
        (LINES.replace("\n", ",\n"), [], "a comma between records isn't JSON"),
        ('{"input": "2 + 2", "output": "4"}', [], "bad.json:1: is in no known format"),
        (f'[\n{json.dumps(MESSAGES)},\n{{"a": 1}}]', [], "bad.json:3: is in no known format"),
        (LINES + json.dumps({"messages": MESSAGES}), [], "bad.json:1: this is a single message among whole runs"),
        (LINES[:-5], [], "bad.json:2: is cut off"),
        ('{"role": "user", "content": "cut\n' + LINES, [], "bad.json:1: is cut off"),
        ('{"role": "user", "content":\n' + LINES, [], "bad.json:1: is cut off"),
        ('[\n{"role": "user", "content": nu', [], "bad.json:2: is cut off"),
        ("[\n{'role': 'user'}]", [], "bad.json:2:2: isn't valid JSON: JSON needs straight double quotes"),
        ("[" * 100_000, [], "the limit `nesting`"),
        (json.dumps(exchange({}, "")).replace("{}", "[" * 300 + "]" * 300), [], "the limit `nesting`"),
        ('{"role": "user", "content": ""}', [], "bad.json:1: holds no message or tool call"),
        (json.dumps({"run": {"traj": MESSAGES}}), [], "pass `--messages run.traj`"),
        (json.dumps({"traj": MESSAGES}), ["--messages", "messages"], "bad.json:1: this run has no `messages`"),
        ('{"messages": 3}', ["--messages", "messages"], "`messages` isn't a list of messages"),
        (json.dumps(exchange({}, "")), ["--format", "openai-chat"], "this is anthropic, not openai-chat"),
        ('{"resourceSpans": []}\n' + LINES, [], "bad.json:2: the log is mixed: this record is chat messages"),
    ],
    ids=range(20),
)
def test_one_bad_log_and_nothing_is_written(isplay, content, options, message):
    good = save("good.json", {"messages": MESSAGES})
    result = isplay("import", good, save("bad.json", content), "-o", "out", *options)
    assert (result.exit_code, names(".")) == (1, ["bad.json", "good.json"])
    assert message in result.stderr


def test_a_cut_off_secret_is_not_quoted(isplay):
    result = isplay("import", save("log.json", '{"content": "' + fake_token()[:20]), "-o", "out", "--json")
    assert json.loads(result.stdout)["ok"] is False
    assert fake_token()[4:20] not in result.output


def test_nothing_is_overwritten_unasked(isplay):
    save("out/log-002.jsonl", "mine")
    words = ["import", save("log.json", [MESSAGES, MESSAGES]), "-o", "out"]
    result = isplay(*words)
    assert (result.exit_code, names(), Path("out/log-002.jsonl").read_bytes()) == (1, ["log-002.jsonl"], b"mine")
    assert "out/log-002.jsonl: exists already" in result.stderr
    assert isplay(*words, "--force").exit_code == 0
    assert Path("out/log-002.jsonl").read_bytes() == Path("out/log-001.jsonl").read_bytes()


def test_a_log_is_never_replaced_by_its_timeline(isplay):
    assert isplay("import", save("log.jsonl", LINES), "-o", ".", "--force").exit_code == 2
    assert Path("log.jsonl").read_text(encoding="utf-8") == LINES


@pytest.mark.parametrize("other", ["b/log-001.json", "b/LOG-001.jsonl"])
def test_two_logs_never_share_a_name(isplay, other):
    result = isplay("import", save("log.json", [MESSAGES] * 2), save(other, MESSAGES), "-o", "out", "--force")
    assert (result.exit_code, names()) == (2, [])
    assert "would both be written to" in result.stderr


def test_the_summary(isplay):
    run = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": fake_token()}]}]
    assert isplay("import", save("log.json", [run, run]), "-o", "out").stdout.splitlines() == [
        "log.json (openai-chat): 2 timelines, 2 observations",
        "  wrote out/log-001.jsonl to out/log-002.jsonl",
        "  masked 2 secrets",
        "  left out: image (2)",
    ]


def test_equal_secrets_get_equal_masks_even_before_they_are_recognisable(imported):
    password = noise(14)
    opening = {"role": "user", "content": f"[REDACTED:4] was {password}"}
    log = imported([opening, *exchange({"password": password}, fake_token())])
    assert log.run[0] == ("user", "[REDACTED:4] was [REDACTED:5]")
    assert (log.run[2], log.masked) == (("result", "f", {"password": "[REDACTED:5]"}, "a", "ok", "[REDACTED:6]"), 2)


def test_the_output_folders_project_decides_and_can_replay_the_result(isplay):
    save("app/isplay.toml", 'kind_field = "type"\n[redact]\nfields = ["payload.args.card"]\n')
    save("app/a.rules", "relation seen(args: json)\nrule seen(a) :- tool.result{args: a}.\n")
    log = save("log.json", exchange({"card": "1234 5678"}, "paid") + exchange("{oops", None))
    assert isplay("import", log, "-o", "app/fixtures/new").exit_code == 0
    world = pytest_isplay.load("app").world()
    for line in Path("app/fixtures/new/log.jsonl").read_bytes().splitlines():
        world.append(json.loads(line))
    assert world.facts("seen") == [{"args": "{oops"}, {"args": {"card": "[REDACTED:1]"}}]


def test_a_line_that_the_project_could_not_read_is_refused(isplay):
    save("app/isplay.toml", "[limits]\nline_bytes = 200\n")
    result = isplay("import", save("log.json", exchange({}, "x" * 200)), "-o", "app/fixtures")
    assert (result.exit_code, names("app")) == (1, ["isplay.toml"])
    assert result.stderr.startswith("log.json:1: an observation of run 1 exceeds the limit `line_bytes`")


QUESTION, ANSWER = {"messages": MESSAGES[:1]}, {"choices": [{"message": MESSAGES[1]}]}


def test_a_hint_leads_to_the_whole_conversation_or_is_not_given(isplay, imported):
    proxied = {"the body": QUESTION, "response": {"status": 200, "body": json.dumps(ANSWER)}}
    assert "pass `--messages 'the body.messages'`" in isplay("import", save("a.json", proxied), "-o", "out").stderr
    assert imported(proxied, "--messages", "the body.messages").run == RUN
    apart = {"sent": QUESTION, "received": ANSWER}
    refusal = isplay("import", save("a.json", apart), "-o", "out").stderr
    assert ("--messages" in refusal, "under `sent.messages`, `received`, but no one key" in refusal) == (False, True)
    assert imported(apart, "--messages", "sent.messages").left_out == {"messages under `received`": 1}


def test_a_response_that_cannot_be_read_is_counted(imported):
    assert imported({"request": QUESTION, "response": {"said": "Hi"}}).left_out == {
        "`response` that holds no messages": 1
    }


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (gzip.compress(LINES.encode())[:-9], [], "log: this gzip file is cut off"),
        (LINES.encode() * 500 + LINES.encode("latin-1"), [], "log:1001: isn't UTF-8 text"),
        (f"{LINES}<<<<<<< HEAD\n{LINES}".encode(), [], "log:3: merge conflict markers"),
        (b'[{"traceId": "a", "localEndpoint": {}}]', [], "log:1: this is Zipkin's JSON"),
        (b'{"resourceSpans": []}', [], "holds no message or tool call, read as otlp"),
        (LINES.encode(), ["--format", "codx"], "Did you mean `codex`?"),
    ],
    ids=range(6),
)
def test_a_refusal_names_what_it_saw(isplay, content, options, message):
    Path("log").write_bytes(content)
    assert message in isplay("import", "log", "-o", "out", *options).stderr
    assert names(".") == ["log"]


def test_a_run_of_json_lines_is_converted_before_the_next_is_read():
    log = io.StringIO(f"{json.dumps(QUESTION)}\n" * 100)
    found, records = detect(records_in(log, "log"), installed_formats())
    next(iter(found.runs(records)))
    assert len(log.readlines()) == 98


def test_a_full_temporary_folder_is_reported(isplay, monkeypatch):
    monkeypatch.setattr("pytest_isplay.importers.spool._IN_MEMORY", 1)
    monkeypatch.setattr("tempfile.tempdir", "missing")
    result = isplay("import", save("log.json", MESSAGES), "-o", "out")
    assert (result.exit_code, names(), "set TMPDIR" in result.stderr) == (1, [], True)
