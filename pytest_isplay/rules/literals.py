"""The values and paths that single tokens spell."""

import re

from lark import Token

from pytest_isplay.model.diagnostics import InputError, LoadError
from pytest_isplay.model.jsontext import JsonSyntaxError, parse, parse_number
from pytest_isplay.model.values import FALSE, TRUE, FieldPath
from pytest_isplay.rules.parser import STRING, SourceFile

WORDS = {"true": TRUE, "false": FALSE, "null": None}


def number(source: SourceFile, token: Token, sign: str = "") -> int | float:
    try:
        return parse_number(sign + token)
    except InputError as error:
        fault = error.diagnostics[0]
        raise LoadError(source.span(token).problem(fault.cause, fault.remedy)) from None


def text(source: SourceFile, token: Token, spelling: str | None = None) -> str:
    """What a quoted token says; a bare one says itself. `spelling` picks a part of the token."""
    spelling = str(token) if spelling is None else spelling
    try:
        return str(parse(spelling)) if spelling.startswith('"') else spelling
    except (JsonSyntaxError, InputError) as error:
        remedy = r'Text is spelt as in JSON: a backslash is `\\`, as in "\\d+", and a tab is `\t`.'
        raise LoadError(source.span(token).problem(f"invalid text: {error}", remedy)) from None


def path(source: SourceFile, token: Token) -> FieldPath:
    """The segments of `a.b.0."odd key"`."""
    return tuple(text(source, token, segment) for segment in re.findall(rf"{STRING}|\w+", token))
