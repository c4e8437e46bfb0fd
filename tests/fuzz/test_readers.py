"""Whatever a file holds, only our own diagnostics come out."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.fuzz_targets import SAMPLES, Target

pytestmark = pytest.mark.slow

fuzzing = settings(
    max_examples=70, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
PIECES = [
    *(bytes([byte]) for byte in b'{}[](),.:"\\#$_-=<\n\r\0 0'),
    *(
        word.encode()
        for word in ["not ", "count", " in ", ":-", "null", "true", "1e999", "9" * 30, "\\ud800", "\ufeff", "é"]
    ),
    b"\xff",
]


@st.composite
def damaged(draw, sample):
    content = sample
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        moved = st.integers(0, len(sample)).map(lambda at: sample[at : at + 20])
        content = (
            content[:start]
            + draw(st.sampled_from([b"", *PIECES]) | moved)
            + content[start + draw(st.integers(0, 12)) :]
        )
    return content


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@st.composite
def retyped(draw, sample):
    """Still JSON, but with one value replaced by any other."""
    documents = [json.loads(text) for text in (sample.splitlines() if sample.startswith(b'{"kind"') else [sample])]
    holder, key = documents, draw(st.integers(0, len(documents) - 1))
    while isinstance(holder[key], dict | list) and holder[key] and draw(st.integers(0, 4)):
        holder = holder[key]
        key = draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = draw(json_values)
    return "\n".join(map(json.dumps, documents)).encode()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_an_outcome_not_an_exception(name, tmp_path):
    sample, target = SAMPLES[name], Target(tmp_path, name)
    assert {outcome.status for outcome in target(sample)} == {"passed"}
    failures = []

    @fuzzing
    @given(damaged(sample) | st.binary(max_size=20) | (retyped(sample) if ".json" in name else st.nothing()))
    def feed(content):
        failures.extend(outcome for outcome in target(content) if outcome.failed)

    feed()
    assert len(failures) > 20
    assert all(outcome.problems and outcome.problems[0].cause for outcome in failures)
