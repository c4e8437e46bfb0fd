"""What a request is taken for, and what is kept of it and of its response."""

import json

import pytest

from pytest_isplay.calls.http.credentials import stored_headers
from pytest_isplay.calls.http.hosted import hosted_tools
from pytest_isplay.calls.http.requests import HttpRequest
from pytest_isplay.calls.http.responses import chunks_of, stored

OPAQUE = "Zx9Qw3Er7" + "Ty1Ui5Op2As8"


def request(target, body=None, **headers):
    method, url = target.split()
    return HttpRequest(method, f"https://{url}", headers, body and json.dumps(body).encode())


@pytest.mark.parametrize(
    ("name", "value", "is_kept"),
    [
        *((name, "WEB", True) for name in ("project_key", "projectKey", "board_key", "sync_token")),
        ("project_key", OPAQUE, True),
        ("board_key", OPAQUE, False),
        *((name, "x", False) for name in ("key", "apiKey", "user_key", "subscription-key", "my_token", "sig")),
    ],
)
def test_a_parameter_is_compared_unless_it_is_a_credential(name, value, is_kept):
    assert request(f"GET a.test/?{name}={value}").arguments().get("query") == ({name: value} if is_kept else None)


@pytest.mark.parametrize(
    ("target", "body", "effect"),
    [
        ("POST a.test/oauth2/v2.0/token", {"grant_type": "client_credentials"}, "read"),
        ("POST a.test/token?grant_type=refresh_token", None, "read"),
        ("POST sts.eu-west-1.amazonaws.com/", None, "read"),
        ("POST api.github.com/app/installations/7/access_tokens", None, "read"),
        ("POST a.test/tokens", {"grant_type": "stock option"}, "unknown"),
        ("POST a.test/rpc", {"grant_type": "password"}, "unknown"),
        ("POST a.test/v1/models/g-2:countTokens", {"contents": []}, "read"),
        ("POST a.test/v1/models/g-2:predictLongRunning", {"contents": []}, "unknown"),
        ("POST a.test/v1/interactions", {"agent": "Ada", "input": "called"}, "unknown"),
        ("POST a.test/responses", {"prompt": "How was it?"}, "unknown"),
        ("GET a.test/responses/7", None, "read"),
    ],
)
def test_the_class_of_a_request(target, body, effect):
    assert request(target, body).effect == effect


def test_the_body_of_a_request_for_a_token_is_not_matched_and_its_secrets_are_known():
    asked = request("POST a.test/token", {"grant_type": "password", "password": OPAQUE})
    assert (asked.arguments(), asked.credentials()) == ({"url": "https://a.test/token"}, [OPAQUE])


def test_counting_tokens_lends_its_class_to_no_other_request():
    assert len({request(f"POST a.test/models/g-2:{verb}", {"a": 1}).tool for verb in ("countTokens", "predict")}) == 2


@pytest.mark.parametrize("target", ["POST a.test/runs", "PATCH a.test/runs/7", "GET a.test/info"])
def test_a_common_path_is_telemetry_only_from_its_client(target):
    assert request(target, **{"user-agent": "langsmith-py/1"}).is_telemetry
    assert not request(target, **{"user-agent": "python-httpx/1"}).is_telemetry


SHOP = {"type": "mcp", "server_label": "shop"}
ONLINE = {"type": "auto", "network_policy": {"type": "allowlist"}}


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ({"tools": [{"type": "function"}, {"name": "own"}, {"type": "web_search_20260209"}, {"googleSearch": {}}]}, []),
        ({"tools": [{"type": "shell"}, {"type": "code_interpreter", "container": {"type": "auto"}}]}, []),
        ({"tools": [{"type": "code_interpreter", "container": ONLINE}, {"type": "new"}]}, ["code_interpreter", "new"]),
        ({"tools": [SHOP, SHOP | {"allowed_tools": {"read_only": True}}]}, ["mcp:shop"]),
        ({"tools": [SHOP | {"allowed_tools": ["a"]}, SHOP | {"allowed_tools": {"tool_names": ["b"]}}]}, ["a", "b"]),
        ({"mcp_servers": [{"name": "shop"}], "tools": [{"type": "mcp_toolset"}]}, ["mcp:shop"]),
        ({"tools": [{"mcpServers": [{"name": "a"}]}, {"type": "mcp_server", "name": "b"}]}, ["mcp:a", "mcp:b"]),
        ({"agent": "researcher", "tools": 7}, ["agent:researcher"]),
    ],
)
def test_the_hosted_tools_that_may_mutate(body, names):
    assert hosted_tools(body) == names


def test_a_responses_headers_lose_their_credentials():
    kept = {"x-next-page": "2", "x-request-id": OPAQUE, "x-ratelimit-remaining-tokens": "9"}
    cookies = "lang=de; Expires=Wed, 21 Oct 2099 07:28:00 GMT, tz=Europe/Berlin, sid={0}; Path=/, x={1}"
    hidden = {"x-auth-token": "{0}", "x-upload-url": "https://a.test/?id=1&sig=abc", "set-cookie": cookies}
    given = {name: value.format("abc", OPAQUE) for name, value in hidden.items()}
    assert stored_headers(kept | given | {"connection": "close", "openai-organization": "acme"}) == kept | {
        "x-auth-token": "[REDACTED]",
        "x-upload-url": "https://a.test/?id=1",
        "set-cookie": cookies.format("[REDACTED]", "[REDACTED]"),
    }


@pytest.mark.parametrize("content", [b"data: 1\n\ndata: 2", b"data: 1\n\ndata: 2\n", b"data: 1\n\n", b'{"error": 1}'])
def test_a_stream_ends_as_it_did(content):
    assert b"".join(chunks_of(stored(200, {"content-type": "text/event-stream"}, content, [], exact=True))) == content


@pytest.mark.parametrize(
    ("key", "status", "is_model", "stays"),
    [
        ("anything", 200, True, True),
        ("anything", 401, True, False),
        ("anything", 200, False, False),
        (OPAQUE, 200, True, False),
    ],
)
def test_a_model_may_say_the_word_that_is_its_dummy_key(key, status, is_model, stays):
    assert (key in stored(status, {}, f"Is there {key} else?".encode(), [key], exact=not is_model)["text"]) == stays
