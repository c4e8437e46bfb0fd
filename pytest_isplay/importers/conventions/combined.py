"""Reads a span under all the conventions at once, since instrumentation mixes them."""

from pytest_isplay.calls.messages.entries import Omitted
from pytest_isplay.importers.conventions import genai, openinference, openllmetry
from pytest_isplay.importers.spans import Meaning, ToolRun, TracedRequest, TraceSpan

_CONVENTIONS = (genai.read, openllmetry.read, openinference.read)
"""Where they disagree, the first is believed."""


def meaning_of(span: TraceSpan) -> Meaning:
    meanings = [read(span) for read in _CONVENTIONS]
    if runs := [meaning for meaning in meanings if isinstance(meaning, ToolRun)]:
        for other in runs[1:]:
            runs[0].call.args = other.call.args if runs[0].call.args is None else runs[0].call.args
            runs[0].call.id = runs[0].call.id or other.call.id
            runs[0].result = other.result if runs[0].result.output is None else runs[0].result
        return runs[0]
    if isinstance(meanings[0], Omitted):
        return meanings[0]
    request = TracedRequest()
    for other_request in (meaning for meaning in meanings if isinstance(meaning, TracedRequest)):
        request.history, request.reply = request.history or other_request.history, request.reply or other_request.reply
        is_fuller = other_request.call and other_request.call.request
        request.call = other_request.call if is_fuller else request.call or other_request.call
    if request.call:
        request.call.at = span.started_at
    if request.history or request.reply or request.call:
        return request
    return next((meaning for meaning in meanings if isinstance(meaning, Omitted)), None)
