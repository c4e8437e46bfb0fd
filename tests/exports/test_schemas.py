import json

import jsonschema
import pytest

from pytest_isplay.report.schemas import FOLDER, SHAPES, schema_file, schema_of
from tests.support.harness import REPOSITORY
from tests.support.proofs import TOOL_FIXTURE, validator

PATTERNS = {
    "expected": "*.expected.json",
    "queries": "*.queries.json",
    "branches": "*.branches.json",
    "tool-fixture": "tool-fixtures/*.json",
}


@pytest.mark.parametrize("name", SHAPES)
def test_the_shipped_schema_is_current(name):
    shipped = json.loads(schema_file(name).read_text(encoding="utf-8"))
    jsonschema.Draft202012Validator.check_schema(shipped)
    assert shipped == schema_of(name), "run `python -m pytest_isplay.report.schemas`"


def test_no_other_schema_is_shipped():
    assert set(FOLDER.iterdir()) == set(map(schema_file, SHAPES))


@pytest.mark.parametrize(("name", "pattern"), PATTERNS.items())
def test_the_examples_files_fit(name, pattern):
    files = list((REPOSITORY / "example_project").rglob(pattern))
    assert files
    for file in files:
        validator(name).validate(json.loads(file.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("expected", {"format": 1, "facts": {}}, {"format": 2}),
        ("expected", {"format": 1}, {"effects": [{"head": 1, "tool": "t", "args": {}, "status": "done"}]}),
        ("queries", {"$schema": "x", "checks": []}, {"checks": [{"name": "a", "qeury": "q"}]}),
        ("branches", {"branches": [{"name": "a", "from": 1}]}, {"branches": [{"name": "a", "policy": "live"}]}),
        ("tool-fixture", TOOL_FIXTURE, {"provenance": "a guess"}),
    ],
)
def test_a_wrong_file_is_rejected(name, right, wrong):
    assert validator(name).is_valid(right)
    assert not validator(name).is_valid(right | wrong)


@pytest.mark.parametrize("name", ["package", "observations", "facts", "projections", "graph", "composition"])
def test_a_wrong_export_is_rejected(name, refunds):
    right, fits = refunds.isplay("export", name).json, validator(name).is_valid
    assert fits(right)
    assert not any(fits(right | wrong) for wrong in ({"export": "other"}, {"format": 2}, {"extra": 1}))
    assert not any(fits({key: value for key, value in right.items() if key != missing}) for missing in right)


def test_a_wrong_bundle_is_rejected(refunds):
    refunds.pytest("--isplay-bundle=b.json", changes=["b.json"])
    text = refunds.read("b.json")
    assert validator("bundle").is_valid(json.loads(text))
    for right, wrong in (('"status": "passed"', '"status": "fine"'), ("sha256:", "md5:"), ("verify_only", "later")):
        assert not validator("bundle").is_valid(json.loads(text.replace(right, wrong)))
