"""Secrets in the bodies of responses: in pieces, in another encoding, or among bytes."""

import json
import re
import struct
import textwrap
from base64 import b64encode
from zlib import crc32

import pytest

import pytest_isplay as isplay
from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.calls.http.responses import chunks_of, stored
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor
from tests.support.fake_secrets import HEX, fake_card, fake_token, noise

TOKEN, EVENTS = fake_token(), "text/event-stream"
PIECES = ["Use ", *textwrap.wrap(TOKEN, 5), " now"]
MASKED = ["Use ", "[REDACTED:1]", *[""] * (len(PIECES) - 3), " now"]


def replayed(content, media_type, *, tool="POST example.com/v1", credentials=(), exact=True):
    """The body as a replay gives it, after it was stored and masked."""
    response = stored(200, {"content-type": media_type}, content, credentials, exact=exact)
    line = masked_line(
        {"kind": "tool.result", "payload": {"tool": tool, "output": response}}, NumberedMasker(Redactor())
    )
    assert Redactor().findings(line) == []
    return b"".join(chunks_of(json.loads(json.dumps(line))["payload"]["output"]))


def stream(template, pieces):
    return "".join(template.replace("§", piece).replace("#", str(at)) for at, piece in enumerate(pieces)).encode()


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("media_type", "template"),
    [
        (EVENTS, 'data: {"choices": [{"index": 0, "delta": {"reasoning": "§"}}]}\n\n'),
        (EVENTS, 'event: piece\nid: #\ndata: {"id": "e#", "index": #, "anything": {"v": "§"}}\n\n'),
        (EVENTS, "data: §\n\n"),
        (EVENTS, 'data: "§"\n\n'),
        ("application/x-ndjson", '{"message":{"content":"§"},"took":1.50}\r\n'),
        ("application/json-seq", '\x1e{"text": "§"}\n'),
        ("text/plain", '0:"§"\n'),
        ("text/plain", 'data: {"text": "§"}\n\n'),
    ],
)
def test_pieces_are_joined_by_their_place(media_type, template, exact):
    assert replayed(stream(template, PIECES), media_type, exact=exact) == stream(template, MASKED)
    honest = stream(template, ["Use ", "no", "thing", " now"])
    assert replayed(honest, media_type, exact=exact) == honest


@pytest.mark.parametrize("label", ['"index": 1', '"item_id": "b"'])
def test_texts_that_take_turns_are_told_apart(label):
    template = f'data: {{"index": 0, "text": "§"}}\n\ndata: {{{label}, "text": ". "}}\n\n'
    assert replayed(stream(template, PIECES), EVENTS) == stream(template, MASKED)


@pytest.mark.parametrize("layout", [{}, {"indent": 1}])
def test_a_stream_that_is_one_array(layout):
    def body(pieces):
        return json.dumps([{"parts": [{"text": piece}]} for piece in pieces], **layout).encode()

    assert replayed(body(PIECES), "application/json", tool="POST example.com/m:streamGenerateContent") == body(MASKED)


def test_the_records_of_an_ordinary_list_are_not_joined():
    body = json.dumps([{"note": f"use {TOKEN}"}, {"note": "done"}])
    assert replayed(body.encode(), "application/json").decode() == body.replace(TOKEN, "[REDACTED:1]")


def test_whole_secrets_in_neighbouring_events_keep_a_mask_each():
    template = 'data: {"note": "§"}\n\n'
    content = stream(template, [TOKEN, fake_token(1), TOKEN])
    assert replayed(content, EVENTS) == stream(template, ["[REDACTED:1]", "[REDACTED:2]", "[REDACTED:1]"])


def test_streamed_arguments_stay_json():
    pieces = [json.dumps(piece)[1:-1] for piece in textwrap.wrap('{"n":1.50,"cvv":735}', 3)]
    found = re.findall(rb"data: (.*)", replayed(stream('data: {"arguments": "§"}\n\n', pieces), EVENTS))
    assert "".join(json.loads(event)["arguments"] for event in found) == '{"n":1.50,"cvv":"[REDACTED:1]"}'


def test_an_events_members_still_mark_each_other():
    template = 'data: {"name": "password", "value": "§"}\n\n'
    content = stream(template, ["ab1", "cd2"])
    assert replayed(content, EVENTS, exact=False) == stream(template, ["[REDACTED:1]", "[REDACTED:2]"])


def test_a_requests_credential_is_taken_out_of_pieces():
    credential, template = noise(10), 'data: {"text": "§"}\n\n'
    content = stream(template, [credential[:5], credential[5:]])
    assert replayed(content, EVENTS, credentials=[credential]) == stream(template, ["[REDACTED]", ""])


@pytest.mark.parametrize("wraps", [False, True])
def test_amazons_frames_keep_their_checksums_right(wraps):
    def frame(piece):
        headers, payload = b"\x0b:event-type\x07\x00\x05chunk", json.dumps({"delta": {"text": piece}}).encode()
        if wraps:
            payload = b'{"bytes":"%s"}' % b64encode(payload)
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        start = prelude + crc32(prelude).to_bytes(4) + headers + payload
        return start + crc32(start).to_bytes(4)

    plain, masked = (b"".join(map(frame, pieces)) + frame("cut")[:20] for pieces in (PIECES, MASKED))
    assert replayed(plain, "application/vnd.amazon.eventstream") == masked


@pytest.mark.parametrize(
    ("owner", "encoding", "declared"),
    [
        ("J\xf6rg", "latin-1", "; charset=ISO-8859-1"),
        ("\u8868\u793a", "shift_jis", '; charset="Shift_JIS"'),
        ("J\xf6rg", "utf-16", "; charset=utf-16"),
    ],
)
def test_a_body_in_another_encoding(owner, encoding, declared):
    def body(password, credential):
        return json.dumps({"owner": owner, "password": password, "you": credential}, ensure_ascii=False).encode(
            encoding
        )

    masked = replayed(body("ab1", noise(10)), "application/json" + declared, credentials=[noise(10)])
    assert masked == body("[REDACTED:1]", "[REDACTED]")


def test_a_charset_that_is_no_encoding_is_a_bad_result():
    with pytest.raises(ValueError, match="is no encoding"):
        chunks_of({"status_code": 200, "text": "a", "charset": "nonsense"})


@pytest.mark.parametrize("declared", ["", "; charset=utf-8", "; charset=utf-16", "; charset=nonsense"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_body_that_is_not_what_it_declares_is_masked_as_bytes(encoding, declared):
    def body(password, credential):
        text = json.dumps({"owner": "J\xf6rg", "password": password, "you": credential}, ensure_ascii=False)
        return text.encode(encoding)

    password = "\xfcb1" if encoding == "cp1252" else "ab1"
    masked = replayed(body(password, noise(10)), "application/json" + declared, credentials=[noise(10)])
    assert masked == body("***", "*" * 10)


def test_text_among_bytes_is_masked_and_keeps_its_length():
    def body(*texts):
        return b"\x82\xff\x00pw=a1b2\x01" + b"".join(b"\x12%c%s" % (len(text), text.encode()) for text in texts)

    masked = replayed(body(noise(8), TOKEN), "application/x-protobuf", credentials=[noise(8)])
    assert masked == body("*" * 8, "*" * len(TOKEN))


def test_a_wrapped_models_chunks_are_joined_and_a_tools_own_events_are_not(tape):
    own = {"status_code": 200, "events": [{"name": TOKEN}, {"name": "b"}]}
    ask, look = isplay.tool(lambda: PIECES, name="ask", effect="model"), isplay.tool(lambda: own, name="look")
    assert tape.both(lambda _: (ask(), look())) == (MASKED, own | {"events": [{"name": "[REDACTED:1]"}, {"name": "b"}]})


@pytest.mark.parametrize("was_masked", [False, True])
def test_a_recording_replays_whether_or_not_it_was_masked(tape, monkeypatch, was_masked):
    values = {"card_number": fake_card(), "cvv": 735, "session_id": noise(32, HEX)}
    pay = isplay.tool(lambda **given: given, name="pay")

    def agent(run):
        run.emit("paid", pay(**values))

    with monkeypatch.context() as patch:
        if not was_masked:
            patch.setattr(NumberedMasker, "mask", lambda _, value: value)
        tape.record(agent)
    assert (fake_card() not in tape.path.read_text()) is was_masked
    tape.replay(agent)
    assert tape.run.comparability == "exact", tape.run.difference
