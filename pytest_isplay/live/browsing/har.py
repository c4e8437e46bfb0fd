"""A browser's or a proxy's HAR export as a timeline."""

from collections import Counter
from pathlib import Path
from typing import Any

import httpx

from pytest_isplay.importers.formats.har import HarContent, HarEntry, HarPair, har_entries
from pytest_isplay.importers.logfile import read_records
from pytest_isplay.live.browsing.draft import TimelineDraft
from pytest_isplay.live.browsing.exchanges import WebExchange, why_dropped
from pytest_isplay.live.browsing.origins import Use, ValueSource, origin_like
from pytest_isplay.live.browsing.transcript import SessionTranscript
from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.project.project import Project
from pytest_isplay.sandbox.addresses import Address
from pytest_isplay.web.responses import output_of
from pytest_isplay.world.placeholders import Placeholders


def import_har(project: Project, file: Path, path: Path) -> tuple[TimelineDraft, Counter[str]]:
    """Give the timeline, not yet written, and how many requests of each kind were left out."""
    exchanges, left_out = _of_the_application(_read(project, file))
    if not exchanges:
        cause = "this HAR has no request to an application" + "".join(f", only {what}" for what in list(left_out)[:1])
        raise InputError.of(cause, "Export it again.", Location(project.name_of(file)))
    if not any(each.cookies or "authorization" in each.request.headers for each in exchanges):
        left_out["cookies, which the HAR lacks, so all requests are one client's"] = len(exchanges)
        for exchange in exchanges:
            exchange.request.headers["cookie"] = "one=browser"
    draft = TimelineDraft(project, path, SessionTranscript(project, path, Placeholders(), None))

    def in_the_replays_mail(use: Use) -> ValueSource | None:
        origin = origin_like(use, draft.replay()[1]) if draft.transcript.exchanges else None
        if origin is None:
            left_out["the origin of a token, which no earlier response or mail has"] += 1
        return origin

    draft.transcript.find_elsewhere = in_the_replays_mail
    for exchange in exchanges:
        draft.transcript.add(exchange)
    return draft, left_out


def _read(project: Project, file: Path) -> list[WebExchange]:
    name = project.name_of(file)
    try:
        return [_exchange(entry) for har, _ in read_records(file, name, project.limits) for entry in har_entries(har)]
    except (ValueError, RecursionError, httpx.InvalidURL) as error:
        remedy = "Export it again from the browser's network panel."
        raise InputError.of(f"this isn't a HAR that can be read: {error}", remedy, Location(name)) from None


def _exchange(entry: HarEntry) -> WebExchange:
    asked, answered, sent = entry.request, entry.response, entry.request.post_data or HarContent()
    headers, body = _headers(asked.headers, sent), dict[str, Any](content=sent.decoded())
    if sent.params and not sent.text:
        headers.pop("content-type", None)
        body = {"data": {pair.name: [p.value for p in sent.params if p.name == pair.name] for pair in sent.params}}
    request = httpx.Request(asked.method, asked.url, headers=headers, **body)
    response = httpx.Response(
        answered.status, headers=_headers(answered.headers, answered.content), content=answered.content.decoded()
    )
    return WebExchange(entry.started_date_time, request, output_of(response)[1])


def _headers(pairs: list[HarPair], content: HarContent) -> httpx.Headers:
    """A HAR holds a body decompressed, and may join the cookies of a response with newlines."""
    kept = (pair for pair in pairs if pair.name.lower() not in ("content-encoding", "content-length"))
    headers = httpx.Headers([(pair.name, value) for pair in kept for value in pair.value.split("\n")], encoding="utf-8")
    if content.mime_type:
        headers.setdefault("content-type", content.mime_type)
    return headers


def _of_the_application(exchanges: list[WebExchange]) -> tuple[list[WebExchange], Counter[str]]:
    """Keep the requests to one host: that on this machine, or else that which was sent the most changes."""
    reasons = [why_dropped(each.request) or ("" if each.output["status"] > 0 else "unanswered") for each in exchanges]
    wanted = [each for each, reason in zip(exchanges, reasons, strict=True) if not reason]
    hosts = [each.request.url.netloc for each in wanted]
    changes = Counter(host for host, each in zip(hosts, wanted, strict=True) if each.request.method != "GET")
    local = {host for host, each in zip(hosts, wanted, strict=True) if Address(each.request.url.host, 1).is_local}
    own = max(hosts, key=lambda host: (host in local, changes[host], hosts.count(host)), default=b"")
    reasons += (f"requests to {host.decode()}" for host in hosts if host != own)
    return [each for each in wanted if each.request.url.netloc == own], Counter(filter(None, reasons))
