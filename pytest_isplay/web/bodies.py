"""A body as it is stored: JSON as it is, HTML as what a reader sees and can do, and other bytes as a digest."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from selectolax.lexbor import LexborHTMLParser, LexborNode

from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.world.state_settings import VOLATILE

_UNSEEN: Final = "script, style, template, noscript, svg, [hidden], [style*='display:none'], [style*='display: none']"
_BLOCKS: Final = frozenset(
    "address article aside blockquote br caption dd details dialog div dl dt fieldset figcaption figure footer form "  # noqa: SIM905
    "h1 h2 h3 h4 h5 h6 header hr legend li main nav ol p pre section summary table title tr ul".split()
)
_SET_APART: Final = frozenset({"td", "th", "button", "input", "select", "option", "textarea", "img"})
_CSRF_FIELD: Final = "csrfmiddlewaretoken"
"""Django's, which is new on every page and isn't checked. A browser can't post a form that has lost it."""


def body_of(content: bytes, media_type: str, charset: str | None) -> Json:
    is_text = media_type.startswith("text/") or media_type.endswith(("json", "xml", "javascript", "urlencoded", "yaml"))
    with suppress(UnicodeError, LookupError):
        if is_text or not content:
            return _parsed(content.decode(charset or "utf-8"), media_type)
    return digest_of(content)


def digest_of(content: bytes) -> JsonObject:
    return {"digest": f"sha256:{hashlib.sha256(content).hexdigest()}", "size": len(content)}


def _parsed(text: str, media_type: str) -> Json:
    if text and media_type in ("text/html", "application/xhtml+xml"):
        return page_of(text)
    with suppress(ValueError, InputError):
        if media_type.endswith("json"):
            return to_json(json.loads(text))
    return text


def page_of(html: str) -> JsonObject:
    """Return a page's lines of text, its links and its forms."""
    tree = LexborHTMLParser(html)
    links = dict.fromkeys((link.attributes["href"] or "").strip() for link in tree.css("a[href]"))
    forms = list(map(_form, tree.css("form")))
    unseen = {node.mem_id for node in tree.css(_UNSEEN)}
    lines = (" ".join(line.split()) for line in "".join(_text_in(tree.root, unseen)).split("\0")) if tree.root else ()
    page = {"text": list(filter(None, lines)), "links": [link for link in links if link.strip("#")], "forms": forms}
    return {key: value for key, value in page.items() if value or key == "text"}


def _text_in(root: LexborNode, unseen: set[int]) -> Iterator[str]:
    """Yield its pieces, with a NUL, which no parsed text has, wherever a line ends."""
    pending: list[LexborNode | str] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
        elif node.tag == "-text":
            yield node.text_content or ""
        elif node.mem_id not in unseen:
            edge = "\0" if node.tag in _BLOCKS else " " if node.tag in _SET_APART else ""
            caption = node.attributes.get("alt") if node.tag == "img" else None
            pending += [edge, *reversed(list(node.iter(include_text=True))), caption or "", edge]


def _form(form: LexborNode) -> JsonObject:
    values: dict[str, list[str]] = {}
    for field in form.css("input[name], select[name], textarea[name], button[name]"):
        if name := field.attributes["name"]:
            values.setdefault(name, []).extend([VOLATILE] if name == _CSRF_FIELD else _values(field))
    fields = {name: sent if sent[1:] else next(iter(sent), None) for name, sent in values.items()}
    method, action = form.attributes.get("method") or "GET", form.attributes.get("action") or ""
    return {"action": f"{method.upper()} {action}".strip(), "fields": fields}


def _values(field: LexborNode) -> list[str]:
    """Return what a browser would send for a field."""
    attributes = field.attributes
    if field.tag == "textarea":
        return [field.text()]
    if field.tag == "select":
        chosen = field.css("option[selected]") or ([] if "multiple" in attributes else field.css("option")[:1])
        return [option.attributes.get("value", option.text(strip=True)) or "" for option in chosen]
    if (attributes.get("type") or "").lower() in ("checkbox", "radio"):
        return [attributes.get("value") or "on"] if "checked" in attributes else []
    return [attributes.get("value") or ""]
