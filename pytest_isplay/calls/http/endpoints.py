"""The endpoints that are known at any host: those of models and of access tokens."""

import re
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from pytest_isplay.calls.replies import Api
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow


class Endpoint(NamedTuple):
    """Where a model is asked."""

    api: Api | None
    """None if it only counts tokens."""
    pattern: str
    """Of the method and the path. Its named groups are arguments of the call."""
    members: str = ""
    """What the body must have, since other services use such paths too."""
    header: str = ""
    """A header that it must have, for the same reason."""


FIRST_ENDPOINTS: Final = (
    Endpoint("chat", "POST .*/chat/completions", "model messages"),
    Endpoint("responses", "POST .*/responses", "model input"),
    Endpoint("responses", "POST .*/responses", "prompt input"),
    Endpoint("anthropic", "POST .*/messages", "model messages"),
    Endpoint("gemini", "POST .*/(?P<model>[^/]+):((?P<stream>streamG)|g)enerateContent", "contents"),
)
"""Those that a recording knows if it names no clients."""
ENDPOINTS: Final = (
    *FIRST_ENDPOINTS,
    Endpoint(None, "POST .*/(messages/count_tokens|responses/input_tokens|models/count-tokens:rawPredict)", "model"),
    Endpoint(None, "POST .*/(?P<model>[^/]+):(count|compute)Tokens"),
    Endpoint(None, "POST .*?/model/(?P<model>.+)/count-tokens", "input"),
    Endpoint("responses", "POST .*/responses", "prompt.id"),
    Endpoint("responses", "POST .*/responses", "model previous_response_id"),
    Endpoint("responses", "POST .*/responses", "model conversation"),
    Endpoint("responses", "GET .*/responses/(?P<retrieve>resp_[^/]+)"),
    Endpoint("anthropic", "POST .*/(?P<model>[^/]+):(streamR|r)awPredict", "anthropic_version messages"),
    Endpoint(
        "anthropic",
        "POST .*?/model/(?P<model>.+)/invoke(?P<stream>-with-response-stream)?",
        "anthropic_version messages",
    ),
    Endpoint("converse", "POST .*?/model/(?P<model>.+)/converse(?P<stream>-stream)?", "messages"),
    Endpoint("converse", "POST .*?/model/(?P<model>.+)/converse(?P<stream>-stream)?", "promptVariables"),
    Endpoint("interactions", "POST .*/interactions", "model input"),
    Endpoint("interactions", "POST .*/interactions", header="x-goog-api-client"),
    Endpoint("interactions", "GET .*/interactions/(?P<retrieve>[^/]+)", header="x-goog-api-client"),
    Endpoint("ollama", "POST .*/api/chat", "model messages"),
    Endpoint("ollama", "POST .*/api/generate", "model prompt"),
)

_GRANTS: Final = re.compile(r"(client|account)_credentials|refresh_token|authorization_code|password|urn:.+")
_ISSUERS: Final = re.compile(
    r"POST (sts(\.[\w-]+)?\.amazonaws\.com/|iamcredentials\.googleapis\.com/.*|.*/app/installations/\*/access_tokens)"
)
"""Tools that give out tokens and do nothing else, though not by OAuth."""


def endpoint_of(
    target: str, headers: Mapping[str, str], body: Json, known: Sequence[Endpoint]
) -> tuple[Endpoint | None, JsonObject]:
    """Find the endpoint of a method and a path, and the arguments that the path holds."""
    if type(body) is not dict and not target.startswith("GET "):
        return None, {}
    for endpoint in known:
        is_complete = all(follow(body, tuple(path.split("."))) is not MISSING for path in endpoint.members.split())
        has_header = not endpoint.header or endpoint.header in headers
        if is_complete and has_header and (match := re.fullmatch(endpoint.pattern, target)):
            named = match.groupdict()
            return endpoint, {name: True if name == "stream" else text for name, text in named.items() if text}
    return None, {}


def asks_for_a_token(tool: str, fields: Json) -> bool:
    """Whether a request asks for an access token. A class holds for a whole tool, so its name must say so too."""
    grant = follow(fields, ("grant_type",))
    is_oauth = type(grant) is str and _GRANTS.fullmatch(grant) and "token" in tool.rstrip("/").split("/")[-1].lower()
    return bool(is_oauth or _ISSUERS.fullmatch(tool))
