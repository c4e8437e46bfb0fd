import base64
import json
import uuid

import pytest

from pytest_isplay.model.canonical import digest
from pytest_isplay.redact.redactor import Finding, Redactor
from tests.support.fake_secrets import HEX, SHAPES, fake_private_key, fake_token, noise
from tests.support.public_data import DATA, needs_data

WORD = "x7" + noise(12)


@pytest.mark.parametrize("rule", SHAPES)
def test_each_shape_is_found_wherever_it_lies(rule):
    secret, redactor = SHAPES[rule], Redactor()
    places = [
        ("a", secret),
        ("a", f"Use {secret}. Thanks"),
        ("a", f"first line\n{secret}\nlast line"),
        ("a.b.0", json.dumps({"b": [f"é\n{secret}"]})),
        ("a.b.c", json.dumps({"b": json.dumps({"c": secret})})),
        ("a.[REDACTED]", {secret: 1}),
    ]
    for path, value in places:
        assert redactor.findings({"a": value}) == [Finding(path, rule, digest(secret))]
        assert redactor.text_findings("\n" + json.dumps(value)[:-1]) == [(2, Finding("", rule, digest(secret)))]


@pytest.mark.parametrize(
    "name",
    "password Password PASSWORD db_password dbPassword passwd api_key apiKey APIKey X-API-Key OPENAI_API_KEY"  # noqa: SIM905
    " client_secret clientSecret access_token refresh-token Authorization proxy-authorization private_key token"
    " aws_secret_access_key SecretAccessKey github_token password2 password_confirmation Set-Cookie".split(),
)
def test_a_value_under_a_secret_name(name):
    redactor = Redactor()
    assert redactor.findings({name: WORD}) == [Finding(name, "secret-name", digest(WORD))]
    assert redactor.mask({name: [WORD]}) == {name: ["[REDACTED]"]}
    assert redactor.mask([{"name": name, "value": WORD}]) == [{"name": name, "value": "[REDACTED]"}]
    assert redactor.mask_text(f"{name}={WORD} next") == f"{name}=[REDACTED] next"
    for harmless in (None, True, "", " ", "[REDACTED]", "[REDACTED:3]", "Bearer [REDACTED:3]", "****", "${NAME}"):
        assert redactor.findings({name: harmless}) == []
        assert redactor.text_findings(json.dumps({name: harmless})) == []


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 100, "token_count": 5, "idempotency_key": WORD, "next_page_token": WORD, "key": WORD},
        {"nextPageToken": WORD, "boarding_pass": WORD, "author": WORD, "public_key": WORD, "has_password": "yes"},
        {"token": "Hello", "tokens": ["a", WORD], "authorization": "approved", "pwd": "/home/ada1"},
        {"properties": {"password": {"type": "string", "description": "The password"}}},
        [digest(1), noise(64, HEX), noise(40, HEX), str(uuid.UUID(noise(32, HEX)))],
        ["call_" + noise(24), "toolu_01" + noise(22), "task-" + noise(30), "disk_test_" + noise(30)],
    ],
)
def test_harmless_values(value):
    assert Redactor().findings(value) == []
    assert Redactor().mask_text(json.dumps(value)) == json.dumps(value)


@pytest.mark.parametrize(
    "text",
    [
        "Basic economy, basic training and Basic authentication",
        "the bearer of bad news uses Bearer authentication with bearer tokens",
        "password reset: the password is incorrect",
        "Forgot your password: click here",
        "invalid password: rejected",
        'password = row["password"]',
        "password = candidate",
        "auth = base64.b64encode(pair.encode()).decode('ascii')",
        noise(60) + "-hf_" + noise(60) + "_sk-" + noise(60),
        "connect(password=password, api_key=self.key, secret=value)",
        "def login(password: str, api_key: str | None = None) -> None:",
        'token = fake_token(); api_key = os.environ["KEY"]',
        'headers = {"Authorization": f"Bearer {token}"}',
        'print("password: " + shown)',
        "if password == other:",
        "run grep -rn 'api_key=' src/ to find them, or grep 'secret=' lib/",
        'echo "password=" | tee "out.txt"',
        "password=%5BFILTERED%5D and ${POSTGRES_PASSWORD:?required}",
        "refused: secret_found",
        '{"prompt": "Enter your password: ", "next": "api_key="}',
        "payload.password: " + digest(1),
        "payload.password: secret-name",
        "tests/test_password.py:12: in test_password",
        "https://example.com:8080/a@b and https://example.com:8080?to=a@b and ssh://git@example.com",
        "postgres://app:${PASSWORD}@db and postgres://app:[REDACTED:1]@db and https://[REDACTED:2]@host",
        "a key starts with -----BEGIN " + "PRIVATE KEY----- and goes on for a while, as these things do",
    ],
)
def test_prose_and_source_are_left_alone(text):
    assert Redactor().mask_text(text) == text
    assert Redactor().findings([text]) == []


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ('{"password": "§", "a": 1}', "two words"),
        ('{"password": "§', "cut o"),
        ('{"password": §, "a": 1}', "1234"),
        ('{"password": "§"}', r"a\"b\\"),
        (r'"{\"password\": \"§\", \"a\": 1}"', r"a\\\"b"),
        ("login(password='§')", "it\\'s"),
        ("{'api_key': '§'}", "abc"),
        ("password   = b'§'", "abc"),
        ('row["password"] = "§"', "abc"),
        ("password: §", "swordfish"),
        ("user='ada' password='§' db='x'", " !abc"),
        ('{"run": "login password=\\"§\\""}', "!abc"),
        ("My password is §.", "hunter2"),
        ("Server=db;Password=§;Port=1", "hunter"),
        ("Server=db;Password=§;Port=1", "Summer.Time"),
        ("password=§", "a1(b[c"),
        ("https://example.com/?access_token=§&b=1", WORD),
        ("Authorization: Bearer §", "abc"),
        ("curl -H 'X: bearer §' url", WORD),
        ("Basic § was sent", base64.b64encode(b"ada:pw").decode()),
        ("postgres://app:§@db/x", "p@ss:w"),
        ("redis://:§@db", "pw"),
        ("\x1b[31m§\x1b[0m", fake_token()),
        ("q=a%20§", fake_token()),
        ("before\n§\nand after", fake_private_key().rpartition("\n")[0]),
        ('{"pem": "§', fake_private_key("OPENSSH ").replace("\n", "\\n")[:150]),
        ("E   §", fake_private_key("").replace("\n", "\nE   ")),
        ("§ and after", fake_private_key("EC ").replace("\n", " ")),
        ("'§'", fake_private_key().replace("\n", "\\n'\n  '")),
    ],
)
def test_a_secret_in_text(template, secret):
    text, masked = template.replace("§", secret), template.replace("§", "[REDACTED]")
    redactor = Redactor()
    assert redactor.mask_text(text) == masked
    assert redactor.mask_text(masked) == masked
    assert len(redactor.text_findings(text)) == 1
    assert len(redactor.findings({"note": text})) == 1


def test_json_in_a_string_cannot_hide_a_secret():
    for text in (
        r'{"\u0070assword": "abc"}',
        '{"password": "abc", "password": null}',
        "[" * 5000 + '"password": "abc"',
    ):
        assert [finding.digest for finding in Redactor().findings([text])] == [digest("abc")]


@pytest.mark.parametrize(
    "unit",
    ["-eyJ", "eyJaaaaaaaaa-", "password=a(", "key", "\\", "://a:", "bearer .", "-ya29.", "[", " ", "-----BEGIN "],
)
def test_a_hostile_line_is_read_to_its_end(unit):
    # Anything quadratic would take minutes here.
    text = "@ token=" + unit * (2**17 // len(unit)) + "\n" + fake_token()
    assert Redactor().mask_text(text).endswith("\n[REDACTED]")


@needs_data
def test_public_data_has_no_findings():
    redactor = Redactor()
    paths = [path for path in DATA.rglob("*") if path.is_file()]
    assert len(paths) > 100
    for path in paths:
        text = path.read_text(encoding="utf-8")
        assert redactor.text_findings(text) == [], path
        if path.suffix == ".json":
            assert redactor.findings(json.loads(text)) == [], path
