"""The mail that an application sends. What it gives to smtplib or aiosmtplib is kept here, and goes nowhere."""

import email
import email.policy
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from email.message import EmailMessage
from email.utils import getaddresses
from functools import lru_cache
from typing import Any

from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.web.bodies import body_of, digest_of
from pytest_isplay.world.tokens import tokens_in

_LINK = re.compile(r'https?://[^\s"\\]+')
_POLICY = email.policy.default.clone(header_factory=lru_cache(email.policy.default.header_factory))
"""The library parses a header again each time that it reads it."""


def mail_of(source: bytes, recipients: Iterable[str]) -> JsonObject:
    """Describe a message. Its `body` is the plain text or, if it has none, the HTML as a page."""
    message = email.message_from_bytes(source, policy=_POLICY)
    mail: JsonObject = {name: str(message[name]) for name in ("from", "to", "cc", "reply-to") if message[name]}
    mail["subject"] = str(message["subject"] or "")
    named = {address for _, address in getaddresses([mail[name] for name in ("to", "cc") if name in mail])}
    if hidden := sorted({address for _, address in getaddresses(list(recipients))} - named):
        mail["bcc"] = ", ".join(hidden)
    bodies = filter(None, (message.get_body((subtype,)) for subtype in ("plain", "html")))
    mail |= dict(zip(("body", "html"), map(_body, bodies), strict=False))
    if attachments := list(map(_attachment, message.iter_attachments())):
        mail["attachments"] = attachments
    return mail


def link_tokens(mails: list[JsonObject]) -> list[str]:
    """Return the tokens in their links, which let whoever has them sign in or confirm."""
    return [token.text for link in _LINK.findall(one_line(mails)) for token in tokens_in(link)]


def _body(part: Any) -> Json:
    return body_of(part.get_content().replace("\r\n", "\n").encode(), part.get_content_type(), None)


def _attachment(part: Any) -> JsonObject:
    content = part.get_payload(decode=True) or b""
    return {"name": part.get_filename(), "type": part.get_content_type(), **digest_of(content)}


@contextmanager
def kept_in(outbox: list[JsonObject]) -> Iterator[None]:
    """Stand in for every mail server."""
    envelopes: dict[object, list[str]] = {}

    def rcpt(client: object, recipient: str, *_: Any, **__: Any) -> tuple[int, bytes]:
        envelopes.setdefault(client, []).append(recipient)
        return 250, b"OK"

    def data(client: object, msg: str | bytes) -> tuple[int, bytes]:
        outbox.append(mail_of(_bytes(msg), envelopes.pop(client, ())))
        return 250, b"OK"

    def docmd(_: object, cmd: str, args: str = "") -> tuple[int, bytes]:
        return 221 if cmd.upper() == "QUIT" else 250, b"OK"

    async def sendmail(_: object, sender: str, recipients: Any, message: str | bytes, /, **__: Any) -> tuple[Any, str]:
        outbox.append(mail_of(_bytes(message), [recipients] if isinstance(recipients, str) else recipients))
        return {}, "OK"

    async def send_message(client: object, message: EmailMessage, /, *, recipients: Any = None, **_: Any) -> Any:
        stated = [str(value) for name in ("to", "cc", "bcc") for value in message.get_all(name, ())]
        return await sendmail(client, "", recipients or stated, message.as_bytes())

    replies = {"connect": 220, "starttls": 220, "login": 235, "getreply": 250, "send": 250}
    patches = [Patch("smtplib", f"SMTP.{name}", _replying(code)) for name, code in replies.items()]
    patches += [Patch("smtplib", "SMTP.__init__", _on_localhost)]
    patches += [Patch("smtplib", f"SMTP.{each.__name__}", _instead(each)) for each in (rcpt, data, docmd)]
    steps = ("connect", "ehlo", "helo", "starttls", "login", "noop", "quit")
    patches += [Patch("aiosmtplib.smtp", f"SMTP.{name}", _agreeing) for name in steps]
    patches += [Patch("aiosmtplib.smtp", f"SMTP.{each.__name__}", _instead(each)) for each in (sendmail, send_message)]
    with Patches(*patches):
        yield


def _bytes(message: str | bytes) -> bytes:
    return message.encode() if isinstance(message, str) else message


def _instead(function: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda _: function


def _replying(code: int) -> Callable[[Any], Any]:
    return lambda _: lambda *_, **__: (code, b"OK")


def _agreeing(_: Any) -> Callable[..., Any]:
    async def agree(*_: Any, **__: Any) -> Any:
        return sys.modules["aiosmtplib.response"].SMTPResponse(250, "OK")

    return agree


def _on_localhost(plain: Callable[..., None]) -> Callable[..., None]:
    """Spare the client from looking up this machine's name."""

    def __init__(client: Any, host: str = "", port: int = 0, local_hostname: str = "", *rest: Any, **more: Any) -> None:  # noqa: N807
        plain(client, host, port, local_hostname or "localhost", *rest, **more)

    return __init__
