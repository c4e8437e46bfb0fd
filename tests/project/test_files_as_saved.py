"""Every file that users write gives the clean result however it was saved, or a message with the cause."""

import os

import pytest

from tests.support.harness import line

TIMELINE, EXPECTED, QUERIES = (f"fixtures/review.{suffix}" for suffix in ("jsonl", "expected.json", "queries.json"))
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines and no final newline": lambda text: text.replace("\n", "\n  \n").rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_all_files_saved_another_way_give_the_same_result(refunds, save):
    refunds.write({"isplay.toml": 'name = "café"\n[limits]\nnesting = 200\n'})
    refunds.write({name: save(content.decode()) for name, content in refunds.files().items()})
    refunds.pytest(passed=5)


def test_comments_and_odd_names(refunds):
    files = {name: refunds.read(name) for name in (TIMELINE, EXPECTED, QUERIES)}
    files[TIMELINE] = "# one\n  // two\n" + files[TIMELINE].replace('"p-77"', '"a\u2028b\x85"')
    refunds.write(dict.fromkeys(files))
    renamed = {
        name.replace("review", "é à/my review.v2").replace("jsonl", "NDJSON"): text for name, text in files.items()
    }
    refunds.write({name: text.encode() for name, text in renamed.items()})
    refunds.pytest(passed=5)


GOOD = '{"kind": "x", "payload": {}}\n'


@pytest.mark.parametrize(
    ("content", "number", "cause"),
    [
        ("", 1, "the timeline is empty"),
        ("# only a comment\n", 1, "the timeline is empty"),
        (f"[{GOOD.strip()}]", 1, "a JSON array"),
        (f"[\n{GOOD}]", 1, "a JSON array"),
        (GOOD + '{\n  "kind": "x"\n}\n', 2, "pretty-printed"),
        (GOOD + '{"kind": "x", "payl', 2, "cut off"),
        (GOOD + '{"kind": "x", "payload": {\n' + GOOD, 2, "cut off"),
        (GOOD + "{'kind': 'x'}", 2, "double quotes"),
        (GOOD + '{"kind": "x",}', 2, "trailing comma"),
        (f"{GOOD}<<<<<<< HEAD\n{GOOD}=======\n>>>>>>> main\n", 2, "merge conflict"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", 1, "Git LFS pointer"),
        (GOOD + '{"kind": "x", "n": NaN}', 2, "NaN isn't a JSON value"),
        (GOOD + '{"kind": "x", "n": 18446744073709551616}', 2, "signed 64 bits"),
        (GOOD + '{"kind": "x", "t": "\\ud800"}', 2, "surrogate"),
        (GOOD + '{"type": "x"}', 2, 'kind_field = "type"'),
        (GOOD + '{"kind": "x", "rejected_by": true}', 2, "`rejected_by` takes a name"),
        (GOOD + '{"kind": "x", "a": ' + "[" * 200 + "]" * 200 + "}", 2, "`nesting`"),
        (GOOD + '{"kind": "x", "a": ' + "[" * 100_000, 2, "`nesting`"),
        (GOOD.encode() + '{"kind": "é"}'.encode("cp1252"), 2, "isn't UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_timeline_gives_file_line_and_cause(refunds, content, number, cause):
    refunds.write({"fixtures/bad.jsonl": content})
    refunds.pytest("fixtures/bad.jsonl", exits=1, says=[f"fixtures/bad.jsonl:{number}:", cause], failed=1)


@pytest.mark.slow
def test_limits_are_refused_by_name_and_can_be_raised(refunds):
    deep = '{"kind": "deep", "payload": {"a": ' + "[" * 600 + "]" * 600 + "}}"
    refunds.write({"fixtures/x.jsonl": deep, "x.rules": "relation deep(a: json) rule deep(a) :- deep{a: a}."})
    refunds.write({"isplay.toml": "[limits]\nline_bytes = 1000"})
    refunds.pytest(
        "fixtures/x.jsonl", exits=1, says="x.jsonl:1: the length of this line exceeds the limit `line_bytes`"
    )
    refunds.write({"isplay.toml": "[limits]\nnesting = 700"})
    refunds.pytest("--bless", "fixtures/x.jsonl", process=True, changes=["fixtures/x.expected.json"])
    refunds.pytest("fixtures/x.jsonl", process=True, passed=1)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('\n\nfixture = ["a"]', ["isplay.toml:2: unknown key `fixture`", "Did you mean `fixtures`?"]),
        ("[tools.pay]\nefect = 'read'", ["isplay.toml:2: unknown key `efect`", "Did you mean `effect`?"]),
        (
            "[tools.pay]\neffect = 'reads'",
            ["isplay.toml:2: invalid value 'reads'", "Choose from: ", "external_mutation"],
        ),
        ("[tool.isplay]\nname = 'a'", ["only pyproject.toml takes the header"]),
        ("[limits]\nnestin = 3", ["isplay.toml:2:", "Did you mean `nesting`?"]),
        ("name = 'a'\nmappers = 'm.py'", ["isplay.toml:2: expected a list, got text in `mappers`"]),
        ("name = a", ["isplay.toml:1:8: isn't valid TOML"]),
        ("[redact]\npatterns = { a = '(' }", ["isplay.toml:1:", "`a`"]),
        ("rules = ['refund.rules']", ["`refund.rules` matches no file"]),
        ("shadow = 'a:B'", ["is for your own evaluator"]),
        ("evaluator = 'a:B'\nrules = ['*.rules']", ["isplay.toml:2:", "has no effect"]),
        ("evaluator = 'a:B'\nvolatile = ['updated_at']", ["Start it with /state"]),
        ("fixtures = ['../elsewhere']", ["isn't inside the project"]),
    ],
)
def test_a_bad_project_file_fails_once(refunds, content, says):
    refunds.write({"isplay.toml": content})
    refunds.pytest(exits=1, says=says, failed=1, skipped=4)


def test_pyproject_holds_the_settings_too(refunds):
    events = refunds.read(TIMELINE).replace('"kind"', '"type"')
    settings = '[project]\nname = "kind_fild"\n[tool.isplay]\nkind_field = "type"\n'
    refunds.write({"isplay.toml": None, "pyproject.toml": settings, TIMELINE: events})
    refunds.pytest(passed=5)
    refunds.write({"isplay.toml": ""}).pytest(exits=1, says="[tool.isplay] table too")
    refunds.write({"isplay.toml": None}).edit("pyproject.toml", "kind_field", "kind_fild")
    refunds.pytest(exits=1, says="pyproject.toml:4: unknown key `kind_fild`")


@pytest.mark.parametrize(
    ("name", "old", "new", "says"),
    [
        (EXPECTED, '"format": 1', '"format": 2', "upgrade"),
        (EXPECTED, '"format": 1,', "", "no `format` number"),
        (EXPECTED, '"atoms": [],', '"atoms": []', "review.expected.json:5:3: isn't valid JSON"),
        (EXPECTED, '"atoms": [],', '"atoms": 3,', "/atoms: expected 3, got []"),
        (QUERIES, '"caller": "llm"', '"calller": "llm"', "review.queries.json:10: unknown key `calller`"),
        (QUERIES, '"head": 5', '"head": "5"', "review.queries.json:3: expected an integer or null, got text"),
        (QUERIES, '"head": 5', '"head": 5, "head": 6', "appears twice"),
        (QUERIES, "the rest afterwards", "the model may not look", "shares its name"),
        (QUERIES, '"denied"', '"rows": [], "denied"', "can't have `rows`"),
        (QUERIES, '"never"', '"head": 1, "never"', "takes no `head`"),
        (QUERIES, '{"checks"', '// mine\n{"checks"', "JSON has no comments"),
    ],
)
def test_a_bad_sidecar_gives_its_cause(refunds, name, old, new, says):
    refunds.edit(name, old, new).pytest(exits=1, says=says)


def test_two_timelines_cannot_share_an_expected_file(refunds):
    refunds.write({"fixtures/review.ndjson": [line("x")]})
    refunds.pytest("-k", "golden", exits=1, says="review.jsonl and review.ndjson would share", failed=2)


@pytest.mark.slow
def test_a_locale_that_is_not_utf_8_changes_nothing(refunds, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delitem(os.environ, "PYTHONIOENCODING", raising=False)
    refunds.edit("refunds.rules", "# Evidence", "# Évidence").edit(TIMELINE, "ada", "Åsa 中")
    refunds.write({QUERIES: {"checks": [{"name": "né 中", "never": "auto_limit(1)"}]}})
    refunds.pytest(process=True, exits=1, says="changed", passed=1, failed=1)
    refunds.pytest("--bless", "--all", process=True, changes=[EXPECTED])
    assert "Åsa 中" in refunds.read(EXPECTED)
    refunds.isplay("replay", TIMELINE, process=True, says="sa ")
