import pytest

from pytest_isplay import LoadError
from pytest_isplay.world.mappers import Mapper
from tests.support.worlds import world_of

BASE = """
untrusted llm
relation candidate.c(x: int)  relation proposal.p(x: int)  relation fact(x: int)  relation known(x: int)
relation decision.accepted.c(x: int)  relation decision.approved.p(x: int)  relation decision.review_required.p(x: int)
relation intent.act(x: int)  relation intent.page(x: int) escalation
rule candidate.c(x) :- llm{x: x}.
rule assert proposal.p(x) :- on llm{x: x}.
rule known(x) :- trusted{x: x}.
rule decision.accepted.c(x) :- candidate.c(x), known(x).
rule decision.approved.p(x) :- proposal.p(x), x < 10.
rule decision.review_required.p(x) :- proposal.p(x).
"""


@pytest.mark.parametrize(
    "rule",
    [
        "rule fact(x) :- decision.accepted.c(x).",
        "rule fact(x) :- decision.approved.p(x).",
        "rule intent.act(x) :- decision.accepted.c(x).",
        "rule intent.act(x) :- decision.approved.p(x).",
        "rule decision.approved.p(x) :- candidate.c(x), x > 0. rule intent.act(x) :- decision.approved.p(x).",
        "rule intent.page(x) :- decision.review_required.p(x).",
        "guard g(x) never llm{x: x}, candidate.c(x). query q() -> (x: int) :- llm{x: x}.",
        'untrusted r{tool: "model"} rule candidate.c(x) :- r{x: x}. rule fact(x) :- r{tool: "db", x: x}.',
    ],
)
def test_a_decided_path_loads(rule):
    assert world_of(BASE + rule).head == 0


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("rule fact(x) :- llm{x: x}.", "`fact` reads `llm`, which may be untrusted"),
        ("rule fact(x) :- known(x), not llm{x: x}.", "`fact` reads `llm`"),
        ("rule retract fact(1) :- on llm{}.", "`fact` reads `llm`"),
        ('untrusted r{tool: "model"} rule fact(x) :- r{tool: t, x: x}.', "`fact` reads `r`"),
        ("rule fact(x) :- candidate.c(x).", "`candidate.c` reaches `fact` without passing through `decision.accepted"),
        ("rule fact(x) :- known(x), not candidate.c(x).", r"candidate.c -> fact \(under `not`\)"),
        ("rule fact(n) :- n = count { candidate.c(_) }.", r"candidate.c -> fact \(aggregated\)"),
        ("rule assert fact(x) :- on tick{}, proposal.p(x).", "`proposal.p` reaches `fact`"),
        ("rule intent.act(x) :- candidate.c(x).", "`candidate.c` reaches `intent.act`"),
        ("rule intent.page(x) :- proposal.p(x).", r"reaches `intent.page` without passing through `decision\.\*`"),
        (
            "rule intent.act(x) :- decision.review_required.p(x).",
            r"proposal.p -> decision.review_required.p  at x.rules:11:\d+\s+decision.review_required.p -> intent.act",
        ),
        (
            "rule intent.page(x) :- decision.review_required.p(x)."
            " rule assert fact(x) :- on tick{}, effect.page(x, _).",
            "(?s)`proposal.p` reaches `fact`.*intent.page -> effect.page",
        ),
        (
            "rule decision.approved.p(x) :- candidate.c(x), x > 0. rule fact(x) :- decision.approved.p(x).",
            "`candidate.c`",
        ),
        ("rule decision.accepted.c(x) :- candidate.c(x).", "only copies"),
        ("rule decision.approved.p(y) :- proposal.p(x), y = x + 0.", "only copies"),
        ("untrusted lmm", "(?s)no rule reads `untrusted lmm`.*Did you mean `llm`"),
    ],
)
def test_an_undecided_path_is_printed(rule, message):
    with pytest.raises(LoadError, match=message):
        world_of(BASE + rule)


def test_distrust_follows_a_mapper():
    mappers = [Mapper("reply", ("said",), list)]
    rules = "untrusted reply relation {0}(x: int) rule {0}(x) :- said{{x: x}}."
    assert world_of(rules.format("candidate.c"), mappers=mappers).head == 0
    with pytest.raises(LoadError, match="reply -> said  by its mapper"):
        world_of(rules.format("fact"), mappers=mappers)
