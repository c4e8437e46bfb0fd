import hashlib

import pytest


@pytest.fixture
def samples(box):
    return box.copy("tests/formats/1")


@pytest.fixture
def later(box):
    return box.copy("tests/formats/1-later")


@pytest.mark.parametrize(
    ("folder", "digest"),
    [
        ("1", "f13b92ceca49391e3386b65d342f644a0eb97238d7373dfe504e8db796919b51"),
        ("1-later", "f4ea5ec9277d1dcbcb5c852c2cb7646c8f40adad1151222ce60fd50e76b95659"),
        ("1-web", "de61db199870d9dcc7ccde67d2e5a01c0ad84f18a9459bd9b44ac4fe5c7df08c"),
        ("1-marked", "b56b6f555239720b0cf0ea8fc3552a095fe14ee79225538001edf3a3b82d21ee"),
        ("1-clients", "7921e4861922a1c4f765e0a7f37196244f46d266873c28d54fea120f36e7c40c"),
        ("1-steps", "8e7ef87d3bcf00a571bacb5595ca80c936509b88ff6e2b9ff4b7f90717b7aaae"),
    ],
)
def test_the_samples_are_as_they_were_frozen(box, folder, digest):
    samples = box.copy(f"tests/formats/{folder}")
    content = b"\0".join(name.encode() + b"\0" + content for name, content in sorted(samples.files().items()))
    assert hashlib.sha256(content).hexdigest() == digest


@pytest.mark.parametrize(("project", "items"), [("rules", 7), ("evaluator", 1), ("agent", 2)])
def test_a_stored_project_passes_and_needs_no_blessing(samples, project, items):
    samples.pytest(project, passed=items)
    samples.pytest(project, "--bless", "--all", says="0 files written")


@pytest.mark.parametrize(("project", "items"), [("service", 3), ("mcp", 1), ("excused", 1)])
def test_the_later_shapes_pass_and_need_no_blessing(later, project, items):
    later.pytest(project, passed=items, never_says="note:")
    later.pytest(project, "--bless", "--all", says="0 files written")


@pytest.mark.slow
def test_a_stored_capture_replays(later):
    pytest.importorskip("httpx")
    later.pytest("agent", process=True, passed=2)


def test_a_stored_web_service_passes_and_needs_no_blessing(box):
    box.copy("tests/formats/1-web").pytest(passed=1)
    box.pytest("--bless", "--all", says="0 files written")


def test_thinned_steps_uploads_and_other_bodies_pass_and_need_no_blessing(box, monkeypatch):
    monkeypatch.setenv("PAGES_URL", "http://127.0.0.1:9")
    box.copy("tests/formats/1-steps").pytest(passed=3)
    box.pytest("stock", "inbox", "--bless", "--all", says="0 files written")


def test_the_recordings_of_marked_tests_replay(box, monkeypatch):
    monkeypatch.setenv("DESK_URL", "http://127.0.0.1:9")
    box.copy("tests/formats/1-marked").pytest(passed=2)


@pytest.mark.slow
def test_a_stored_capture_replays_whether_or_not_it_names_its_clients(box):
    pytest.importorskip("httpx")
    pytest.importorskip("mcp")
    box.copy("tests/formats/1-clients").pytest(process=True, passed=2)


def test_a_stored_excuse_holds(later):
    later.isplay("mutate", "excused", "--scenarios", 0, says="1 excused")


@pytest.mark.parametrize("folder", ["1", "1-later", "1-steps"])
def test_a_stored_bundle_opens_whole(box, folder):
    samples = box.copy(f"tests/formats/{folder}")
    failed = samples.json("bundle.json")["status"] == "failed"
    merged = samples.isplay("export", "bundle", "--merge", "bundle.json", "bundle.json", exits=failed).json
    assert merged == samples.json("bundle.json")


def test_new_settings_leave_the_digests_in_a_stored_bundle_true(samples):
    stored = {project["path"]: project["package"] for project in samples.json("bundle.json")["projects"]}
    for path, package in stored.items():
        assert samples.isplay("export", "facts", path).json["package"] == package
