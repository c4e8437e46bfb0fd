"""Python 3.11.2, which Debian 12 has, mishandles possessive repeats and may loop for ever on one.

Atomic groups came with them and do the same job, so the source has neither.
"""

import ast
import re
from pathlib import Path

import pytest

import pytest_isplay
from pytest_isplay.redact.redactor import Redactor
from tests.support.fake_secrets import fake_token


def has_possessive(source):
    texts = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    # An escape or a set of characters is one item, whatever it holds.
    plain = (re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", "x", text) for text in texts if isinstance(text, str))
    return any(re.search(r"[*+?]\+|\{\d*,?\d*\}\+|\(\?>", text) for text in plain)


@pytest.mark.slow
def test_the_source_has_no_possessive_repeat_or_atomic_group():
    files = list(Path(pytest_isplay.__file__).parent.rglob("*.py"))
    assert len(files) > 100
    assert [file.name for file in files if has_possessive(file.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("source", ['"a++"', '"[a]*+"', '"(a)?+"', '"a{1,2}+"', 'f"{a}{{2}}+"', 'f"{a}++"', '"(?>a)"'])
def test_one_would_be_noticed(source):
    assert has_possessive(source)
    assert not has_possessive(r'r"[*+]+\++a+?"')


def test_a_sentence_that_ends_in_a_long_word_is_read_to_its_end():
    sentence = "The order was placed, the stock was counted again, and we sent the event warehouse_inventory_adjusted"
    assert Redactor().mask([sentence, fake_token()]) == [sentence, "[REDACTED]"]
