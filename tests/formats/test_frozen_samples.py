import hashlib

import pytest


@pytest.fixture
def samples(box):
    return box.copy("tests/formats/1")


def test_the_samples_are_as_they_were_frozen(samples):
    content = b"\0".join(name.encode() + b"\0" + content for name, content in sorted(samples.files().items()))
    assert hashlib.sha256(content).hexdigest() == "f13b92ceca49391e3386b65d342f644a0eb97238d7373dfe504e8db796919b51"


@pytest.mark.parametrize(("project", "items"), [("rules", 7), ("evaluator", 1), ("agent", 2)])
def test_a_stored_project_passes_and_needs_no_blessing(samples, project, items):
    samples.pytest(project, passed=items)
    samples.pytest(project, "--bless", "--all", says="0 files written")


def test_a_stored_bundle_opens_whole(samples):
    merged = samples.isplay("export", "bundle", "--merge", "bundle.json", "bundle.json").json
    assert merged == samples.json("bundle.json")


def test_new_settings_leave_the_digests_in_a_stored_bundle_true(samples):
    stored = {project["path"]: project["package"] for project in samples.json("bundle.json")["projects"]}
    for path, package in stored.items():
        assert samples.isplay("export", "facts", "rules" if path == "." else path).json["package"] == package
