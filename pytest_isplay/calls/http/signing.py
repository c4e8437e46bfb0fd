"""Signing a live request with the real time. A live run's clock is its recording's, and servers refuse an old one."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Final

from pytest_isplay.sandbox.patches import Patch

_AWS_TIME: Final = "%Y%m%dT%H%M%SZ"


def _lag() -> float:
    """Tell by how many seconds the clock is behind the real one."""
    machine = sys.modules.get("time_machine")
    if machine is None or not machine.escape_hatch.is_travelling():
        return 0
    return float(machine.escape_hatch.time.time() - time.time())


def _aws_headers(plain: Callable[..., None]) -> Callable[..., None]:
    # A presigned URL doesn't come this way. It is the agent's to show, so it must repeat.
    def prepare(auth: Any, request: Any) -> None:
        request.context["timestamp"] = time.strftime(_AWS_TIME, time.gmtime(time.time() + _lag()))
        plain(auth, request)

    return prepare


def _aws_crt_clock(plain: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: plain(*args, **kwargs) + timedelta(seconds=_lag())


def _google_assertion(plain: Callable[..., bytes]) -> Callable[..., bytes]:
    def encode(signer: Any, payload: Any, *args: Any, **kwargs: Any) -> bytes:
        times = {claim: payload[claim] + int(_lag()) for claim in ("iat", "exp") if type(payload.get(claim)) is int}
        return plain(signer, {**payload, **times}, *args, **kwargs)

    return encode


def _oauth1_clock(plain: Callable[[], str]) -> Callable[[], str]:
    return lambda: str(int(plain()) + int(_lag()))


PATCHES = [
    Patch("botocore.auth", "SigV4Auth._modify_request_before_signing", _aws_headers),
    Patch("botocore.crt.auth", "get_current_datetime", _aws_crt_clock),
    Patch("google.auth.jwt", "encode", _google_assertion),
    Patch("oauthlib.oauth1.rfc5849", "generate_timestamp", _oauth1_clock),
]
