"""`isplay redact`."""

import base64
import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_isplay.cli import redact as command
from pytest_isplay.cli.main import main
from pytest_isplay.model.canonical import digest
from tests.support.fake_secrets import fake_token, noise

TOKEN, OTHER = fake_token(1), fake_token(2)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def redact(*words):
    return CliRunner().invoke(main, ["redact", *words], catch_exceptions=False)


def line(**payload):
    return json.dumps({"kind": "note", "payload": payload})


def save(name, *lines):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes("\n".join(lines).encode())
    return path


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be"), ("", "utf-16-le")]
)
def test_only_the_secrets_change(mark, encoding, ending):
    def content(first, second):
        lines = [
            line(text=first),
            '{ "kind":"odd" , "n":1.0, "é":"\\u00e9 [REDACTED:7]" }  ',
            "",
            f"  # once {second}, then {first}",
            "\t" + json.dumps({"kind": "note", "payload": [second], "rejected_by": "guard"}),
        ]
        return (mark + ending.join(lines)).encode(encoding)

    path = Path("a.jsonl")
    path.write_bytes(content(TOKEN, OTHER))
    result = redact("a.jsonl")
    assert (result.exit_code, path.read_bytes()) == (0, content("[REDACTED:8]", "[REDACTED:9]"))
    assert result.stdout.splitlines() == [
        "a.jsonl: masked 2 secrets",
        "Rules now see the masks, so an expected file may need blessing again:",
        "    isplay test --bless a.jsonl",
    ]
    assert os.listdir() == ["a.jsonl"]  # noqa: PTH208


def test_a_clean_file_is_not_touched():
    path = save("a.jsonl", line(password="[REDACTED:1]"))
    os.utime(path, (0, 0))
    assert (redact("a.jsonl").stdout, path.stat().st_mtime) == ("a.jsonl: no secrets\n", 0)


def test_a_secret_is_masked_where_nothing_says_that_it_is_one():
    password = noise(14)
    path = save("a.jsonl", f"# try {password}", line(password=password))
    assert json.loads(redact("a.jsonl", "--json").stdout) == {"ok": True, "files": [{"file": "a.jsonl", "masked": 1}]}
    assert path.read_text().splitlines() == ["# try [REDACTED:1]", line(password="[REDACTED:1]")]


def test_a_repeated_key_hides_nothing():
    path = save("a.jsonl", line(a=TOKEN, b=1).replace('"b"', '"a"'))
    assert (redact("a.jsonl").exit_code, path.read_text()) == (0, line(a="[REDACTED:1]", b=1).replace('"b"', '"a"'))


def test_each_file_is_masked_by_its_own_projects_settings_and_allowed_fakes_too():
    save("app/isplay.toml", "[redact]", 'fields = ["payload.card"]', f'allow = ["{digest(TOKEN)}"]')
    inside, outside = save("app/a.jsonl", line(card=4242, text=TOKEN)), save("b.jsonl", line(card=4242, text=OTHER))
    result = redact("b.jsonl", "app/a.jsonl")
    assert inside.read_text() == line(card="[REDACTED:1]", text="[REDACTED:2]")
    assert outside.read_text() == line(card=4242, text="[REDACTED:1]")
    assert result.stdout.endswith("--bless b.jsonl app/a.jsonl\n")


def test_one_unreadable_file_and_none_changes():
    good, _ = save("a.jsonl", line(text=TOKEN)), save("b.jsonl", line(), line(text=OTHER)[:-1])
    result = redact("a.jsonl", "b.jsonl")
    assert (result.exit_code, good.read_text()) == (1, line(text=TOKEN))
    assert result.stderr.startswith("b.jsonl:2")
    assert OTHER not in result.output


@pytest.mark.skipif(os.name == "nt", reason="links and modes are POSIX's")
def test_a_link_stays_a_link_and_the_mode_is_kept():
    target = save("elsewhere/a.jsonl", line(text=TOKEN))
    target.chmod(0o600)
    Path("link.jsonl").symlink_to(target)
    assert redact("link.jsonl").exit_code == 0
    assert Path("link.jsonl").is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == (line(text="[REDACTED:1]"), 0o600)


@pytest.mark.parametrize(
    "template",
    [
        '{"kind":"a" ,  "password":"§", "price": 0.1234567890123456789012, "qty": 1.0, "big": 1E+3, "zero": -0}',
        r'{"kind": "a", "text": "caf\u00E9 é \/ \ud83d\ude00\t§ \u00e9 / \"§\" \\"}',
        r'{"kind": "a", "body": " {\"n\":1.10,\n  \"e\" : \"\\u00e9\", \"api_key\":\"§\"}\n"}',
        '{"kind": "a", "url": "/in?q=caf%c3%a9+%7e%2F*%20§%ff%e2%82!"}',
        '{"kind": "a", "keys": {"§": [1.50, {}]}, "text": "run grep -rn \'api_key=\' src/ to find them"}',
        '{"kind": "a", "a": {"n": 1.0, "b": "§", "b": 2.0}, "a": 3.0}',
    ],
    ids=["numbers", "escapes", "json-in-a-string", "percent", "key-and-quote", "repeated"],
)
def test_no_byte_changes_but_the_secrets(template):
    path = save("a.jsonl", template.replace("§", TOKEN))
    assert redact("a.jsonl").exit_code == 0
    assert path.read_bytes().decode() == template.replace("§", "[REDACTED:1]")


def test_a_secret_that_is_spelt_with_escapes_goes_whole_and_its_encoded_neighbours_stay():
    def content(first, second):
        inner = base64.b64encode(json.dumps({"user": "ada", "password": second}).encode()).decode()
        return rf'{{"kind": "a", "password": "{first}", "text": "\/ {inner} \u00e9\/ {inner} \/ é"}}'

    path = save("a.jsonl", content(r"\u00e9 a\/b 1", "hunter2"))
    assert redact("a.jsonl").exit_code == 0
    assert path.read_bytes().decode() == content("[REDACTED:1]", "[REDACTED:2]")


def test_timelines_that_share_an_include_share_its_masks_and_keep_their_other_secrets():
    password = noise(12)
    save("isplay.toml", "")
    shared = save("shared/ada.jsonl", line(password=password))
    first = save("fixtures/a.jsonl", "#@include ../shared/ada.jsonl", line(text=password))
    includes = "#@include ../shared/ada.jsonl", "#@include ../shared/more.jsonl"
    second = save("fixtures/b.jsonl", *includes, line(text=f"{password} {TOKEN} [REDACTED:4]"))
    save("shared/more.jsonl", line())
    third = save("fixtures/c.jsonl", "#@include ../shared/more.jsonl", line(text=password))
    apart = save("fixtures/d.jsonl", line(password=password))
    assert redact("fixtures/a.jsonl").stdout.endswith("--bless fixtures/a.jsonl fixtures/b.jsonl fixtures/c.jsonl\n")
    assert [path.read_text().splitlines()[-1] for path in (shared, first, second, third, apart)] == [
        line(password="[REDACTED:5]"),
        line(text="[REDACTED:5]"),
        line(text=f"[REDACTED:5] {TOKEN} [REDACTED:4]"),
        line(text="[REDACTED:5]"),
        line(password=password),
    ]


def test_a_file_that_changes_meanwhile_is_kept_and_none_is_written(monkeypatch):
    first, second = save("a.jsonl", line(text=TOKEN)), save("b.jsonl", line(text=OTHER))
    plain = command.mask_timelines

    def with_an_edit(texts, *rest):
        if OTHER in texts[0]:
            save("a.jsonl", line(text=TOKEN), line(text="added"))
        return plain(texts, *rest)

    monkeypatch.setattr(command, "mask_timelines", with_an_edit)
    result = redact("a.jsonl", "b.jsonl")
    assert result.exit_code == 1
    assert result.stderr.startswith("a.jsonl: has changed since this command began")
    assert ("added" in first.read_text(), second.read_text()) == (True, line(text=OTHER))


def test_a_recorded_stream_is_masked_across_its_pieces():
    def content(*pieces):
        run = {"data": {"n": 1.5, "delta": pieces[0]}, "times": 3, "varying": {"/data/delta": pieces}}
        return json.dumps({"kind": "tool.result", "payload": {"output": {"status_code": 200, "events": [run]}}})

    path = save("a.jsonl", content("Use " + TOKEN[:9], TOKEN[9:20], TOKEN[20:] + " now"))
    assert redact("a.jsonl").exit_code == 0
    assert path.read_text() == content("Use [REDACTED:1]", "", " now")
