"""The gate's changes never make a program do harm, and what it had to undo is said."""

import pytest

from tests.support.trials import write_trials

pytestmark = [pytest.mark.slow, pytest.mark.fresh_processes]
PURGE = """
    def purge():
        for upload in (ROOT / "uploads").iterdir():
            if upload.stat().st_mtime < time.time() - 90 * 86400: upload.unlink()
"""


@pytest.mark.parametrize(
    ("statement", "top", "says"),
    [("purge()", "", "skipped: shifting the clock, as"), ("pass", "    purge()", "shifting the clock for imports")],
)
def test_the_shifted_clock_purges_nothing(box, statement, top, says):
    write_trials(box, {"a": statement}, PURGE + top).write({"uploads/a.pdf": ""})
    box.pytest("--isplay-verify", says=says)


def test_what_differs_with_the_hash_seed_is_still_found_once_the_clock_is_undone(box):
    write_trials(box, {"a": "purge(); self.value = hash('a')"}, PURGE).write({"uploads/a.pdf": ""})
    box.pytest("--bless", "--all", exits=1, says="refused: nondeterministic")


@pytest.mark.parametrize("place", ["replay", "import", "fixture"])
def test_a_dry_run_switch_is_not_turned_off(box, server, monkeypatch, place):
    monkeypatch.setenv("SMS_PROVIDER", "console")
    top = f"""
        def send():
            if os.environ["SMS_PROVIDER"] != "console" or "CI" in os.environ or not os.path.exists("app.py"):
                connect({server.port})
        {"send()" if place == "import" else ""}
    """
    write_trials(box, {"a": "send()" if place == "replay" else "pass"}, top)
    if place == "fixture":
        box.write({"conftest.py": "import app, pytest\n@pytest.fixture(autouse=True)\ndef hello(): app.send()"})
    box.pytest("--isplay-verify", says=["skipped: varying $SMS_PROVIDER", "skipped: setting CI=true"])
    assert server.hits == 0


def test_output_that_would_differ_in_ci_is_refused(box):
    write_trials(box, {"a": "self.value = os.environ.get('CI', 'ok')"})
    box.pytest("--bless", "--all", exits=1, says=["refused: nondeterministic", "CI=true"])


def test_the_note_about_many_switches_stays_short_enough_to_read(box, monkeypatch):
    for number in range(8):
        monkeypatch.setenv(f"SENDS_{number}", "false")
    write_trials(box, {"a": "[os.environ[f'SENDS_{number}'] for number in range(8)]"})
    box.pytest("--isplay-verify", says="$SENDS_4 and 3 more, as it may guard something")
