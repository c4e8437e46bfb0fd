"""A timeline's `#@mark` lines as pytest marks."""

import ast
from collections.abc import Iterator

import pytest

from pytest_isplay.model.diagnostics import InputError, Location
from pytest_isplay.project.directives import marks_in
from pytest_isplay.project.fixtures import Fixture

_WITH_A_REASON = ("skip", "xfail")
_FORMS = "Write `#@mark slow`, `#@mark xfail REASON`, or literal arguments: `#@mark django_db(transaction=True)`."


def marks_of(fixture: Fixture) -> Iterator[pytest.MarkDecorator]:
    """Yield the marks that a timeline's `#@mark` lines give. Raises an InputError."""
    for word, rest, number in marks_in(fixture.path):
        where, (name, bracket, _) = Location(fixture.name, number), word.partition("(")
        if not name.isidentifier() or name.startswith("_") or name in ("parametrize", "skipif"):
            raise InputError.of(f"`{name}` can't mark a timeline", _FORMS, where)
        try:
            mark: pytest.MarkDecorator = getattr(pytest.mark, name)
        except (pytest.fail.Exception, pytest.PytestUnknownMarkWarning):
            remedy = "Correct it, or list it under `markers` in pytest's settings."
            raise InputError.of(f"pytest knows no mark `{name}`", remedy, where) from None
        if bracket:
            yield _called(mark, f"{word} {rest}", where)
        elif name in _WITH_A_REASON:
            yield mark.with_args(reason=rest or f"marked at {where}")
        else:
            yield mark.with_args(*filter(None, [rest]))


def _called(mark: pytest.MarkDecorator, text: str, where: Location) -> pytest.MarkDecorator:
    try:
        call = ast.parse(text, mode="eval").body
        # pytest would run a condition that is given as text.
        if isinstance(call, ast.Call) and not (
            mark.name == "xfail" and (call.args or "condition" in [k.arg for k in call.keywords])
        ):
            named = {keyword.arg or "": ast.literal_eval(keyword.value) for keyword in call.keywords}
            return mark.with_args(*map(ast.literal_eval, call.args), **named)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        pass
    raise InputError.of(f"the arguments of `{mark.name}` can't be read", _FORMS, where)
