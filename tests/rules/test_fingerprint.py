import pytest

from pytest_isplay.model.canonical import canonical
from pytest_isplay.rules.fingerprint import package_digest, query_digest, query_form
from pytest_isplay.rules.package import load_package

RULES = """
relation order(id: text)
relation other(id: text)
rule assert order(o) :- on shop.order{id: o}.
query orders() -> (id: text) allow "a b" :- order(id).
"""


def package(text):
    return load_package({"x.rules": text})


def test_the_documented_vector():
    assert canonical(query_form(package(RULES), "orders")) == (
        '{"depends":["relation order ( id : text )","rule assert order ( o ) : - on shop . order { id : o } ."],'
        '"form":1,"query":"query orders ( ) - > ( id : text ) allow \\"a b\\" : - order ( id ) ."}'
    )
    assert (
        query_digest(package(RULES), "orders")
        == "sha256:ff0f3896a673a655bc241464936b90275a1c3a6c922a7776d612cfc69cc73ad2"
    )


@pytest.mark.parametrize(
    ("old", "new", "query_changes", "package_changes"),
    [
        (":- on", ":-   # why\n  on", False, False),
        ("order(id: text)", "order( id:text )", False, False),
        ("query", 'rule other("a").\nquery', False, True),
        ("{id: o}", "{ref: o}", True, True),
        ("order(id: text)", "order(id: text) key()", True, True),
        ('"a b"', '"a  b"', True, True),
        ("query", "rule retract order(o) :- on void{id: o}.\nquery", True, True),
    ],
)
def test_only_what_a_query_depends_on_counts(old, new, query_changes, package_changes):
    before, after = package(RULES), package(RULES.replace(old, new))
    assert (query_digest(before, "orders") != query_digest(after, "orders")) == query_changes
    assert (package_digest(before) != package_digest(after)) == package_changes
