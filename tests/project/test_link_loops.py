"""A loop of symbolic links, wherever it lies, is passed over or named."""

import os

import pytest

from tests.support.harness import line

pytestmark = pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
TIMELINE, EXPECTED = "fixtures/a.jsonl", "fixtures/a.expected.json"
RULES = "relation seen(n: int)\nrule seen(n) :- a{n: n}."


@pytest.fixture
def project(box):
    box.write({"isplay.toml": "", "rules/a.rules": RULES, TIMELINE: [line("a", n=1)]})
    box.pytest("--bless", changes=[EXPECTED])
    return box


def link(box, name, target=None):
    path = box.path / name
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target or path.name)


@pytest.mark.parametrize("target", [".", "..", "loop"])
@pytest.mark.parametrize("name", ["fixtures/loop", "fixtures/build", "rules/loop", "other/loop"])
def test_a_folder_that_leads_back_is_entered_once(project, name, target):
    link(project, name, target)
    project.pytest(passed=1)


def test_two_folders_that_lead_to_each_other_are_entered_once(project):
    link(project, "fixtures/there", "../more")
    link(project, "more/back", "../fixtures")
    project.write({"more/b.jsonl": [line("a", n=2)]}).pytest("--bless", passed=2, changes=["more/b.expected.json"])


@pytest.mark.parametrize(
    "name", [TIMELINE, EXPECTED, "fixtures/a.queries.json", "fixtures/a.branches.json", "rules/b.rules", "isplay.toml"]
)
def test_a_file_of_the_project_that_is_a_loop_is_named(project, name):
    link(project, name)
    project.pytest(exits=1, says=f"{name}: can't be read")
    project.pytest("--bless", "--all", "--isplay-bundle=b.json", exits=1, says=name, changes=["b.json"])
    assert (project.path / name).is_symlink()


@pytest.mark.parametrize(
    "words",
    [
        ["import", "log.json", "-o", "loop"],
        ["import", "log.json", "-o", "loop/below"],
        ["export", "facts", "-o", "loop"],
        ["init", "loop"],
    ],
)
def test_an_output_that_is_a_loop_is_named(box, words):
    box.write({"log.json": '[{"role": "user", "content": "hi"}]'})
    box.write({"isplay.toml": "", "a.rules": RULES, TIMELINE: [line("a", n=1)]})
    link(box, "loop")
    box.isplay(*words, exits=2 if "init" in words else 1, says="loop of symbolic links")


def test_a_bundle_or_a_setting_file_that_is_a_loop_is_named(project):
    link(project, "loop")
    project.pytest("--isplay-bundle=loop", exits=1, says="loop: leads into a loop")
    link(project.write({"isplay.toml": None}), "pyproject.toml")
    project.isplay("export", "facts", exits=2, says="pyproject.toml: this can't be read")
