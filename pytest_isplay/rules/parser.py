"""Rule text to parse trees, going on after a syntax error so that all of them are reported."""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from importlib import resources
from typing import Any, TypeAlias

from lark import Lark, Token, UnexpectedInput, UnexpectedToken

from pytest_isplay.model.diagnostics import Diagnostic, Location
from pytest_isplay.rules.tree import Span

Node: TypeAlias = Any
"""A lark tree, whose children are trees and tokens as the grammar says."""

STRING = r'"(?:[^"\\\n]|\\.)*"'
REMEMBERED_FILES = 1024
"""Mutation loads a package again for every edit, with each declaration as a file. Only the new one is read."""
_MOST_SYNTAX_ERRORS = 20
_DECLARATION = re.compile(r"^[ \t]*(relation|untrusted|rule|guard|invariant|query)[ \t]+([\w.]+)", re.MULTILINE)
_DESCRIPTIONS = {
    "NAME": "a name",
    "PATH": "a field's name",
    "STRING": "text in double quotes",
    "NUMBER": "a number",
    "COMPARE": "a comparison",
    "CHANGE": "`assert` or `retract`",
    "CONSTRAINT": "`guard`, `invariant`",
    "_EQUALS": "`=`",
    "_NOT": "`not`",
    **dict.fromkeys(["PLUS", "MINUS", "TIMES"], "an operator"),
}


@dataclass(eq=False)
class SourceFile:
    """Shared between loads, so nothing changes it once it is parsed."""

    name: str
    text: str
    declarations: list[Node] = field(default_factory=list)
    problems: list[Diagnostic] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)
    """Relations whose declarations didn't parse: their uses aren't further mistakes."""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def span(self, first: Node | Token, last: Node | Token | None = None) -> Span:
        start, end = (position_of(part) for part in (first, first if last is None else last))
        text = on_one_line(self.text[start.start_pos : end.end_pos])
        return Span(Location(self.name, start.line, start.column), text, self.lines[start.line - 1])


def on_one_line(written: str) -> str:
    """Without comments."""
    return re.sub(rf"({STRING})|(?:\s|#[^\n]*)+", lambda match: match[1] or " ", written)


def position_of(part: Node | Token) -> Any:
    return part if isinstance(part, Token) else part.meta


@cache
def _parser() -> Lark:
    grammar = resources.files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", propagate_positions=True)


@lru_cache(maxsize=REMEMBERED_FILES)
def parse_rules(name: str, text: str) -> SourceFile:
    source = SourceFile(name, text)
    for _ in range(_MOST_SYNTAX_ERRORS):
        try:
            source.declarations = _parser().parse(text).children
        except UnexpectedInput as error:
            text = _skip_declaration(source, text, error)
        else:
            break
    return source


def _skip_declaration(source: SourceFile, text: str, error: UnexpectedInput) -> str:
    """Record the error, and blank the declaration that holds it, keeping every other position."""
    ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    position = len(text) if ended else error.pos_in_stream or 0
    declarations = list(_DECLARATION.finditer(text))
    # An error at the very start of a declaration means that the one before it never ended.
    unfinished = ended or any(position in (match.start(1), match.start(2)) for match in declarations)
    if unfinished and not ended:
        position = text.rfind("\n", 0, position) + 1
    before = [match for match in declarations if match.start(1) < position]
    end = next((match.start() for match in declarations if match.start(1) >= position), len(text))
    start = before[-1].start() if before else 0
    if before and before[-1][1] == "relation":
        source.unreadable.add(before[-1][2])
    if unfinished:
        code = re.sub(rf"({STRING})|#[^\n]*", lambda match: match[1] or " " * len(match[0]), text[:position])
        position = len(code.rstrip())
    source.problems.append(_syntax_error(source, position, error, unfinished))
    return text[:start] + re.sub(r"[^\n]", " ", text[start:end]) + text[end:]


def _syntax_error(source: SourceFile, position: int, error: UnexpectedInput, unfinished: bool) -> Diagnostic:
    line = source.text.count("\n", 0, position) + 1
    where = Location(source.name, line, position - source.text.rfind("\n", 0, position))
    accepted = set(error.interactive_parser.accepts()) - {"$END"}  # type: ignore[no-untyped-call]
    if unfinished:
        cause = "this declaration isn't finished"
        hint = "End it with a full stop." if "DOT" in accepted else ""
    else:
        rest = source.text[position:].partition("\n")[0]
        word = re.match(r"\w+|:-|.|", rest)[0]  # type: ignore[index]
        cause, hint = f"unexpected `{word}`", _hint(source.lines[line - 1], rest, accepted)
    wanted = sorted({_describe(terminal) for terminal in accepted})
    remedy = hint or f"Expected {' or '.join(filter(None, [', '.join(wanted[:-1]), *wanted[-1:]]))}."
    return Diagnostic(f"syntax error: {cause}", where, source.lines[line - 1], remedy=remedy)


def _describe(terminal: str) -> str:
    if terminal in _DESCRIPTIONS:
        return _DESCRIPTIONS[terminal]
    return "`" + _parser().get_terminal(terminal).pattern.value.removesuffix(r"\b") + "`"


def _hint(line: str, rest: str, accepted: set[str]) -> str:
    hints = [
        (accepted == {"_ON"}, "An `assert` or `retract` starts with what fires it: `:- on kind{field: x}`."),
        (re.search(r':-\s*on\s+[\w"]', line) and not re.search("assert|retract", line), _ONLY_CHANGES),
        (rest.startswith(tuple("'\u2018\u2019\u201c\u201d")), 'Write text in straight double quotes (").'),
        (rest.startswith('"') and not re.match(STRING, rest), "Close the text with a double quote on the same line."),
        (rest.startswith(("//", "--", "/*")) or line.lstrip().startswith("%"), "A comment starts with `#`."),
        (re.match(r"not\s+in\b|!", rest), "Negation goes in front: `not x in [...]`, `not relation(x)`."),
        (re.match(r"and\b|&", rest), "Conditions are separated by commas."),
        (re.match(r"or\b|\||;", rest), "For alternatives, write a rule for each."),
        (
            re.search(r"(:-|,|^)\s*(count|(sum|min|max)\(.*\))\s*\{", line),
            "Name an aggregate first: `n = count {...}, n > 0`.",
        ),
        (re.search(r"\w[-:/]\w[\w.]*\{", line), 'An odd kind takes quotes: `"my-kind"{...}`.'),
        (rest.startswith(".") and "_KEY" in accepted, "A `relation` takes no full stop."),
    ]
    return next((hint for applies, hint in hints if applies), "")


_ONLY_CHANGES = "Only `rule assert` and `rule retract` take `on`. In a plain rule, write the pattern by itself."
